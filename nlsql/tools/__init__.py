"""What the model can do. Each tool is one decorated function; its docstring is a prompt."""

from nlsql.tools import (
    ask_user,
    calculate,
    format_number,
    lookup_schema,
    query_metrics,
    run_saved,
    run_sql,
    search_knowledge,
)

TOOLS = (
    run_sql.run_sql,
    lookup_schema.lookup_schema,
    calculate.calculate,
    format_number.format_number,
    ask_user.ask_user,
    search_knowledge.search_knowledge,
    query_metrics.query_metrics,
    run_saved.run_saved,
)
