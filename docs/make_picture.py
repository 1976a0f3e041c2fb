"""Draws the README's picture from a real run of the local model: python docs/make_picture.py"""

import io
import re
from datetime import date
from pathlib import Path

from rich.console import Console

from nlsql.config import Settings
from nlsql.render.text_format import write_text
from nlsql.render.trace import Trace
from nlsql.session import Session

QUESTION = "List each channel with its number of orders, most first."

if __name__ == "__main__":
    console = Console(
        file=io.StringIO(), record=True, width=96, force_terminal=True, force_interactive=False
    )
    console.print(f'$ nlsql --db demo --model local "{QUESTION}"', style="bold", highlight=False)
    with Session(Settings(db=["demo"], model="local", today=date(2026, 12, 31))) as session:
        write_text(Trace(console).follow(session.ask(QUESTION)), console)
    # Without the web font, the picture fetches nothing.
    picture = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title="nlsql"), flags=re.DOTALL)
    Path(__file__).with_name("run.svg").write_text(picture, encoding="utf-8")
