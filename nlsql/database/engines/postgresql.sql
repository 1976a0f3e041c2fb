-- name: is_postgresql
-- It fails on a server that only imitates the catalog.
SELECT pg_postmaster_start_time(), to_jsonb(1), (SELECT ev_action::text FROM pg_rewrite LIMIT 1),
       (SELECT xmin FROM pg_operator LIMIT 1);

-- name: standard_columns
SELECT c.table_schema, c.table_name, t.table_type, c.column_name, c.data_type
FROM information_schema.columns c JOIN information_schema.tables t
  ON t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE c.table_schema NOT IN ('information_schema', 'crdb_internal') AND c.table_schema NOT LIKE 'pg\_%'
ORDER BY c.table_schema, c.table_name, c.ordinal_position;

-- name: standard_views
SELECT table_schema, table_name, view_definition FROM information_schema.views
WHERE table_schema NOT IN ('information_schema', 'crdb_internal') AND table_schema NOT LIKE 'pg\_%';

-- name: session
SELECT current_setting('server_version'), current_schemas(false)::text[],
       ARRAY(SELECT word FROM pg_get_keywords() WHERE catcode IN ('R', 'T'));

-- name: fingerprint
-- Changing a row of a catalog gives it a new xmin. Other sessions' temporary tables do not count.
SELECT concat(version(), current_user, current_schemas(false), pg_postmaster_start_time(),
              current_database(), ARRAY(SELECT concat(oid, rolsuper) FROM pg_roles
                                        WHERE pg_has_role(oid, 'USAGE') ORDER BY oid)),
       count(*), sum(hashtext(version)::bigint)
FROM (
    SELECT concat(oid, xmin) FROM pg_class WHERE relpersistence <> 't'
    UNION ALL SELECT concat(attrelid, attnum, a.xmin) FROM pg_attribute a
              JOIN pg_class c ON c.oid = attrelid AND relpersistence <> 't' WHERE attnum > 0
    UNION ALL SELECT concat(oid, xmin) FROM pg_namespace WHERE nspname !~ '^pg_(toast_)?temp'
    UNION ALL SELECT concat(oid, xmin) FROM pg_proc
    UNION ALL SELECT concat(oid, xmin) FROM pg_operator
    UNION ALL SELECT concat(oid, xmin) FROM pg_rewrite
    UNION ALL SELECT concat(oid, xmin) FROM pg_constraint
    UNION ALL SELECT concat(oid, xmin) FROM pg_type WHERE typtype IN ('d', 'e')
    UNION ALL SELECT concat(oid, xmin) FROM pg_enum
    UNION ALL SELECT concat(aggfnoid::oid, xmin) FROM pg_aggregate
    UNION ALL SELECT concat(inhrelid, xmin) FROM pg_inherits
    UNION ALL SELECT concat(objoid, objsubid, xmin) FROM pg_description
) catalog (version);

-- name: partitions
SELECT ARRAY[n.nspname, c.relname]::text[], ARRAY[pn.nspname, p.relname]::text[]
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_inherits i ON i.inhrelid = c.oid
JOIN pg_class p ON p.oid = i.inhparent AND p.relkind = 'p'
JOIN pg_namespace pn ON pn.oid = p.relnamespace;

-- name: columns
SELECT ARRAY[n.nspname, c.relname]::text[],
       CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'table' END,
       table_note.description, a.attname,
       format_type(a.atttypid, a.atttypmod) || coalesce(' enum(' || labels || ')', ''), note.description
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN (SELECT enumtypid, string_agg('''' || replace(enumlabel, '''', '''''') || '''', ', '
                                        ORDER BY enumsortorder) AS labels
           FROM pg_enum GROUP BY 1) enums
  ON enumtypid = CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END
LEFT JOIN pg_description table_note
  ON (table_note.classoid, table_note.objoid, table_note.objsubid) = (c.tableoid, c.oid, 0)
LEFT JOIN pg_description note
  ON (note.classoid, note.objoid, note.objsubid) = (c.tableoid, c.oid, a.attnum)
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^(pg_|information_schema$)'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
ORDER BY n.nspname, c.relname, a.attnum;

-- name: keys
SELECT ARRAY[n.nspname, c.relname]::text[],
       ARRAY(SELECT attname::text FROM pg_attribute
             WHERE attrelid = k.conrelid AND attnum = ANY (k.conkey)
             ORDER BY array_position(k.conkey, attnum)),
       (SELECT ARRAY[nspname, relname]::text[] FROM pg_class t
        JOIN pg_namespace tn ON tn.oid = t.relnamespace WHERE t.oid = k.confrelid),
       ARRAY(SELECT attname::text FROM pg_attribute
             WHERE attrelid = k.confrelid AND attnum = ANY (k.confkey)
             ORDER BY array_position(k.confkey, attnum))
FROM pg_constraint k
JOIN pg_class c ON c.oid = k.conrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE k.contype IN ('p', 'f')
ORDER BY k.oid;

-- name: functions
-- Whether each is built in, or is an extension's compiled code that uses no other function. Then
-- whether it admits to effects, or has a source that cannot show that it has none.
SELECT p.oid, p.proname, p.oid < 16384 OR (l.lanname = 'c' AND p.pronargdefaults = 0),
       p.prorettype <> 'trigger'::regtype AND (
           p.provolatile = 'v'
           OR l.lanname NOT IN ('internal', 'c', 'sql', 'plpgsql')
           OR (l.lanname = 'plpgsql' AND p.prosrc ~* '\mexecute\M'))
FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang;

-- name: operators
-- The functions behind each added operator. The planner may swap one for its commutator or negator.
WITH RECURSIVE related (origin, oid) AS (
    SELECT oid, oid FROM pg_operator WHERE oid >= 16384
  UNION
    SELECT origin, unnest(ARRAY[oprcom, oprnegate]) FROM related JOIN pg_operator USING (oid)
)
SELECT o.oid, o.oprname, array_agg(other.oprcode::oid)
FROM related JOIN pg_operator o ON o.oid = origin JOIN pg_operator other ON other.oid = related.oid
GROUP BY o.oid, o.oprname;

-- name: show_parse_tree
SET LOCAL debug_pretty_print = off; SET LOCAL client_min_messages = log;
SET LOCAL debug_print_parse = on;

-- name: definitions
-- What each view, partition and function uses. A function's row has no schema. The stored trees
-- are read directly, because pg_get_viewdef would wait for any lock on a view's tables.
WITH definition (schema, name, source, tree) AS (
    SELECT n.nspname, c.relname, '',
           -- A materialized view calls nothing when it is read.
           CASE c.relkind WHEN 'm' THEN regexp_replace(r.ev_action::text, 'funcid |:opno ', '', 'g')
                          ELSE r.ev_action::text END
    FROM pg_rewrite r
    JOIN pg_class c ON c.oid = r.ev_class
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE r.ev_type = '1' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  UNION ALL
    -- A parent and its child each give rows of the other.
    SELECT n.nspname, c.relname, '', ':relid ' || i.other
    FROM (SELECT inhrelid, inhparent FROM pg_inherits
          UNION ALL SELECT inhparent, inhrelid FROM pg_inherits) i (one, other)
    JOIN pg_class c ON c.oid = i.one AND c.relkind IN ('r', 'p', 'f')
    JOIN pg_namespace n ON n.oid = c.relnamespace
  UNION ALL
    SELECT NULL, p.proname,
           CASE l.lanname WHEN 'c' THEN '' WHEN 'internal' THEN p.prosrc || '(' ELSE p.prosrc END,
           concat_ws(' :funcid ', concat(to_jsonb(p) ->> 'prosqlbody', p.proargdefaults),
                     a.aggtransfn::oid, a.aggfinalfn::oid)
    FROM pg_proc p
    JOIN pg_language l ON l.oid = p.prolang
    LEFT JOIN pg_aggregate a ON a.aggfnoid = p.oid
    WHERE p.provolatile <> 'v' AND p.oid >= 16384
)
SELECT schema, name, source,
       ARRAY(SELECT DISTINCT id[1]::oid
             FROM regexp_matches(tree, '(?:funcid|fnoid) (\d+)', 'g') id),
       ARRAY(SELECT DISTINCT id[1]::oid FROM regexp_matches(tree, ':opno (\d+)', 'g') id),
       ARRAY(SELECT ARRAY[nspname, relname]::text[]
             FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
             WHERE c.oid = ANY (ARRAY(
                 SELECT id[1]::oid FROM regexp_matches(tree, ':relid (\d+)', 'g') id)))
FROM definition;

-- name: watch_client
-- Without this, a query whose client has died runs on. Servers on Windows cannot do it.
SELECT set_config('client_connection_check_interval', '250', true)
WHERE version() !~* 'visual|msvc|mingw|windows';

-- name: give_up_superuser
-- A superuser can read files from inside any function. The search path is pinned first, since
-- "$user" in it would change with the role. With row_security off, a table whose policy would
-- silently hide rows from the new role gives an error instead.
SELECT set_config('search_path', (SELECT coalesce(string_agg(quote_ident(name), ','), '')
                                  FROM unnest(current_schemas(false)) name), true),
       set_config('row_security', 'off', true),
       set_config('role', 'pg_read_all_data', true)
WHERE current_setting('is_superuser') = 'on';

-- name: account
WITH own AS (SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)')
SELECT coalesce(
           (SELECT 'it is a superuser' FROM pg_roles WHERE rolname = current_user AND rolsuper),
           (SELECT 'it may change ' || min(c.oid::regclass::text)
            FROM pg_class c JOIN own ON own.oid = c.relnamespace
            WHERE c.relkind IN ('r', 'p', 'f', 'v')
              AND (has_table_privilege(c.oid, 'DELETE, TRUNCATE')
                   OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'))),
           (SELECT 'it may create tables in ' || min(nspname::text)
            FROM own WHERE has_schema_privilege(oid, 'CREATE')),
           (SELECT 'it may create schemas' WHERE has_database_privilege(current_database(), 'CREATE'))),
       quote_ident(current_database()),
       ARRAY(SELECT quote_ident(nspname) FROM own ORDER BY nspname);
