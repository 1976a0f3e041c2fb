"""The words in a name or a text."""

import re

_WORD = re.compile(r"[A-Z]?[a-zà-öø-ÿß]+|[A-Z]+(?![a-z])|\d+|[^\W\d_A-Za-z]+")


def split_name(name: str) -> list[str]:
    """orderItems, ORDER_ITEMS and "order items" give the same."""
    return [word.lower() for word in _WORD.findall(name)]
