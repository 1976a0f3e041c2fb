"""A session for each call in progress, so that a slow query holds up no other."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from nlsql.session import Session

_MAX_SESSIONS = 4


class Pool:
    def __init__(self, first: Session, open_another: Callable[[], Session]) -> None:
        self._idle, self._open_another = [first], open_another
        self._others = ExitStack()
        can_reopen = all(own.source.identities for own in first.databases.values())
        self.size = _MAX_SESSIONS if can_reopen else 1
        """How many the caller may borrow at once. A pipe can be read only once."""

    @contextmanager
    def borrowed(self) -> Iterator[Session]:
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._others.enter_context(self._open_another())
        try:
            session.notice_new_files()
            yield session
        finally:
            self._idle.append(session)

    def close(self) -> None:
        self._others.close()
