"""The REPL: questions, SQL and backslash commands, in one conversation."""

from nlsql.cli.repl.commands import is_command, run_command
from nlsql.cli.repl.is_sql import is_sql
from nlsql.cli.repl.lines import statements_in
from nlsql.cli.repl.prompt import open_prompt
from nlsql.cli.repl.state import State
from nlsql.cli.signals import on_termination
from nlsql.errors import NlsqlError
from nlsql.events import Answer, Status
from nlsql.session import not_started


def run_repl(state: State) -> None:
    state.session.connect()
    # Here Ctrl-C only cancels, so a `kill` needs its own way out.
    on_termination(lambda: SystemExit(130))
    prompt = open_prompt(state)
    state.session.warm_up()
    state.reporter.stderr.print(r"Ask a question, or type SQL. \? lists commands, and \q quits.")
    while True:
        try:
            line = prompt.prompt().strip()
        except KeyboardInterrupt:
            state.is_awaiting_reply, state.typed_sql = False, None
            continue
        except EOFError:
            return
        try:
            _run_line(line, state)
        except EOFError:
            return
        except KeyboardInterrupt:
            state.reporter.conclude(Answer(Status.CANCELLED))
        except NlsqlError as error:
            state.reporter.conclude(not_started(None, error).answer)
        except Exception:
            # A bug in nlsql keeps its traceback, but does not cost the conversation.
            state.reporter.stderr.print_exception()


def _run_line(line: str, state: State) -> None:
    before, state.typed_sql = state.history, None
    # What is shown as text may still be exported, but is not worth a wait.
    state.session.keep_rows("all" if state.reporter.destination.streams else "quick")
    if is_command(line):
        run_command(line, state)
    elif line:
        state.session.notice_new_files()
        if state.is_awaiting_reply or not is_sql(line, state.schemas, state.history.results):
            state.show(state.reporter.follow(state.session.ask(line, state.history)))
        else:
            for sql in statements_in(line, state.schemas[0].dialect):
                state.typed_sql = sql
                state.run_sql(sql)
    if state.history is not before:
        state.reporter.remember(state.history, state.session)
