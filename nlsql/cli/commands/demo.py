from pathlib import Path

from nlsql.cli import options

RECORDING = Path(__file__).with_name("demo.jsonl")
QUESTION = "How much did last month's sales grow over the month before?"
_NOTE = (
    "This is a replay, and no model is called. Claude, an AI model, wrote the replies to nlsql's "
    "requests on {today}, which is taken for today. The query and the arithmetic run now."
)


def demo(format: options.Format = None, quiet: options.Quiet = False) -> None:
    """Replay a sample run on the demo shop. It needs no model, key or network."""
    from nlsql.cli.reporter import Reporter
    from nlsql.config import Settings, load_settings
    from nlsql.output.console import plain

    report = Reporter(format, quiet=quiet)
    with report.failures(QUESTION):
        settings = Settings(db=["demo"], replay=RECORDING, log=load_settings().keeps_log)
        with report.open_session(settings) as session:
            report.notify(_NOTE.format(today=session.today))
            if not quiet:
                report.stderr.print(plain(f"> {QUESTION}", "cyan"))
            report.finish(report.follow(session.ask(QUESTION)), session)
