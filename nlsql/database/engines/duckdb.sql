-- name: session
SELECT current_database(), list(keyword_name)
FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function');

-- name: columns
WITH relation AS (
    SELECT table_oid, 'table' AS kind, comment FROM duckdb_tables()
    UNION ALL SELECT view_oid, 'view', comment FROM duckdb_views() WHERE NOT internal)
SELECT [database_name, schema_name, table_name], kind, relation.comment,
       column_name, data_type, c.comment
FROM duckdb_columns() c JOIN relation USING (table_oid)
WHERE database_name = current_database()
ORDER BY schema_name, table_name, column_index;

-- name: keys
SELECT [database_name, schema_name, table_name], constraint_column_names,
       referenced_table, referenced_column_names
FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY');

-- name: views
SELECT [database_name, schema_name, view_name], sql FROM duckdb_views() WHERE NOT internal;

-- name: macros
SELECT function_name, macro_definition FROM duckdb_functions() WHERE macro_definition IS NOT NULL;

-- name: functions_with_effects
-- Most table functions read files or change settings, and none says so.
SELECT DISTINCT function_name FROM duckdb_functions()
WHERE has_side_effects OR function_type = 'table';
