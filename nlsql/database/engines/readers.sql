-- How to make an account that can only read, by the scheme of a URL.

-- name: bigquery
-- For a service account that has only the role BigQuery Job User in the project:
GRANT `roles/bigquery.dataViewer` ON SCHEMA `PROJECT.DATASET` TO 'serviceAccount:ADDRESS';

-- name: databricks
GRANT USE CATALOG, USE SCHEMA, SELECT ON CATALOG NAME TO `nlsql_reader`;

-- name: mssql
CREATE LOGIN nlsql_reader WITH PASSWORD = 'CHANGE_ME';
CREATE USER nlsql_reader FOR LOGIN nlsql_reader;
ALTER ROLE db_datareader ADD MEMBER nlsql_reader;
GRANT VIEW DEFINITION TO nlsql_reader;

-- name: redshift
CREATE USER nlsql_reader PASSWORD 'CHANGE_ME';
GRANT USAGE ON SCHEMA public TO nlsql_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO nlsql_reader;
