-- Each function is named in full, since a macro in the database can take its short name.

-- name: session
SELECT system.main.current_database(), system.main.list(keyword_name)
FROM system.main.duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function');

-- name: columns
WITH relation AS (
    SELECT table_oid, 'table' AS kind, comment FROM system.main.duckdb_tables()
    UNION ALL SELECT view_oid, 'view', comment FROM system.main.duckdb_views() WHERE NOT internal)
SELECT system.main.list_value(database_name, schema_name, table_name), kind, relation.comment,
       column_name, data_type, c.comment
FROM system.main.duckdb_columns() c JOIN relation USING (table_oid)
WHERE database_name = system.main.current_database()
ORDER BY schema_name, table_name, column_index;

-- name: keys
SELECT system.main.list_value(database_name, schema_name, table_name), constraint_column_names,
       referenced_table, referenced_column_names
FROM system.main.duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY');

-- name: views
SELECT system.main.list_value(database_name, schema_name, view_name), sql
FROM system.main.duckdb_views() WHERE NOT internal;

-- name: macros
SELECT function_name, macro_definition, internal
FROM system.main.duckdb_functions() WHERE macro_definition IS NOT NULL;

-- name: overloads
-- The database's own macros that have the name of a built-in function.
WITH function AS MATERIALIZED (
    SELECT system.main.lower(function_name) AS name, system.main.lower(schema_name) AS schema,
           function_type, internal
    FROM system.main.duckdb_functions())
SELECT DISTINCT name, own.schema, own.function_type = 'table_macro'
FROM function own SEMI JOIN (FROM function WHERE internal) USING (name)
WHERE NOT own.internal;

-- name: functions_with_effects
-- Most table functions read files or change settings, and none says so.
SELECT DISTINCT function_name FROM system.main.duckdb_functions()
WHERE internal AND (has_side_effects OR function_type = 'table');
