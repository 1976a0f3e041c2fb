import sys

from nlsql.errors import UsageError

_MAX_BYTES = 10 * 2**20


def read_stdin() -> str:
    """What was piped in. A terminal gives nothing."""
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UsageError(f"stdin holds more than {_MAX_BYTES // 2**20} MB.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("stdin is not UTF-8 text.") from None
