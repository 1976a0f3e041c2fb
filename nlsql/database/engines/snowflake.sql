-- name: fingerprint
SELECT current_role(), table_schema, table_name, last_ddl, comment FROM information_schema.tables
WHERE table_schema <> 'INFORMATION_SCHEMA' ORDER BY 2, 3;

-- name: columns
SELECT c.table_schema, c.table_name, coalesce(t.table_type, 'VIEW'), t.comment, c.column_name,
       CASE WHEN c.data_type = 'NUMBER'
            THEN 'NUMBER(' || c.numeric_precision || ',' || c.numeric_scale || ')'
            ELSE c.data_type END,
       c.comment
FROM information_schema.columns c
LEFT JOIN information_schema.tables t
  ON t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE c.table_schema <> 'INFORMATION_SCHEMA'
ORDER BY c.table_schema, c.table_name, c.ordinal_position;

-- name: views
SELECT table_schema, table_name, view_definition FROM information_schema.views
WHERE table_schema <> 'INFORMATION_SCHEMA';

-- name: remedy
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
