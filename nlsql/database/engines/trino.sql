-- name: catalogs
SELECT catalog_name FROM system.metadata.catalogs WHERE connector_name NOT IN ('system', 'jmx');

-- name: fingerprint
SELECT version(), count(*), checksum(entry) FROM (
    SELECT ARRAY[table_schema, table_name] AS entry FROM {catalog}.information_schema.tables
    UNION ALL
    SELECT ARRAY[table_schema, table_name, view_definition] FROM {catalog}.information_schema.views
    UNION ALL
    SELECT ARRAY[schema_name, name, definition] FROM system.metadata.materialized_views
    WHERE catalog_name = '{text}'
);

-- name: views
SELECT table_schema, table_name, 'view', coalesce(view_definition, '')
FROM {catalog}.information_schema.views
UNION ALL
SELECT schema_name, name, 'materialized view', coalesce(definition, '')
FROM system.metadata.materialized_views WHERE catalog_name = '{text}';

-- name: columns
SELECT c.table_schem, c.table_name, t.comment, c.column_name, c.type_name, c.remarks
FROM system.jdbc.columns c
LEFT JOIN system.metadata.table_comments t
  ON t.catalog_name = '{text}' AND t.schema_name = c.table_schem AND t.table_name = c.table_name
WHERE c.table_cat = '{text}' AND c.table_schem NOT IN ('information_schema', 'pg_catalog')
ORDER BY c.table_schem, c.table_name, c.ordinal_position;
