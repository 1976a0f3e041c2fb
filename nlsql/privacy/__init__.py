"""Recognising secrets and personal identifiers, and masking them. `gate` is the way in."""
