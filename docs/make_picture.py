"""Draws the README's picture from the demo's recording: python docs/make_picture.py"""

import io
import re
from pathlib import Path

from rich.console import Console

from nlsql.cli.commands.setup import QUESTION, RECORDING
from nlsql.config import Settings
from nlsql.output.text import write_text
from nlsql.output.trace import Trace
from nlsql.session import Session

if __name__ == "__main__":
    console = Console(
        file=io.StringIO(), record=True, width=96, force_terminal=True, force_interactive=False
    )
    console.print(f"$ nlsql demo\n> {QUESTION}", style="bold", highlight=False)
    with Session(Settings(db=["demo"], replay=RECORDING, log=False)) as session:
        write_text(Trace(console).follow(session.ask(QUESTION)), console)
    # Without the web font, the picture fetches nothing.
    picture = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title="nlsql"), flags=re.DOTALL)
    Path(__file__).with_name("run.svg").write_text(picture, encoding="utf-8")
