"""`nlsql mcp`: the loop's tools for another program's agent. Only `server.py` needs the SDK."""

from nlsql.prompts import read_table


def wording(name: str, /, **details: object) -> str:
    """Return an entry of mcp.toml, such as `notes.cut`, with its fields filled in."""
    section, _, key = name.rpartition(".")
    table = read_table("mcp.toml")
    return str((table[section] if section else table)[key]).format(**details)
