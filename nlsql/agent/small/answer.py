"""Wording a small model's rows in code. Its own sentences get directions and percentages wrong."""

from nlsql.agent.answer import rows_of
from nlsql.agent.small.comparison import periods_compared
from nlsql.agent.title import headed, titled_answer
from nlsql.core.results import Cell, Result
from nlsql.events import Answer
from nlsql.grounding import ground
from nlsql.grounding.facts import Facts
from nlsql.language.vocabulary import change_sentence, language_of

_WITHOUT_DIRECTION = "{earlier} → {later} ({change})"


def worded(title: str, result: Result, facts: Facts) -> Answer:
    """Use the title if it may be used, and otherwise give the value or the rows alone."""
    answer = titled_answer(title, result, facts)
    heading = answer.text if isinstance(answer, Answer) else None
    for sentence in _changes(result, facts):
        change = ground("\n".join(filter(None, [heading, sentence])), facts)
        if change.cells and not change.problems:
            return change.answer
    if not isinstance(answer, Answer):
        answer = headed("", result, facts)
    return answer if isinstance(answer, Answer) else rows_of(result)


def _changes(result: Result, facts: Facts) -> list[str]:
    """Return the ways to cite a change between two periods, the best first."""
    if not (periods := periods_compared(result)):
        return []
    sides = [Cell(result, 0, period.column) for period in periods]
    earlier, later = (cell.reference for cell in sides)
    citations = {
        "earlier": f"{{{earlier}}}",
        "later": f"{{{later}}}",
        "difference": f"{{abs({later} - {earlier})}}",
        "share": f"{{abs({later} / {earlier} - 1):percent}}",
        "change": f"{{{later} / {earlier} - 1:percent}}",
    }
    start, end = (cell.number for cell in sides)
    # A share of nothing or of a loss means nothing.
    if start is None or end is None or start <= 0:
        return []
    forms = [_WITHOUT_DIRECTION]
    # The text goes to the model with the next question, so it must not tell of hidden cells.
    if start != end and not any(cell.is_hidden for cell in sides):
        forms.insert(0, change_sentence(language_of(facts.question), has_risen=end > start))
    return [form.format(**citations) for form in forms]
