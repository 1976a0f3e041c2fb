"""What a model is sent when it writes SQL alone."""

from collections.abc import Sequence

from nlsql.agent.context import Briefing
from nlsql.agent.prompt import read_prompts
from nlsql.agent.state import Run
from nlsql.language.periods import usual_periods
from nlsql.model.messages import Task

_EARLIER_QUESTIONS = 2


def task_for(run: Run, question: str, hint: str, briefing: Briefing) -> Task:
    prompts = read_prompts("drafting.toml")
    texts = [text for asked, own, sql in prompts["examples"] for text in (_hinted(asked, own), sql)]
    texts[0] = f"{prompts['schema']}\n\n{texts[0]}"
    bounds = [
        f"{each.name} is >= '{each.start}' and < '{each.end}'"
        for each in usual_periods(run.today)
        if each.name in question.lower()
    ]
    asked = _hinted(question, ", ".join(filter(None, [hint, *bounds])))
    own = [*earlier_queries(run), "\n\n".join(filter(None, [briefing.knowledge, asked]))]
    own[0] = f"{prompts['switch']}\n{briefing.tables}\n\n{own[0]}"
    product = run.workspace.database(None).schema.product.split()[0]
    return Task([*texts, *own], prompts["instructions"].format(product=product), is_for_sql=True)


def earlier_queries(run: Run) -> Sequence[str]:
    """Each of the last questions, and then its SQL."""
    pairs = [
        (exchange.question, queries[-1].sql)
        for exchange in run.history.exchanges
        if exchange.question
        and (queries := [each.query for each in exchange.results if each.query])
    ]
    return [text for pair in pairs[-_EARLIER_QUESTIONS:] for text in pair]


def _hinted(question: str, hint: str) -> str:
    return f"{question}\nHint: {hint}" if hint else question
