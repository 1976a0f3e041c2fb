"""What a run, or many, took."""

from nlsql.events import Usage


def usage_line(usage: Usage) -> str:
    calls = "1 model call" if usage.model_calls == 1 else f"{usage.model_calls} model calls"
    tokens = f"{usage.input_tokens + usage.output_tokens:,} tokens"
    return " · ".join(filter(None, [calls, tokens, money(usage.cost), f"{usage.seconds:.1f} s"]))


def money(dollars: float | None) -> str:
    """A question often costs less than a cent, so two digits of it are always shown."""
    if dollars is None:
        return ""
    decimals = next((each for each in range(2, 8) if dollars >= 10 ** (1 - each)), 8)
    return f"${dollars:,.{decimals if dollars else 2}f}"
