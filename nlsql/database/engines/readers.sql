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

-- name: snowflake
CREATE ROLE nlsql_reader;
GRANT USAGE ON WAREHOUSE {warehouse} TO ROLE nlsql_reader;
GRANT USAGE ON DATABASE {database} TO ROLE nlsql_reader;
GRANT USAGE ON ALL SCHEMAS IN DATABASE {database} TO ROLE nlsql_reader;
GRANT SELECT ON ALL TABLES IN DATABASE {database} TO ROLE nlsql_reader;
GRANT SELECT ON ALL VIEWS IN DATABASE {database} TO ROLE nlsql_reader;
GRANT SELECT ON FUTURE TABLES IN DATABASE {database} TO ROLE nlsql_reader;
GRANT SELECT ON FUTURE VIEWS IN DATABASE {database} TO ROLE nlsql_reader;
GRANT USAGE ON FUTURE SCHEMAS IN DATABASE {database} TO ROLE nlsql_reader;
CREATE USER nlsql_reader TYPE = SERVICE DEFAULT_ROLE = nlsql_reader RSA_PUBLIC_KEY = 'CHANGE_ME';
GRANT ROLE nlsql_reader TO USER nlsql_reader;
