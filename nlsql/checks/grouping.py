"""Which values are the same throughout a group, as far as keys and join conditions show."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from nlsql.checks.inspection import Inspection
from nlsql.sql.nodes import conditions_of, conjuncts, is_call
from nlsql.sql.scope import Block, Relation

_UNKNOWN_TO_SQLGLOT = ("total", "json_group_array", "json_group_object", "json_arrayagg", "std")


def is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.Min | exp.Max) and node.expressions:
        return False
    is_unknown = is_call(node, *_UNKNOWN_TO_SQLGLOT)
    call = node.parent if isinstance(node.parent, exp.Filter) else node
    is_windowed = isinstance(call.parent, exp.Window) and call.arg_key == "this"
    return (is_unknown or isinstance(node, exp.AggFunc)) and not is_windowed


class Grouping:
    """The rows of a block that agree in `keys`. It compares nodes of the qualified copy."""

    def __init__(
        self,
        block: Block,
        inspection: Inspection,
        keys: Iterable[exp.Expr],
        within: tuple[Block, ...] = (),
    ) -> None:
        """`within` has the blocks that led here, at which a recursive CTE stops."""
        self._block, self._inspection, self._within = block, inspection, (*within, block)
        self._copy_of = inspection.resolution.query.copy_of
        self._keys = {self._copy_of(key).unnest() for key in keys}
        self._columns: set[tuple[Relation, str]] = set()
        self._whole: set[Relation] = set()
        for key in self._keys:
            self._add(key)
        known = None
        while known != (known := (len(self._columns), len(self._whole))):
            for column in list(self._equated()):
                self._add(column)
            for source in set(block.sources) - self._whole:
                self._follow_keys(source)

    def determines(self, node: exp.Expr) -> bool:
        node = self._copy_of(node).unalias().unnest()
        if node in self._keys:
            return True
        if not isinstance(node, exp.Column):
            is_open = is_aggregate(node) or isinstance(node, exp.Window | exp.Query | exp.Rand)
            return not is_open and all(map(self.determines, node.iter_expressions()))
        return all(
            source in self._whole
            or source not in self._block.sources
            or (source, node.name) in self._columns
            for source in self._block.sources_for(node)
        )

    def _add(self, node: exp.Expr) -> None:
        sources = self._block.sources_for(node) if isinstance(node, exp.Column) else []
        # A name that several sources share, through USING, stands for the leftmost.
        if len(sources) == 1 or (sources and not self._keeps_right_rows()):
            self._columns.add((sources[0], node.name))

    def _keeps_right_rows(self) -> bool:
        return any(join.side in ("RIGHT", "FULL") for join in self._joins())

    def _joins(self) -> list[exp.Join]:
        return list(self._block.qualified.args.get("joins") or ())

    def _equated(self) -> Iterator[exp.Expr]:
        """Yield what a condition makes equal to something that is determined."""
        tests = conditions_of(self._block.qualified)
        for join in () if self._keeps_right_rows() else self._joins():
            if not (on := join.args.get("on")):
                continue
            columns = on.find_all(exp.Column)
            others = (column for column in columns if column.table != join.alias_or_name)
            # Rows that bring the same values to a LEFT JOIN all find the same matches, or none.
            if not join.side or all(map(self.determines, others)):
                tests += conjuncts(on)
        for test in tests:
            if isinstance(test, exp.EQ):
                for near, far in ((test.left, test.right), (test.right, test.left)):
                    if self.determines(near):
                        yield far.unnest()

    def _follow_keys(self, source: Relation) -> None:
        names = {name for owner, name in self._columns if owner is source}
        if source.table:
            if self._inspection.is_unique(source, list(filter(None, map(source.column, names)))):
                self._whole.add(source)
            return
        inner = self._inspection.resolution.block_of(source.query)
        if not (inner and isinstance(source.query, exp.Select)) or inner in self._within:
            return
        # An outer join may put NULLs beside even a subquery's only row.
        if not names and self._may_be_missing(source):
            return
        outputs = dict(zip(source.names, source.query.selects, strict=False))
        keys = [outputs[name].unalias() for name in names & outputs.keys()]
        rows = Grouping(inner, self._inspection, keys, self._within)
        is_grouped = inner.groups or any(map(is_aggregate, inner.own(exp.Func)))
        has_subtotals = inner.select.find(exp.Rollup, exp.Cube, exp.GroupingSets)
        if is_grouped and not has_subtotals and all(map(rows.determines, inner.groups)):
            self._whole.add(source)
        self._columns |= {(source, name) for name, part in outputs.items() if rows.determines(part)}

    def _may_be_missing(self, source: Relation) -> bool:
        return self._keeps_right_rows() or any(
            join.side and join.this is source.qualified for join in self._joins()
        )
