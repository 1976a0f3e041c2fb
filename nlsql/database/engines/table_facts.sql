-- Named by sqlglot's dialects. Those for tables give rows of a fact, its subject and a value.
-- Those for indexes give a name, whether it is unique, and what it covers.

-- name: postgres
WITH own AS (
    SELECT c.oid, c.reltuples, c.relpages, c.relkind IN ('r', 'm') AND NOT c.relhassubclass AS is_plain,
           pg_relation_size(c.oid) / current_setting('block_size')::int AS pages
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = {schema} AND c.relname = {name}
), indexed AS (
    SELECT i.indexrelid, i.indisunique AND i.indexprs IS NULL AS is_unique, k.place, a.attname
    FROM own JOIN pg_index i ON i.indrelid = own.oid AND i.indisvalid AND i.indpred IS NULL
    CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k (attnum, place)
    JOIN pg_attribute a ON a.attrelid = own.oid AND a.attnum = k.attnum
)
-- A table may have grown since it was last analysed, or never have been.
SELECT 'rows', '', round(CASE WHEN row_security_active(oid) THEN NULL
                              WHEN NOT is_plain THEN nullif(greatest(reltuples, 0), 0)
                              WHEN reltuples > 0 THEN reltuples * pages / greatest(relpages, 1)
                              ELSE pages * 100 END)::bigint::text FROM own
UNION ALL SELECT 'unique', indexrelid::text, attname::text FROM indexed WHERE is_unique
UNION ALL SELECT 'indexed', '', attname::text FROM indexed WHERE place = 1
UNION ALL SELECT 'not_null', '', attname::text FROM own
          JOIN pg_attribute ON attrelid = own.oid AND attnum > 0 AND attnotnull
UNION ALL SELECT 'common', attname::text, value
          FROM pg_stats, unnest(most_common_vals::text::text[]) value
          WHERE schemaname = {schema} AND tablename = {name} AND n_distinct BETWEEN 1 AND 1000;

-- name: mysql
SELECT 'rows', '', CAST(table_rows AS CHAR) FROM information_schema.tables
WHERE table_schema = {schema} AND table_name = {name}
UNION ALL SELECT 'unique', index_name, coalesce(column_name, '') FROM information_schema.statistics
WHERE table_schema = {schema} AND table_name = {name} AND non_unique = 0
UNION ALL SELECT 'indexed', '', column_name FROM information_schema.statistics
WHERE table_schema = {schema} AND table_name = {name} AND seq_in_index = 1 AND index_type = 'BTREE'
UNION ALL SELECT 'not_null', '', column_name FROM information_schema.columns
WHERE table_schema = {schema} AND table_name = {name} AND is_nullable = 'NO';

-- name: sqlite
WITH indexed AS (
    SELECT list.name AS own, list."unique" AS is_unique, seqno, coalesce(info.name, '') AS name
    FROM pragma_index_list({name}) list, pragma_index_info(list.name) info WHERE NOT list.partial
)
-- Keys may start anywhere and leave gaps, so their span is scaled by that of the first thousand.
-- In a table without rowids, SQLite reads the quoted name as text, whose number is 0.
SELECT 'rows', '', CASE WHEN seen < 1000 THEN seen ELSE CAST(round(
    ((SELECT max("_rowid_") FROM {table}) - 1.0 * low) * 999 / (1.0 * high - low) + 1) AS INTEGER) END
FROM (SELECT count(*) AS seen, min(id) AS low, max(id) AS high
      FROM (SELECT "_rowid_" AS id FROM {table} ORDER BY 1 LIMIT 1000))
UNION ALL SELECT 'unique', own, name FROM indexed WHERE is_unique
UNION ALL SELECT 'indexed', '', name FROM indexed WHERE seqno = 0
UNION ALL SELECT 'not_null', '', name FROM pragma_table_xinfo({name})
WHERE "notnull" OR (pk AND upper(type) = 'INTEGER');

-- name: duckdb
WITH own AS (FROM duckdb_columns() WHERE schema_name = {schema} AND table_name = {name})
SELECT 'rows', '', count(*)::VARCHAR FROM {table}
UNION ALL SELECT 'unique', constraint_index::VARCHAR, unnest(constraint_column_names)
FROM duckdb_constraints()
WHERE schema_name = {schema} AND table_name = {name} AND constraint_type = 'UNIQUE'
-- It searches one column of millions of rows as quickly as others do with an index.
UNION ALL SELECT 'indexed', '', column_name FROM own
UNION ALL SELECT 'not_null', '', column_name FROM own WHERE NOT is_nullable;

-- name: postgres_view
SELECT pg_get_viewdef(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = {schema} AND c.relname = {name};

-- name: mysql_view
SELECT view_definition FROM information_schema.views
WHERE table_schema = {schema} AND table_name = {name};

-- name: sqlite_view
SELECT sql FROM sqlite_master WHERE name = {name};

-- name: duckdb_view
SELECT sql FROM duckdb_views() WHERE schema_name = {schema} AND view_name = {name};

-- name: trino_view
SELECT view_definition FROM {catalog}.information_schema.views
WHERE table_schema = {schema} AND table_name = {name};

-- name: postgres_indexes
SELECT own.relname::text, i.indisunique,
       regexp_replace(substring(pg_get_indexdef(i.indexrelid) FROM ' USING (.*)'), '^btree ', '')
FROM pg_index i JOIN pg_class own ON own.oid = i.indexrelid
JOIN pg_class c ON c.oid = i.indrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = {schema} AND c.relname = {name} AND NOT i.indisprimary ORDER BY 1;

-- name: mysql_indexes
SELECT index_name, non_unique = 0,
       concat('(', group_concat(coalesce(column_name, 'an expression') ORDER BY seq_in_index SEPARATOR ', '), ')')
FROM information_schema.statistics
WHERE table_schema = {schema} AND table_name = {name} AND index_name <> 'PRIMARY'
GROUP BY index_name, non_unique ORDER BY 1;

-- name: sqlite_indexes
SELECT list.name, list."unique", coalesce(
    (SELECT substr(sql, instr(sql, '(')) FROM sqlite_master WHERE name = list.name),
    (SELECT '(' || group_concat(name, ', ') || ')' FROM pragma_index_info(list.name)))
FROM pragma_index_list({name}) list WHERE origin <> 'pk' ORDER BY 1;

-- name: duckdb_indexes
SELECT index_name, is_unique, rtrim(substr(sql, strpos(sql, '(')), ';') FROM duckdb_indexes()
WHERE schema_name = {schema} AND table_name = {name}
UNION ALL SELECT constraint_name, true, '(' || array_to_string(constraint_column_names, ', ') || ')'
FROM duckdb_constraints()
WHERE schema_name = {schema} AND table_name = {name} AND constraint_type = 'UNIQUE' ORDER BY 1;

-- name: clickhouse
SELECT 'rows', '', toString(total_rows) FROM system.tables WHERE database = {schema} AND name = {name}
UNION ALL SELECT 'not_null', '', name FROM system.columns
WHERE database = {schema} AND table = {name} AND type NOT LIKE '%Nullable(%';

-- name: clickhouse_view
SELECT as_select FROM system.tables WHERE database = {schema} AND name = {name};

-- name: clickhouse_indexes
SELECT 'sorting key', false, concat('(', sorting_key, ')') FROM system.tables
WHERE database = {schema} AND name = {name} AND sorting_key != ''
UNION ALL SELECT name, false, concat(type, ' (', expr, ')') FROM system.data_skipping_indices
WHERE database = {schema} AND table = {name};

-- name: snowflake
SELECT 'rows', '', row_count::varchar FROM {catalog}.information_schema.tables
WHERE table_schema = {schema} AND table_name = {name};

-- name: snowflake_view
SELECT view_definition FROM {catalog}.information_schema.views
WHERE table_schema = {schema} AND table_name = {name};
