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
