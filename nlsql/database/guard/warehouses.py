"""What can do harm in each warehouse's SQL, from its documentation, by sqlglot's dialect.

An engine's own catalog adds the functions that its users have defined.
"""

from dataclasses import replace

from nlsql.database.guard.rules import Rules


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# A function with a schema is not a built-in one, and may call another system.
_QUALIFIED = r".+\..+"

_HARMLESS_SYSTEM_TABLES = _any_of(
    """one numbers numbers_mt zeros zeros_mt primes databases columns functions table_functions
    data_type_families formats keywords collations time_zones contributors table_engines parts
    parts_columns projections data_skipping_indices tables"""
)
_CLICKHOUSE = Rules(
    "clickhouse",
    denied_calls=_any_of(
        r"""file sleep sleepeachrow generateserialid logtrace showcertificate getclienthttpheader
        getmacro getserversetting currentrequesturl catboostevaluate addressto\w+ demangle
        hascolumnintable
        ai(?:classify|embed|extract|filter|generate|redact|similarity|translate)\w*"""
    ),
    denied_in_from=frozenset({"format"}),
    passes_functions_by_name=True,
    reads_columns_as_tables=True,
    reads_paths=True,
    refused_text={
        r"\(\s*(?:\w+\s*,\s*)?'[^']*\b(?:default|alias|materialized)\b[^']*\(": (
            "A structure in a string cannot compute a column."
        )
    },
    secret_tables=rf"system\.(?!{_HARMLESS_SYSTEM_TABLES}(?:\.|$))\w+",
    refused_code={
        r"//|[‘’“”]": "ClickHouse could read // or a curly quote differently. Remove it.",
        r"[`\"]\w*\\": "A name with a backslash can hide what it is. Write it plainly.",
        r"\{\s*\w+\s*:\s*identifier": "A parameter can stand for any name. Write the name.",
        # Older servers show the passwords of other systems here.
        r"\b(?:create_table_query|engine_full)\b": "A table's definition can hold credentials.",
    },
)

_SPARK = Rules(
    "spark",
    denied_calls=_any_of(
        rf"""(?:try_)?reflect java_method identifier python_worker_logs (?:from|to)_protobuf
        (?:from|schema_of)_xml (?!(?:system\.)?builtin\.\w+$){_QUALIFIED}"""
    ),
    reads_paths=True,
    refused_text={
        r"\$\{": "Spark replaces ${…} before it reads the SQL, even in a string. Remove it.",
        r"/\*\+(?!(?:[\s,]*+\w++(?:\s*+\([\w\s,.]*+\))?)*+\s*\*/)": (
            "A hint may hold only names and numbers."
        ),
        r"/\*(?:(?!\*/).)*/\*\+": "Spark could read a hint inside a comment differently.",
    },
    refused_code={r"\busing\s+r?''": "USING with a string runs a program."},
)
_DATABRICKS = replace(
    _SPARK,
    dialect="databricks",
    denied_calls=_any_of(
        rf"""{_SPARK.denied_calls} (?:try_)?secret list_secrets http_request remote_query ai_\w+
        read_(?:files|kafka|kinesis|pubsub|pulsar|statestore|state_metadata) cloud_files\w*
        vector_search event_log table_changes"""
    ),
    secret_tables=r"system\.(?:access|query)",
)

_SNOWFLAKE = Rules(
    "snowflake",
    denied_calls=_any_of(
        rf"""{_QUALIFIED} system\$(?!typeof$).* ai_\w+ identifier to_query result_scan getnextval
        get_ddl get_presigned_url get_(?:absolute|relative)_path get_stage_location to_file
        try_to_file build_(?:scoped|stage)_file_url infer_schema validate validate_pipe_load
        get_query_operator_stats explain_json get_object_references getvariable
        execute_ai_evaluation (?:query|login|copy|task)_history\w*"""
    ),
    secret_tables=_any_of(r"(?:reader_)?account_usage organization_usage snowflake\.(?!inf)\w+"),
    refused_code={
        r'\.\s*"?nextval\b': "Only reading is allowed, and NEXTVAL moves a sequence on.",
        r"@|\b(?:from|join)\s+''": "A stage's files cannot be read.",
        r"\btable\s*\(\s*(?:''|[$?:])": "A string can stand for any table. Write its name.",
        r"[\w\"]\s*!\s*\"?\w": "A method of a model or a service can do more than read.",
        r"->>": "Exactly one statement can run, and ->> joins two.",
    },
)

_BIGQUERY = Rules(
    "bigquery",
    denied_calls=_any_of(
        r"""external_query external_object_transform
        (?:safe\.)?(?:ai|obj|aead|keys)\.\w+ (?:safe\.)?(?:dlp|deterministic)_\w+
        ml\.(?:generate|understand|translate|transcribe|annotate|process)\w*"""
    ),
    secret_tables=r"information_schema\.(?:jobs|sessions)\w*",
)

# No semicolon is needed between statements, and sqlglot takes the next one's word for an alias.
_TSQL_STATEMENTS = _any_of(
    r"""alter backup begin break bulk checkpoint close commit continue create dbcc deallocate
    declare delete deny drop exec execute goto grant if insert kill merge(?!\s+(?:join|union))
    open print raiserror readtext reconfigure restore return revert revoke rollback save set
    setuser shutdown truncate update updatetext use(?!\s+(?:hint|plan)) waitfor while writetext"""
)
_TSQL = Rules(
    "tsql",
    denied_calls=r"(?:.*\.)?"
    + _any_of(
        r"""openrowset openquery opendatasource xp_\w+ loginproperty pwdcompare decryptby\w+
        certprivatekey ai_generate\w+ fn_(?:get_audit_file\w*|trace_\w+|xe_\w+|dblog|dump_dblog)
        fn_get_sql dm_exec_\w+ dm_os_(?:file_exists|enumerate_filesystem)"""
    ),
    secret_tables=_any_of(
        r"""(?:sys|dbo)?\.?(?:sql_logins|syslogins|sysprocesses|syscacheobjects|sysservers)
        sys\.(?:dm_exec_\w+|query_store_query_text|(?:database_scoped_)?credentials|linked_logins)
        msdb [^.]+\.[^.]*\.[^.]*\.[^.]+"""
    ),
    refused_code={
        rf"(?<![\w@#\[\"]){_TSQL_STATEMENTS}\b": "SQL Server would run a second statement here.",
        r"(?<![\w@#\[\"])\d[\d.]*+(?!e[-+]?\d+\b|x[\da-f]*+\b)[^\W\d]": (
            "SQL Server could split a number and a word differently. Add a space."
        ),
        r"[(,]\s*(?:updlock|xlock|tablockx?|holdlock|serializable|repeatableread)\b"
        r"|\s(?:updlock|xlock|tablockx?|holdlock)\b": "Only reading is allowed, and this locks.",
    },
)

_LIKE_POSTGRESQL = _any_of(
    r"""pg_(?:cancel|terminate)_backend pg_sleep\w* pg_(?:try_)?advisory\w+ pg_read\w+ pg_ls\w+
    pg_stat_file pg_notify lo_\w+ dblink\w* \w+_to_xml\w* set_config nextval setval"""
)
_REDSHIFT = Rules(
    "redshift",
    denied_calls=rf"(?:.*\.)?(?:{_LIKE_POSTGRESQL}|change_\w+_priority|reboot_cluster)",
    secret_tables=_any_of(
        r"""st[lv]_\w+ sv(?:l|cs)_\w+ svv_query\w+ (?:svv|pg)_external_schemas?
        sys_(?:query|connection|session|userlog|load|unload|procedure)\w*"""
    ),
)

RULES = {
    rules.dialect: rules
    for rules in (_CLICKHOUSE, _SPARK, _DATABRICKS, _SNOWFLAKE, _BIGQUERY, _TSQL, _REDSHIFT)
}
POSTGRESQL_PROTOCOL = Rules(
    "postgres",
    denied_calls=rf"(?:.*\.)?{_LIKE_POSTGRESQL}|crdb_internal\..+",
    secret_tables=r"crdb_internal|system\.\w+",
)
"""For a server that speaks PostgreSQL's protocol, and whose catalog cannot list its functions."""
