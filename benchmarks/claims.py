"""How often a false answer is shown, and a true one is sent back.

    PYTHONPATH=tests python benchmarks/claims.py CASES.jsonl... [--verbose]

Each case has a database, a question, the model's replies and whether its last wording is true.
"""

import json
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from datetime import date
from pathlib import Path

from support.data import make_sqlite
from support.scripted import ScriptedModel, call, say

from nlsql import grounding
from nlsql.config import Settings
from nlsql.events import Rejected, Status
from nlsql.grounding import ground
from nlsql.session import Session

TRIES = 20


def replies_of(case):
    for reply in case["replies"]:
        if isinstance(reply, str):
            yield say(reply)
        else:
            yield from (call(tool, **arguments) for tool, arguments in reply["calls"])


def play(case, model, folder):
    """Return the run's events, and the draft and facts that were first checked."""
    checked = []

    def recording(draft, facts, **options):
        checked.append((draft, facts))
        return ground(draft, facts, **options)

    grounding.ground = recording
    path = case.get("source") or make_sqlite(Path(tempfile.mkdtemp(dir=folder), "db"), case["db"])
    model.script(*replies_of(case))
    settings = {"model": "scripted", "base_url": model.url, "protocol": "tools", "log": False}
    with Session(
        Settings(db=[str(path)], today=date(2027, 1, 2), remember=False, **settings)
    ) as session:
        return list(session.ask(case["question"])), checked[0]


def random_figures(draft, facts, generator):
    """Put random digits in place of each typed figure. Yield their number, and if they passed."""
    for mention in ground(draft, facts).mentions:
        digits = re.search(r"\d[\d.,]*\d|\d", mention.text)
        if mention.kind != "figure" or not digits:
            continue
        text = ground(draft, facts).text
        start = text.index(digits[0], mention.start)
        for _ in range(TRIES):
            other = re.sub(r"\d", lambda _: generator.choice("0123456789"), digits[0])
            if other != digits[0] and (other[0] == "0") == (digits[0][0] == "0"):
                changed = text[:start] + other + text[start + len(other) :]
                size = len(re.sub(r"\D", "", other).lstrip("0"))
                yield max(1, min(size, 4)), not ground(changed, facts).problems


def measure(path, model, folder, *, is_verbose):
    wrong, cases, passed, tried, seconds = Counter(), Counter(), Counter(), Counter(), []
    generator = random.Random(0)
    for case in map(json.loads, Path(path).read_text(encoding="utf-8").splitlines()):
        events, (draft, facts) = play(case, model, folder)
        doubts = [event.detail for event in events if isinstance(event, Rejected)]
        is_shown = events[-1].answer.status is Status.ANSWERED and not doubts
        cases[case["truth"]] += 1
        wrong[case["truth"]] += is_shown != case["truth"]
        if is_verbose and is_shown != case["truth"]:
            sql = [result.query.sql for result in facts.results if result.query]
            why = doubts or case.get("must_not_show")
            yield f"\n{case['id']} {case['kind']}: {draft}\n  {sql}\n  {why}"
        started = time.perf_counter()
        ground(draft, facts)
        seconds.append(1000 * (time.perf_counter() - started))
        if case["truth"] and is_shown and not is_verbose:
            for size, has_passed in random_figures(draft, facts, generator):
                tried[size] += 1
                passed[size] += has_passed
    yield f"\n{Path(path).name}"
    yield f"  false answers shown: {wrong[False]} of {cases[False]}"
    yield f"  true answers sent back: {wrong[True]} of {cases[True]}"
    yield f"  ms an answer: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}"
    for size in sorted(tried):
        digits = "4 or more" if size == 4 else size
        yield f"  random figures of {digits} digits passed: {passed[size]} of {tried[size]}"


if __name__ == "__main__":
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
        for path in (argument for argument in sys.argv[1:] if argument != "--verbose"):
            for line in measure(path, model, folder, is_verbose="--verbose" in sys.argv):
                sys.stdout.write(f"{line}\n")
