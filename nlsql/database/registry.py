"""The table of engines. It names their classes as text, so that no driver loads until needed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EngineSpec:
    name: str
    """The usual scheme of its URLs, which stored identities use."""
    class_path: str
    """Its subclass of `Engine`, as `module:Class`."""
    extra: str | None = None
    """The optional dependency group of nlsql that installs its driver."""
    driver: str | None = None
    """What to give pip to install the driver alone."""
    default_port: str = ""
    is_file: bool = False
    has_catalogs: bool = False
    """Whether a URL's path is a catalog and a schema, of which only that catalog is read."""
    needs_read_only_account: bool = False


_POSTGRESQL = EngineSpec(
    "postgresql",
    "nlsql.database.engines.postgresql:Postgresql",
    extra="postgres",
    driver='"psycopg[binary]"',
    default_port="5432",
)
_MYSQL = EngineSpec(
    "mysql",
    "nlsql.database.engines.mysql:Mysql",
    extra="mysql",
    driver='"PyMySQL[rsa]"',
    default_port="3306",
)
_CLICKHOUSE = EngineSpec(
    "clickhouse",
    "nlsql.database.engines.clickhouse:Clickhouse",
    extra="clickhouse",
    driver="clickhouse-connect",
    default_port="8123",
)
_THROUGH_SQLALCHEMY = {
    "bigquery": "sqlalchemy-bigquery",
    "databricks": "databricks-sqlalchemy",
    "mssql": "mssql-python",
    "redshift": "sqlalchemy-redshift redshift-connector",
}

ENGINES = {
    "postgresql": _POSTGRESQL,
    "postgres": _POSTGRESQL,
    "cockroachdb": _POSTGRESQL,
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "trino": EngineSpec(
        "trino",
        "nlsql.database.engines.trino:Trino",
        extra="trino",
        driver="trino",
        default_port="8080",
        has_catalogs=True,
    ),
    "clickhouse": _CLICKHOUSE,
    "clickhousedb": _CLICKHOUSE,
    "sc": EngineSpec(
        "sc",
        "nlsql.database.engines.spark:Spark",
        extra="spark",
        driver="pyspark-client",
        default_port="15002",
        has_catalogs=True,
    ),
    "snowflake": EngineSpec(
        "snowflake",
        "nlsql.database.engines.snowflake:Snowflake",
        extra="snowflake",
        driver='"snowflake-connector-python[secure-local-storage]"',
        has_catalogs=True,
    ),
    **{
        name: EngineSpec(
            name,
            f"nlsql.database.engines.warehouses:{name.title()}",
            extra=name,
            driver=driver,
            needs_read_only_account=True,
        )
        for name, driver in _THROUGH_SQLALCHEMY.items()
    },
    "sqlite": EngineSpec("sqlite", "nlsql.database.engines.sqlite:Sqlite", is_file=True),
    "duckdb": EngineSpec("duckdb", "nlsql.database.engines.duckdb:Duckdb", is_file=True),
}
"""By the scheme of a URL."""

DATA_FILES = EngineSpec("files", "nlsql.database.engines.data_files:DataFiles")
COMBINED = EngineSpec("combined", "nlsql.database.engines.combined:CombinedDuckdb")
GENERIC = EngineSpec("generic", "nlsql.database.engines.generic:GenericEngine")
"""For a scheme that is not in the table."""
