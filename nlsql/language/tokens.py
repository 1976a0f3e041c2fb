"""Counting tokens without the model's tokenizer, erring on the side of too many."""

import re

_TOKEN = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,3}|[^\w\s\x80-\U0010ffff]{1,2}|\S|\n| {2,8}")
_MESSAGE_OVERHEAD = 5
# Reasoning that only the provider can read takes far fewer tokens than its text would.
_SEALED_FIELDS = {"encrypted_content", "thought_signature", "signature"}
_SEALED_CHARACTERS_A_TOKEN = 5


def count_tokens(value: object) -> int:
    """Estimate the tokens in a text, or in a request's body."""
    if isinstance(value, str):
        # A character of three or four bytes is two tokens to a model trained on English.
        wide = (len(value.encode(errors="replace")) - len(value)) // 2
        return len(_TOKEN.findall(value)) + wide
    if isinstance(value, dict):
        return _MESSAGE_OVERHEAD + sum(
            len(str(item)) // _SEALED_CHARACTERS_A_TOKEN
            if name in _SEALED_FIELDS
            else 2 + count_tokens(item)
            for name, item in value.items()
            # The server turns these into rules for decoding, which the model does not read.
            if name not in ("response_format", "grammar")
        )
    return sum(map(count_tokens, value)) if isinstance(value, list) else 1
