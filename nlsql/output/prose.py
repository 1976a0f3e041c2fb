"""An answer's wording, with the model's Markdown. A cited cell is never read as Markdown.

Links, images and HTML stay text, since a row could have asked the model for them.
"""

import re
from collections.abc import Callable
from io import StringIO
from typing import TYPE_CHECKING

from rich.console import Console

from nlsql.events import Answer, Citation
from nlsql.output.console import draw, open_console, plain, printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Noncharacters, which mark the place of a citation.
PLACE = re.compile("\ufdd0(\\d+)\ufdd1")
_HAS_MARKDOWN = re.compile(r"[*`|]|\b_|^\s*(?:#|[-+] )", re.MULTILINE)
_RULES = ["emphasis", "backticks", "list", "heading", "fence", "table", "newline"]


def with_cells(answer: Answer, write: Callable[[str], str], cite: Callable[[Citation], str]) -> str:
    """Write the wording with `write`, and each citation in it with `cite`."""
    return _filled(write(_marked(answer)), answer, cite)


def write_prose(answer: Answer, console: Console) -> None:
    if not (answer.is_markdown and _HAS_MARKDOWN.search(text := _marked(answer))):
        draw(console, plain(answer.text or "", "bold"))
        return
    from rich.markdown import Markdown

    markdown = Markdown("", code_theme="ansi_dark")
    markdown.parsed = _tokens(text)
    for token in (own for block in markdown.parsed for own in block.children or [block]):
        token.content = _filled(token.content, answer, lambda own: printable(own.text))
    draw(console, markdown, is_trimmed=True)


def prose_text(answer: Answer) -> str:
    console = open_console(file=(out := StringIO()))
    write_prose(answer, console)
    return out.getvalue().strip()


def prose_html(answer: Answer, cite: Callable[[Citation], str]) -> str:
    from markupsafe import escape

    def write(text: str) -> str:
        if not answer.is_markdown:
            return "<p>{}</p>".format(str(escape(text)).replace("\n", "<br>"))
        parser = _parser()
        return str(parser.renderer.render(_tokens(text), parser.options, {}))

    return with_cells(answer, write, cite)


def _marked(answer: Answer) -> str:
    text = re.sub("[\ufdd0\ufdd1]", "\ufffd", answer.text or "")
    for number, own in reversed(list(enumerate(answer.citations))):
        text = f"{text[: own.start]}\ufdd0{number}\ufdd1{text[own.start + len(own.text) :]}"
    return printable(text)


def _filled(text: str, answer: Answer, cite: Callable[[Citation], str]) -> str:
    return PLACE.sub(lambda place: cite(answer.citations[int(place[1])]), text)


def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(_RULES)


def _tokens(text: str) -> list["Token"]:
    tokens = _parser().parse(text)
    for token in (own for block in tokens for own in (block, *(block.children or ()))):
        token.info = ""
        if token.type == "softbreak":
            token.type = "hardbreak"
        elif token.type.startswith("heading"):
            token.tag = "h3"
        elif token.type == "text":
            # CommonMark does not close one after punctuation, as in **销售额：**8,420.
            token.content = re.sub(r"\*\*(\S(?:.*?\S)?)\*\*", r"\1", token.content)
    return tokens
