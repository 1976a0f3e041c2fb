"""Taking out of a draft what the question did not ask for. A small model adds as it goes."""

import re
from collections import Counter
from collections.abc import Collection

from sqlglot import exp

from nlsql.agent.sql_only.conditions import drop_condition
from nlsql.agent.sql_only.cues import EACH, Reading
from nlsql.agent.sql_only.doubts import invented
from nlsql.catalog.catalog import Catalog
from nlsql.language.words import CJK, equivalents, terms_of
from nlsql.sql.scope import Block, Place, blocks_of

_REQUEST = re.compile(r"(?i)\s*(?:please )?(?:list|show|give|return|find|tell|report|display)\b")
_CONDITION = re.compile(
    r"(?i)(?<=\w )(?:that|which|who|whose|(?<!along )(?<!together )with|where|than|having|named|"
    r"called|sorted|order(?:ed)?|in (?:a|de)scending)\b"
)
_FURTHER = re.compile(
    r"(?i)\b(?:along with|as well as|and (?:their|its|what|how|the|also)|each)\b.*"
)
_OF_ALL = re.compile(r"(?i)^how many [\w ]+ (?:are there|do we have|exist)\W*$")
_NAMING = frozenset(terms_of("name title label"))


def trim(statement: exp.Expr, asked: str, reading: Reading, catalog: Catalog) -> list[str]:
    """Returns the conditions that it took out for a constant from nowhere."""
    dropped: list[str] = []
    question = asked.partition("\n")[0]
    if CJK.search(question) or "\nSELECT" in asked:
        # Words cannot be matched to names across languages, nor in a follow-up.
        return dropped
    for constant in invented(statement, asked, reading):
        if isinstance(constant.find_ancestor(exp.Where, exp.Select), exp.Where) and constant.parent:
            dropped.append(constant.parent.sql())
            drop_condition(constant.parent)
    blocks = blocks_of(statement, catalog.find)
    for block in blocks:
        _drop_needless_tests(block, set(terms_of(asked)), question)
    if blocks and blocks[0].select is statement and not statement.is_star:
        _drop_needless_columns(blocks[0], Counter(terms_of(_wanted_in(question))))
        _drop_needless_groups(blocks[0], set(terms_of(asked)), question)
    return dropped


def _wanted_in(question: str) -> str:
    """The parts that say what to show, and not which rows."""
    sentences = [each for each in re.split(r"[.?;](?:\s|$)", question) if each.strip()]
    requests = list(filter(_REQUEST.match, sentences[1:]))
    parts = []
    for sentence in requests or sentences:
        start, *rest = _CONDITION.split(sentence, maxsplit=1)
        parts += [start, *(found[0] for each in rest if (found := _FURTHER.search(each)))]
    return " ".join(parts)


def _drop_needless_columns(block: Block, wanted: Counter[str]) -> None:
    select = block.select
    places = {id(each): place for each in select.selects if (place := block.place(each.unalias()))}
    echoes = {key: _echoes(place, wanted) for key, place in places.items()}
    equal = [{left, right} for left, right in block.equalities()]
    pinned = {block.place(each.this) for each in block.own(exp.EQ) if each.expression.is_string}
    kept: list[exp.Expr] = []
    for projection in select.selects:
        place, own = places.get(id(projection)), echoes.get(id(projection), set())
        if place is None:
            kept += [projection] * (not isinstance(projection, exp.Predicate))
            continue
        earlier = [places[id(each)] for each in kept if id(each) in places]
        is_a_copy = any(each == place or {each, place} in equal for each in earlier)
        # In "song names", the name is the song's.
        is_outdone = any(own < other for other in echoes.values()) and all(
            wanted[term] < 2 for term in own
        )
        is_a_label = not (_NAMING.isdisjoint(terms_of(place.column.name)) or own or place in pinned)
        is_wanted = (
            (own and not is_outdone)
            or not any(echoes.values())
            or (is_a_label and "id" not in wanted)
        )
        if is_wanted and not is_a_copy:
            kept.append(projection)
        elif (
            len(groups := select.args["group"].expressions if select.args.get("group") else []) > 1
        ):
            select.args["group"].set(
                "expressions", [each for each in groups if block.place(each) != place] or groups
            )
    has_ordinals = any(
        each.is_int
        for each in select.find_all(exp.Literal)
        if isinstance(each.parent, exp.Ordered | exp.Group)
    )
    if kept and not has_ordinals:
        select.set("expressions", kept)


def _drop_needless_groups(block: Block, asked: set[str], question: str) -> None:
    """A group that is neither shown nor spoken of splits each figure into unlabelled parts."""
    select = block.select
    if not (group := select.args.get("group")) or select.find(exp.Having, exp.Limit):
        return
    shown = {place.source for each in select.selects if (place := block.place(each.unalias()))}
    kept = [
        each
        for each in group.expressions
        if not (place := block.place(each))
        or place.source in shown
        or any(place in pair for pair in block.equalities())
        or _echoes(place, asked)
    ]
    if kept:
        group.set("expressions", kept)
    elif not shown and not re.search(EACH.wording, question, re.I):
        select.set("group", None)


def _echoes(place: Place, wanted: Collection[str]) -> set[str]:
    """The wanted words that the column's name has. Its table's name alone is not enough."""
    terms, table = set(terms_of(place.column.name)), set(terms_of(place.table.path[-1]))
    found = {word for word in wanted if any(_is_like(word, term) for term in terms)}
    return found if found - table or terms <= table else set()


def _is_like(word: str, term: str) -> bool:
    is_part = min(len(word), len(term)) > 2 and (word in term or term in word)
    return word == term or is_part or word in equivalents(term)


def _drop_needless_tests(block: Block, asked: set[str], question: str) -> None:
    uses = Counter(
        each.expression.name
        for each in block.own(exp.EQ)
        if isinstance(each.expression, exp.Literal)
    )
    for test in list(block.own(exp.EQ)):
        value, place = test.expression.name, block.place(test.this)
        # One year in the question is one condition, on the column that it names.
        is_reused = uses[value] > max(1, question.count(value)) and isinstance(test.parent, exp.And)
        if is_reused and place and not asked.issuperset(terms_of(place.column.name)):
            uses[value] -= 1
            drop_condition(test)
    for listed in list(block.own(exp.In)):
        query = listed.args.get("query")
        if query and not query.find(exp.Where, exp.Having, exp.Limit):
            terms = [term for each in query.find_all(exp.Table) for term in terms_of(each.name)]
            is_spare = isinstance(listed.parent, exp.And) or (
                isinstance(listed.parent, exp.Where) and _OF_ALL.search(question)
            )
            if is_spare and terms and terms[-1] not in asked:
                drop_condition(listed)
