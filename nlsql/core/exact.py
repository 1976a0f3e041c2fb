"""Values as text, with every digit that the database gave."""

import json
import math
from decimal import Decimal

_STRICT = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def to_json(value: object) -> str:
    try:
        return _STRICT.encode(value)
    except (TypeError, ValueError):
        # A Decimal, which json cannot write as a number with all its digits; bytes; or a NaN.
        pass
    if isinstance(value, dict):
        pairs = (f"{to_json(str(key))}: {to_json(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(to_json, value))}]"
    text = exact_text(value)
    return text if isinstance(value, Decimal) and value.is_finite() else f'"{text}"'


def exact_text(value: object) -> str:
    """A value for a data format. Unlike what is shown to people, it is never tidied."""
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value.hex() if isinstance(value, bytes) else to_json(value)
