-- name: fingerprint
SELECT version(), currentUser(), currentDatabase(),
       (SELECT sum(cityHash64(database, name, create_table_query)) FROM system.tables
        WHERE database NOT IN ('system', 'INFORMATION_SCHEMA', 'information_schema')),
       (SELECT sum(cityHash64(name, create_query)) FROM system.functions WHERE origin != 'System');

-- name: tables
SELECT database, name, engine, comment, create_table_query FROM system.tables
WHERE database NOT IN ('system', 'INFORMATION_SCHEMA', 'information_schema') AND NOT is_temporary;

-- name: columns
SELECT database, table, name, type, comment, default_kind, default_expression FROM system.columns
WHERE database NOT IN ('system', 'INFORMATION_SCHEMA', 'information_schema')
ORDER BY database, table, position;

-- name: functions
SELECT name, toString(origin), create_query FROM system.functions WHERE origin != 'System'
UNION ALL SELECT name, 'table', '' FROM system.table_functions;

-- name: lookups
-- These take the name of a table or a dictionary as text.
SELECT lower(name) FROM system.functions WHERE match(name, '^(dict[A-Z]|joinGet)');
