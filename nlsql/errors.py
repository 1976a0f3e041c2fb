"""Failures that nlsql expects. Each message names the cause and is fit to show as it is."""


class NlsqlError(Exception):
    """Any expected failure. Other exceptions are bugs, and keep their traceback."""


class UsageError(NlsqlError):
    """The command line or the configuration is wrong."""


class ModelError(NlsqlError):
    """The model could not be reached, or gave no usable reply."""


class BudgetError(NlsqlError):
    """The run has used up its time, its tokens or its money."""


class DatabaseError(NlsqlError):
    """The database could not be reached or read, so another query would not help."""


class NoChartError(NlsqlError):
    """The rows cannot be drawn as the picture that was asked for."""


class ActionError(NlsqlError):
    """One action failed in a way that a different action could avoid."""

    withheld: str | None = None
    """What stands for the message, if that may quote a hidden value in any form."""


class ArgumentError(ActionError):
    """A call names no tool that is offered, or its arguments do not fit the tool."""


class QueryError(ActionError):
    """The database rejected a query."""


class RefusedError(ActionError):
    """A query was refused because it might do more than read."""


class AmbiguityError(ActionError):
    """A query depends on a column that can be read in two ways, which only the user can settle."""


class DeclinedError(ActionError):
    """The user was asked, and did not want the query to run."""


class LimitError(ActionError):
    """A query ran into the limit on time or memory."""


class UnknownNameError(QueryError):
    """A query names a table or a column that does not exist."""

    def __init__(self, message: str, kind: str, name: str) -> None:
        # All three go in `args`, which is what crosses from the worker process.
        super().__init__(message, kind, name)
        self.kind = kind
        self.name = name

    def __str__(self) -> str:
        return str(self.args[0])


def timed_out(seconds: float) -> LimitError:
    return LimitError(f"The query was stopped at the limit of {seconds:g} s (--timeout).")
