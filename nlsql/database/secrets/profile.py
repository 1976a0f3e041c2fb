"""What a stored column holds, by its name and by some of its rows."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from nlsql.core.schema import Column, Table
from nlsql.database.guard.policy import matches
from nlsql.privacy.gate import Policy, kind_in, policy_for, with_evidence
from nlsql.privacy.kinds import Kind, could_be
from nlsql.privacy.names import kind_of_column, kind_of_key, names_keys, names_values

Values = Mapping[Column, Sequence[object]]
"""Some rows of a table, column by column."""
_MAX_TEXTS_OF_A_PAIR = 3
_HOLDS_NO_TEXT = re.compile(
    r"(?:u?(?:tiny|small|medium|big|huge)?int(?:eger|erval|\d+)?|unsigned|real|float\d*|double|"
    r"numeric|number|decimal|money|bool(?:ean)?|bit|\w*blob|bytea|(?:var)?binary|uuid|date|"
    r"(?:date)?time\w*|geo\w+|point|\w*vector)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Profile:
    policy: Policy
    contains: Kind | None = None
    """Something that is masked in at least one of its values."""
    key: Column | None = None
    """In a key-value table, the column that names each of its values."""
    keyed: Kind | None = None
    """What some key says that its value is, or may say."""
    has_objects: bool = False
    """Whether some values are JSON objects, whose members only their keys describe."""


def holds_text(column: Column) -> bool:
    return not (column.is_secret or _HOLDS_NO_TEXT.match(column.type))


def possible_keys(table: Table, column: Column) -> list[Column]:
    """List the columns that may name its values. In a narrow table, any before it may."""
    texts = list(filter(holds_text, table.columns))
    if column not in texts:
        return []
    named = [key for key in texts if key != column and _is_named_pair(key, column)]
    return named or (texts[: texts.index(column)] if len(texts) <= _MAX_TEXTS_OF_A_PAIR else [])


def profile(
    table: Table, column: Column, seen: Values, exempt: Collection[str], *, is_whole: bool
) -> Profile:
    """Profile a column. `seen` has it and its possible keys, unless no rows could be read."""
    if matches((*table.path, column.name), exempt):
        return Profile(Policy(is_exempt=True))
    values = [value for value in dict.fromkeys(seen.get(column, ())) if value is not None]
    named = kind_of_column(column.name, column.type, table.path[-1])
    policy = with_evidence(replace(policy_for(column.name), kind=named), values)
    # Where the column is of one kind, no more need be known.
    kinds = (kind for value in values if (kind := kind_in(value, policy)))
    kinds_seen = list(islice(kinds, 1 if policy.kind else None))
    contains = max(kinds_seen, key=lambda kind: kind.is_secret, default=None)
    found = Profile(
        policy,
        contains if values else policy.kind,
        has_objects=not values or any(str(value).lstrip().startswith("{") for value in values),
    )
    keys = possible_keys(table, column)
    for key in keys:
        if keyed := _kind_by_key(key, column, seen):
            return replace(found, key=key, keyed=keyed)
    if keys and _is_named_pair(keys[0], column):
        # A secret may be in a row that was not read.
        is_unknown = not is_whole and _are_settings(seen.get(keys[0], ()))
        return replace(found, key=keys[0], keyed=Kind.SECRET if is_unknown else None)
    return replace(found, keyed=Kind.SECRET) if _key_reference(table, column) else found


def assuming_the_worst(found: Profile, table: Table, column: Column) -> Profile:
    """Adjust the profile of a column whose rows could not be read, and so may hold anything."""
    if found.policy.is_exempt or not holds_text(column):
        return found
    found = replace(found, contains=found.contains or Kind.TEXT)
    if found.keyed or not (keys := possible_keys(table, column)):
        return found
    return replace(found, key=keys[0] if len(keys) == 1 else None, keyed=Kind.SECRET)


def inheriting(found: Profile, known: Policy, table: Table, *, is_whole: bool) -> Profile:
    """Add the policy that a column had where it came from, under other names and in other rows."""
    if known.is_exempt:
        return Profile(known)
    policy = replace(known, key=None, kind=known.kind or found.policy.kind)
    found = replace(found, policy=policy, contains=found.contains or known.kind)
    if known.key is None or (is_whole and found.key == table.columns[known.key]):
        return found
    return replace(found, key=table.columns[known.key], keyed=found.keyed or Kind.SECRET)


def key_table(table: Table, column: Column) -> str | None:
    """Find the table that names its values, as `fields` does for `value` beside `field_id`."""
    reference = _key_reference(table, column)
    keys = (key for key in table.foreign_keys if reference and key.columns == (reference.sql_name,))
    return next((key.target_table for key in keys), None)


def _key_reference(table: Table, column: Column) -> Column | None:
    if not (holds_text(column) and names_values(column.name)):
        return None
    return next(
        (
            other
            for other in table.columns
            if (stem := re.sub(r"(?i)[_ ]?id$", "", other.name)) != other.name and names_keys(stem)
        ),
        None,
    )


def names_a_secret_setting(key: str) -> Kind | None:
    """Return the kind of secret that a key names: `mail.password` names one, and Salt none."""
    kind = None if " " in key else kind_of_key(key)
    is_compound = bool(re.search(r"\w[._:/-]\w|[a-z][A-Z]", key))
    is_credential = kind in (Kind.TOKEN, Kind.SECRET, Kind.PRIVATE_KEY)
    return kind if kind is Kind.PASSWORD or (is_compound and is_credential) else None


def _is_named_pair(key: Column, column: Column) -> bool:
    return names_values(column.name) and names_keys(key.name)


def _kind_by_key(key: Column, column: Column, seen: Values) -> Kind | None:
    pairs = [
        (name, value)
        for name, value in zip(seen.get(key, ()), seen.get(column, ()), strict=False)
        if isinstance(name, str) and isinstance(value, str)
    ]
    if not _is_named_pair(key, column):
        # Categories repeat, as does "password" among the ways to sign in. Settings do not.
        if len({name for name, _ in pairs}) < 0.9 * len(pairs):
            return None
        pairs = [(name, value) for name, value in pairs if names_a_secret_setting(name)]
    kinds = ((kind_of_key(name, value), value) for name, value in pairs)
    return next((kind for kind, value in kinds if kind and could_be(kind, value)), None)


def _are_settings(keys: Sequence[object]) -> bool:
    """Whether most keys look like names of settings, and not of people or products."""
    names = [key for key in keys if isinstance(key, str)]
    settings = [name for name in names if re.fullmatch(r"[a-z_][\w.:/-]*|\w+[_.][\w.]+", name)]
    return 2 * len(settings) >= len(names)
