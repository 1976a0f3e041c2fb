import re

_FENCED = re.compile(r"```(?:[a-z]*[ \t]*\r?\n|sql\s)?(.*?)```", re.DOTALL | re.IGNORECASE)


def without_fence(sql: str) -> str:
    """Return the SQL without the Markdown code fence that models put around it."""
    fenced = _FENCED.fullmatch(sql.strip())
    return (fenced[1] if fenced else sql).strip()
