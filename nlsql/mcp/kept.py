"""The results that later calls can cite, within a bound."""

import re
from collections import OrderedDict
from collections.abc import Callable, Iterable
from threading import Lock

from nlsql.core.references import Results
from nlsql.core.results import Result
from nlsql.errors import ActionError

MAX_RESULTS = 100
_MAX_CELLS = 1_000_000
_MAX_BYTES = 300 * 2**20
_RECENT = 10


class ExpiredError(ActionError):
    """A call names a result that is no longer kept."""


class KeptResults:
    """Shared by calls that overlap. The one that was used longest ago expires first."""

    def __init__(self) -> None:
        self._by_id: OrderedDict[str, Result] = OrderedDict()
        self._issued = 0
        self._lock = Lock()

    def for_call(self) -> Results:
        """Return those that are kept now. In a calculation, a typed number may be of the latest."""
        with self._lock:
            kept = sorted(self._by_id.values(), key=lambda own: own.number)
        results = _CallResults(kept, self._new_id)
        for result in kept[-_RECENT:]:
            results.mark_shown(result)
        return results

    def keep(self, results: Iterable[Result]) -> None:
        with self._lock:
            for result in results:
                # A result holds on to its inputs, so they must not be counted as gone before it is.
                for own in (result, *reversed(result.ancestors)):
                    self._by_id[own.id] = own
                    self._by_id.move_to_end(own.id)
            while len(self._by_id) > 1 and self._is_too_much():
                self._by_id.popitem(last=False)

    def expired_in(self, text: str) -> set[str]:
        numbers = map(int, re.findall(r"\br([1-9]\d{0,8})\b", text))
        return {f"r{own}" for own in numbers if own <= self._issued} - self._by_id.keys()

    def _new_id(self) -> str:
        with self._lock:
            self._issued += 1
            return f"r{self._issued}"

    def _is_too_much(self) -> bool:
        kept = [own.rows for own in self._by_id.values()]
        return (
            len(kept) > MAX_RESULTS
            or sum(len(rows.values) * len(rows.columns) for rows in kept) > _MAX_CELLS
            or sum(rows.size for rows in kept) > _MAX_BYTES
        )


class _CallResults(Results):
    """One call's view, whose new results take ids that no other call gets."""

    def __init__(self, earlier: Iterable[Result], new_id: Callable[[], str]) -> None:
        super().__init__(earlier)
        self._new_id, self._reserved = new_id, ""

    @property
    def next_id(self) -> str:
        self._reserved = self._reserved or self._new_id()
        return self._reserved

    def add(self, result: Result) -> Result:
        self._reserved = ""
        return super().add(result)
