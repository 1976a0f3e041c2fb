"""Draws the README's pictures: PYTHONPATH=tests python docs/make_picture.py

The run is the demo's recording. The report is of the demo shop, with scripted replies.
"""

import io
import re
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from support.scripted import ScriptedModel, query

from nlsql.cli.commands.setup import QUESTION, RECORDING
from nlsql.config import Settings
from nlsql.output.html import write_html
from nlsql.output.presentation import Presentation
from nlsql.output.text import write_text
from nlsql.output.trace import Trace
from nlsql.session import Session

SQL = "SELECT channel, count(*) AS orders FROM orders GROUP BY 1 ORDER BY 2 DESC"
WORDING = (
    "The web leads with {r1[1].orders} orders, or {r1[1].orders / sum(r1.orders):percent} of all."
)


def draw_report():
    with ScriptedModel() as model:
        model.script(query(SQL, WORDING))
        settings = Settings(db=["demo"], model="scripted", base_url=model.url, log=False)
        with Session(settings) as session:
            *_, finished = session.ask("Where do our orders come from?")
            write_html(finished, html := io.StringIO(), Presentation(databases=session.databases))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 800, "height": 200})
        page.set_content(html.getvalue())
        page.locator(".answer a").first.click()
        page.screenshot(path=Path(__file__).with_name("report.png"), full_page=True)


def draw_run():
    console = Console(
        file=io.StringIO(), record=True, width=96, force_terminal=True, force_interactive=False
    )
    console.print(f"$ nlsql demo\n> {QUESTION}", style="bold", highlight=False)
    with Session(Settings(db=["demo"], replay=RECORDING, log=False)) as session:
        write_text(Trace(console).follow(session.ask(QUESTION)), console)
    # Without the web font, the picture fetches nothing.
    picture = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title="nlsql"), flags=re.DOTALL)
    Path(__file__).with_name("run.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    draw_run()
    draw_report()
