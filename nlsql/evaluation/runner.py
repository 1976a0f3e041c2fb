"""Running an evaluation's cases, one database at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import JsonValue

from nlsql.agent.question import prompt_version
from nlsql.config import Settings
from nlsql.core.cache import digest
from nlsql.errors import ModelError
from nlsql.evaluation.cases import Case, database_of
from nlsql.evaluation.results_file import resume, write_evaluation
from nlsql.evaluation.scores import Trial, run_trial
from nlsql.evaluation.summary import summarise
from nlsql.model.address import main_model_name
from nlsql.session import Session

_OPTIONS = {"protocol", "plan", "check", "votes", "max_steps", "private", "knowledge"}
_MAX_UNANSWERED_IN_A_ROW = 3


def evaluate(
    cases: Sequence[Case],
    limit: int | None,
    repeats: int,
    databases: str | None,
    settings: Settings,
    output: Path | None,
    open_session: Callable[[Settings], Session],
    on_trial: Callable[[Trial, str], None],
) -> list[Trial]:
    """Run the trials that `output` lacks, saving after each. `on_trial` also gets a count: 3/20."""
    evaluation = resume(output, _setup_of(cases, settings))
    db_by_case = {case.id: database_of(case, databases, settings) for case in cases[:limit]}
    done = {(trial.case, trial.repeat) for trial in evaluation.attempts}
    # By database, so that each is opened once, and a provider can cache its schema.
    wanted = sorted(
        ((case, repeat) for case in cases[:limit] for repeat in range(1, repeats + 1)),
        key=lambda job: db_by_case[job[0].id],
    )
    if pending := [(case, repeat) for case, repeat in wanted if (case.id, repeat) not in done]:
        if output:
            write_evaluation(output, evaluation)
        first = settings.model_copy(update={"db": db_by_case[pending[0][0].id]})
        with open_session(first) as session:
            trials = _run_trials(pending, db_by_case, session)
            for number, trial in enumerate(trials, len(wanted) - len(pending) + 1):
                evaluation.attempts.append(trial)
                if output:
                    evaluation.summary = summarise(evaluation.attempts)
                    write_evaluation(output, evaluation)
                on_trial(trial, f"{number}/{len(wanted)}")
    return [
        trial
        for trial in evaluation.attempts
        if trial.case in db_by_case and trial.repeat <= repeats
    ]


def _setup_of(cases: Sequence[Case], settings: Settings) -> dict[str, JsonValue]:
    return {
        "cases": digest(*(case.model_dump() for case in cases)),
        "model": main_model_name(settings),
        "prompts": prompt_version(),
        "options": settings.model_dump(mode="json", include=_OPTIONS),
    }


def _run_trials(
    pending: Sequence[tuple[Case, int]], databases: Mapping[str, list[str]], session: Session
) -> Iterator[Trial]:
    """Raises ModelError if the model is down, so that this is not kept as wrong answers."""
    unanswered: list[Trial] = []
    for case, repeat in pending:
        if session.settings.db != databases[case.id]:
            session.switch(databases[case.id])
        session.open_models()
        trial = run_trial(case, repeat, session)
        if trial.error and not trial.usage.model_calls:
            unanswered.append(trial)
            if len(unanswered) == min(_MAX_UNANSWERED_IN_A_ROW, len(pending)):
                raise ModelError(trial.error)
        else:
            yield from (*unanswered, trial)
            unanswered.clear()
    yield from unanswered
