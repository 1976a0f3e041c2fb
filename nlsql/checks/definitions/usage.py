"""Whether a query computes a term as its definition does."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property

from sqlglot import exp

from nlsql.checks.definitions.asked import Asked
from nlsql.checks.definitions.expansion import IS_KEY, TYPE, Expansion, columns_in
from nlsql.checks.definitions.portable import by_row, exactly_divided, other_tests, portable
from nlsql.checks.definitions.trials import implies, ratio_of
from nlsql.knowledge.terms import phrase_of
from nlsql.sql.nodes import conjuncts
from nlsql.sql.scope import Block

_CONDITIONS = (exp.Predicate, exp.Connector, exp.Not)
_VALUES = (exp.Func, exp.Binary, exp.Filter, exp.Column, exp.Neg)
_PASSING_ON = (exp.Paren, exp.Cast, exp.Round, exp.Coalesce, exp.Filter, exp.Window)


class Usage:
    def __init__(
        self,
        query: Expansion,
        definition: Expansion,
        asked: Asked,
        rules: Sequence[exp.Expr],
        today: date,
    ) -> None:
        """`rules` are the conditions that the query obeys, which it may merge with the term's."""
        self._query, self._definition, self._asked, self._today = query, definition, asked, today
        self._rules = rules
        block = definition.blocks[0]
        parts = [definition.expand(own.unalias(), block) for own in block.qualified.selects]
        self._values = [own for own in parts if not _is_a_test(own)]
        self._tests = [definition.expand(own, block) for own in definition.conditions(block)]
        self._tests += filter(_is_a_test, parts)
        self._columns = {name for own in (*parts, *self._tests) for name in columns_in(own)}

    @property
    def applies(self) -> bool:
        """A value of each row, such as "net", says nothing of a query on other tables."""
        is_of_rows = not (self._tests or any(own.find(exp.AggFunc) for own in self._values))
        return not (is_of_rows and _tables_of(self._definition).isdisjoint(_tables_of(self._query)))

    def follows(self) -> bool:
        return (
            _tables_of(self._definition) <= _tables_of(self._query)
            and all(map(self._has_test, self._tests))
            and all(map(self._has_value, self._values))
        )

    def _has_test(self, test: exp.Expr) -> bool:
        wanted = by_row(portable(test, self._today))
        forms = [wanted, exp.not_(wanted)] if self._asked.may_negate else [wanted]
        # A stricter test is another definition, unless the question has its values.
        asked = [own for own in self._conditions if self._is_asked_for(own)]
        return any(
            implies([*self._implied_by(own, self._conditions), *asked], own) for own in forms
        )

    def _is_asked_for(self, test: exp.Expr) -> bool:
        values = [phrase_of(own.name) for own in test.find_all(exp.Literal)]
        return bool(values) and all(own in phrase_of(self._asked.question) for own in values)

    def _has_value(self, value: exp.Expr) -> bool:
        """The query must compute it, in each column named after it, and for each period."""
        while isinstance(value, exp.Round | exp.Paren):
            value = value.this
        wanted = portable(value, self._today)
        for column in wanted.find_all(exp.Column):
            if column.name in self._repeated and column.find_ancestor(exp.Distinct):
                column.meta[IS_KEY] = False
        places: dict[object, bool] = {"anywhere": False}
        for label, tree in self._expressions:
            is_found = any(self._is(node, wanted, label) for node in self._parts_of(tree))
            own: list[object] = ["anywhere"]
            if tree.find(exp.AggFunc) and columns_in(tree) & self._columns:
                own += [id(tree)] * any(name in phrase_of(label) for name in self._asked.names)
                tests = other_tests(tree, self._columns)
                own += [tuple(tests[0])] * (len(tests) == 1 and self._is_one_of_a_series(tests[0]))
            places |= {place: is_found or places.get(place, False) for place in own}
        return all(places.values())

    def _is_one_of_a_series(self, tests: Sequence[exp.Expr]) -> bool:
        """Whether another column has other tests of the same columns, as for another year."""

        def subject(own: Sequence[exp.Expr]) -> set[str]:
            return {name for test in own for name in columns_in(test)}

        others = (own for _, tree in self._expressions for own in other_tests(tree, self._columns))
        return any(own and own != tests and subject(own) == subject(tests) for own in others)

    def _parts_of(self, tree: exp.Expr) -> Iterator[exp.Expr]:
        """A term that nobody named counts only where it is a whole value."""
        for node in tree.dfs(
            prune=lambda own: not (self._asked.is_named or isinstance(own, _PASSING_ON))
        ):
            is_related = node.find(exp.Count) or columns_in(node) & self._columns
            is_a_value = isinstance(node, _VALUES) and not isinstance(node, _CONDITIONS)
            if is_a_value and is_related and node.arg_key != "ifs":
                yield node

    def _is(self, node: exp.Expr, wanted: exp.Expr, label: str) -> bool:
        columns = columns_in(wanted)
        found = self._counting_rows(portable(node, self._today))
        tests = other_tests(found, columns)
        # Aggregates with different tests are of different rows.
        if len({frozenset(own.unnest() for own in one) for one in tests}) > 1:
            return False
        for test in (own for one in tests for own in one):
            if _counts_the_rest(test):
                return False
            test.replace(exp.true())
        if not columns_in(found) <= columns:
            return False
        if wanted.find(exp.AggFunc) and not found.find(exp.AggFunc):
            is_listed = self._lists_rows and not node.find_ancestor(exp.Binary)
            if not (
                self._asked.is_named
                and (is_listed or isinstance(node.parent, self._asked.aggregates))
            ):
                return False
            found = exp.Sum(this=found)
        if found.find(exp.AggFunc) and not wanted.find(exp.AggFunc):
            wanted = exp.Sum(this=wanted.copy())
        is_share = bool(wanted.find(exp.Avg)) or any(
            own.right.find(exp.Column, exp.Star) for own in wanted.find_all(exp.Div)
        )
        # The definition's own condition may have moved to the WHERE.
        filters = [
            own for test in _inner_tests(wanted) for own in self._implied_by(test, self._filters)
        ]
        filters += (
            own for own in self._filters if _is_not_null(own) and columns_in(own) <= columns
        )
        is_equal = any(
            ratio_of(found, form, rows) in ((1, 100, 0.01) if is_share else (1,))
            for form in dict.fromkeys([wanted, exactly_divided(wanted)])
            for rows in ([[], filters] if filters else [[]])
        )
        return is_equal and not self._is_altered(node, label, is_share=is_share)

    def _implied_by(self, test: exp.Expr, conditions: Sequence[exp.Expr]) -> list[exp.Expr]:
        columns, given = columns_in(test), [test, *self._rules]
        return [
            own for own in conditions if set() < columns_in(own) <= columns and implies(given, own)
        ]

    def _counting_rows(self, node: exp.Expr) -> exp.Expr:
        """To count a key that the definition does not name is to count its tables' rows."""
        tables = _tables_of(self._definition)
        for count in list(node.find_all(exp.Count)):
            is_distinct = isinstance(count.this, exp.Distinct)
            for key in list(count.find_all(exp.Column)):
                is_own = key.name.partition(".")[0] in tables
                is_counted = not key.find_ancestor(exp.Predicate) and key.name not in self._columns
                if key.meta.get(IS_KEY) and is_counted and (is_own or not is_distinct):
                    key.replace(exp.Literal.number(1))
                    count.set("this", count.this.expressions[0] if is_distinct else count.this)
                    break
        return node

    def _is_altered(self, node: exp.Expr, label: str, *, is_share: bool) -> bool:
        """Whether more is done to it, and the outcome then passes for the term."""
        is_term = phrase_of(label) in self._asked.names
        outer = node.find_ancestor(exp.AggFunc, exp.If, exp.Filter)
        if node.find(exp.AggFunc) and isinstance(outer, exp.AggFunc):
            # An average of averages, or a sum of distinct counts.
            is_picked = isinstance(outer, exp.Max | exp.Min) and not is_term
            if not (
                is_picked
                or isinstance(outer.parent, exp.Window)
                or isinstance(outer, self._asked.aggregates)
            ):
                return True
        while isinstance(node.parent, _PASSING_ON):
            node = node.parent
        parent = node.parent
        if not isinstance(parent, exp.Add | exp.Sub | exp.Mul | exp.Div):
            return False
        other = parent.right if node is parent.left else parent.left
        is_sum = isinstance(parent, exp.Add | exp.Sub)
        if not is_sum and other.is_number and other.to_py() in ((1, 100) if is_share else (1,)):
            return False
        is_another_period = bool(columns_in(other) & self._columns)
        return is_term or (is_sum and not (label or is_another_period))

    @cached_property
    def _lists_rows(self) -> bool:
        return not any(tree.find(exp.AggFunc) for _, tree in self._expressions)

    @cached_property
    def _expressions(self) -> list[tuple[str, exp.Expr]]:
        """Each with its alias."""
        found: list[tuple[str, exp.Expr]] = []
        for block in self._query.blocks:
            select, consumers = block.qualified, self._query.consumers(block)
            order = select.args["order"].expressions if select.args.get("order") else []
            # A CTE's values are reached through the queries that use them, a union's first only.
            if not consumers or isinstance(select.parent, exp.SetOperation):
                named = select.parent if isinstance(select.parent, exp.SetOperation) else select
                labels = (own.alias * (not own.alias.startswith("_col_")) for own in named.selects)
                values = (self._expand(own.unalias(), block) for own in select.selects)
                found += zip(labels, values, strict=False)
            others = [*(own.this for own in order), *self._query.conditions(block)]
            found += (("", self._expand(own, block)) for own in others)
        return found

    @cached_property
    def _filters(self) -> list[exp.Expr]:
        blocks, conditions = self._query.blocks, self._query.conditions
        tests = (self._expand(own, block) for block in blocks for own in conditions(block))
        return [part for own in tests for part in conjuncts(by_row(portable(own, self._today)))]

    @cached_property
    def _conditions(self) -> list[exp.Expr]:
        """Those that choose rows, and those in CASE, FILTER and the like."""
        trees = [portable(tree, self._today) for _, tree in self._expressions]
        tests = [*filter(_is_a_test, trees), *(own for tree in trees for own in _inner_tests(tree))]
        return [*self._filters, *(part for own in tests for part in conjuncts(by_row(own)))]

    def _expand(self, node: exp.Expr, block: Block) -> exp.Expr:
        return self._query.expand(node, block).transform(
            lambda own: (
                self._joined.get(own.name, own).copy() if isinstance(own, exp.Column) else own
            )
        )

    @cached_property
    def _joined(self) -> dict[str, exp.Expr]:
        """By another column's name, the one of the definition's that equals it in every row."""
        return {
            other.name: own
            for other, own in self._equalities(is_inner=True)
            if own.name in self._columns and other.name not in self._columns
        }

    @cached_property
    def _repeated(self) -> set[str]:
        """The keys whose rows a join repeats."""
        return {
            own.name
            for other, own in self._equalities(is_inner=False)
            if not other.meta.get(IS_KEY)
        }

    def _equalities(self, *, is_inner: bool) -> Iterator[tuple[exp.Expr, exp.Expr]]:
        for block in (block for block in self._query.blocks if block.sources):
            for condition in self._query.conditions(block, block.sources[0] if is_inner else None):
                for test in conjuncts(self._query.expand(condition, block)):
                    sides = [own.unnest() for own in test.iter_expressions()]
                    if isinstance(test, exp.EQ) and all(
                        isinstance(own, exp.Column) for own in sides
                    ):
                        yield from ((sides[0], sides[1]), (sides[1], sides[0]))


def _is_a_test(node: exp.Expr) -> bool:
    node = node.unnest()
    return isinstance(node, _CONDITIONS) or node.meta.get(TYPE, "").startswith("bool")


def _counts_the_rest(test: exp.Expr) -> bool:
    """Whether the rows that fail an aggregate's test still count, as with avg(… ELSE 0)."""
    branch, call = test.find_ancestor(exp.If), test.find_ancestor(exp.AggFunc)
    if not (branch and call) or isinstance(call, exp.Sum):
        return False
    rest = (
        branch.parent.args.get("default")
        if branch.arg_key == "ifs" and branch.parent
        else branch.args.get("false")
    )
    return rest is not None and not isinstance(rest, exp.Null)


def _is_not_null(test: exp.Expr) -> bool:
    return isinstance(test, exp.Not) and isinstance(test.this.unnest(), exp.Is)


def _inner_tests(node: exp.Expr) -> Iterator[exp.Expr]:
    for case in node.find_all(exp.Case):
        rest = case.args.get("default")
        if rest and not (isinstance(rest, exp.Null) or rest.name in ("0", "0.0")):
            yield exp.and_(*(exp.not_(branch.this) for branch in case.args["ifs"]))
    for own in node.find_all(exp.If, exp.Where, exp.Sum, exp.Avg):
        if isinstance(own, exp.If | exp.Where) or _is_a_test(own.this):
            # A branch is taken only if those before it are not.
            earlier = (
                own.parent.args["ifs"][: own.index] if own.arg_key == "ifs" and own.parent else []
            )
            yield exp.and_(own.this, *(exp.not_(branch.this) for branch in earlier))


def _tables_of(query: Expansion) -> set[str]:
    sources = (source for block in query.blocks for source in block.sources)
    return {source.table.path[-1].casefold() for source in sources if source.table}
