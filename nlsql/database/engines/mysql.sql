-- Each has a LIMIT, because only that overrides a server's sql_select_limit.

-- name: changes
SHOW GLOBAL STATUS WHERE variable_name RLIKE
    '^(Uptime$|Com_(alter|create|drop|rename|grant|revoke|install|uninstall|import|flush))';

-- name: session
SELECT version(), current_user(), database(), @@hostname, floor(unix_timestamp() / 600) LIMIT 1;

-- name: tables
SELECT table_schema, table_name, if(table_type = 'VIEW', 'view', 'table'),
       if(table_type = 'VIEW', NULL, table_comment)
FROM information_schema.tables
WHERE table_type <> 'SEQUENCE'
  AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')
LIMIT 100000000;

-- name: columns
SELECT table_schema, table_name, column_name, column_type, column_comment
FROM information_schema.columns
WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')
ORDER BY table_schema, table_name, ordinal_position
LIMIT 100000000;

-- name: keys
SELECT table_schema, table_name, constraint_name, column_name,
       referenced_table_schema, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE constraint_name = 'PRIMARY' OR referenced_table_name IS NOT NULL
ORDER BY table_schema, table_name, constraint_name, ordinal_position
LIMIT 100000000;

-- name: views
SELECT table_schema, table_name, coalesce(view_definition, '')
FROM information_schema.views
LIMIT 100000000;

-- name: merged_tables
SELECT table_schema, table_name FROM information_schema.tables WHERE engine = 'MRG_MyISAM'
LIMIT 100000000;

-- name: functions
SELECT routine_name FROM information_schema.routines WHERE routine_type <> 'PROCEDURE'
LIMIT 100000000;

-- name: loadable_functions
SELECT name FROM mysql.func LIMIT 100000000;

-- name: registered_functions
SELECT udf_name FROM performance_schema.user_defined_functions LIMIT 100000000;
