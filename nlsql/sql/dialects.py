"""The facts about each SQL dialect that nlsql needs and sqlglot does not record."""

from dataclasses import dataclass

NEEDS_FINAL = "read it with FINAL"
"""In the comment of a ClickHouse table that holds rows which are yet to be merged away."""


@dataclass(frozen=True)
class DialectFacts:
    """The defaults hold for a dialect that is not listed."""

    line_comment: str = "--"
    """A pattern for what starts one."""
    nests_comments: bool = False
    runs_comments: bool = False
    """Whether the engine obeys the text of some comments, such as /*! … */."""
    comment_ends_operator: bool = False
    """Whether `#--` is the operator # and a comment."""
    has_custom_operators: bool = False
    has_number_suffixes: bool = False
    """Whether 1.5D is one number."""
    chains_calls: bool = False
    """Whether `name.upper()` is `upper(name)`."""
    truncates_division: bool = False
    """Whether 1 / 2 is 0."""
    fills_defaults: bool = False
    """Whether an outer join or an aggregate of no rows gives 0 or '' in place of NULL."""
    has_limit_by: bool = False
    has_window_function: bool = False
    """Whether `window(time, '7 days')` is a call."""
    enforces_types: bool = True
    """Whether a column holds only values of its declared type."""
    allows_ungrouped_columns: bool = False
    takes_row_of_extreme: bool = False
    """Whether ungrouped columns beside a lone min() or max() come from the row that has it."""
    reads_unknown_name_as_text: bool = False
    """Whether a name in double quotes is a string if no column has it."""
    has_implicit_recursion: bool = False
    """Whether every WITH acts as WITH RECURSIVE, where a CTE can name itself or a later one."""
    reads_text_as_number: bool = False
    """Whether text that is compared with a number is converted to one, as far as it can be."""
    names_columns_by_text: bool = False
    """Whether a column with no alias is named by its expression, blanks and all."""
    counted_rows: int = 5000
    """How many of a table's rows can be counted without a load that anyone would notice."""
    keeps_row_count: bool = False
    """Whether the size in a table's statistics is exact."""
    takes_filters: bool = False
    """Whether it is known to read what `database/combined/filters.py` writes as DuckDB does."""


# A backslash at the end of a line carries its comment on to the next.
_SPARK = DialectFacts(
    line_comment=r"--(?![^\r\n]*\\\r?\n)",
    nests_comments=True,
    has_number_suffixes=True,
    has_window_function=True,
)
_FACTS = {
    "bigquery": DialectFacts(line_comment="#|--"),
    "clickhouse": DialectFacts(
        line_comment="#[ !]|--",
        nests_comments=True,
        fills_defaults=True,
        has_limit_by=True,
    ),
    "databricks": _SPARK,
    "duckdb": DialectFacts(
        nests_comments=True,
        comment_ends_operator=True,
        chains_calls=True,
        keeps_row_count=True,
        takes_filters=True,
    ),
    "mysql": DialectFacts(
        line_comment=r"#|--(?=[ \t\r\n]|\Z)",
        runs_comments=True,
        allows_ungrouped_columns=True,
        reads_text_as_number=True,
        names_columns_by_text=True,
        takes_filters=True,
    ),
    "postgres": DialectFacts(
        nests_comments=True,
        comment_ends_operator=True,
        has_custom_operators=True,
        truncates_division=True,
        takes_filters=True,
    ),
    "redshift": DialectFacts(nests_comments=True, truncates_division=True),
    "snowflake": DialectFacts(line_comment="//|--"),
    "spark": _SPARK,
    "sqlite": DialectFacts(
        truncates_division=True,
        enforces_types=False,
        allows_ungrouped_columns=True,
        takes_row_of_extreme=True,
        reads_unknown_name_as_text=True,
        has_implicit_recursion=True,
        names_columns_by_text=True,
        counted_rows=200_000,
        takes_filters=True,
    ),
    "trino": DialectFacts(truncates_division=True, takes_filters=True),
    "tsql": DialectFacts(nests_comments=True, truncates_division=True),
}


def facts_of(dialect: str) -> DialectFacts:
    """Look a dialect up by sqlglot's name for it."""
    return _FACTS.get(dialect, DialectFacts())
