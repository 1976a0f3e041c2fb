"""A file of cases, and the databases that they name."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from nlsql.config import Names, Settings, Text
from nlsql.core.files import read_text
from nlsql.errors import UsageError

_MAX_MB = 50
_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".duckdb", ".csv", ".xlsx", ".parquet", "")


class Case(BaseModel, coerce_numbers_to_str=True):
    id: str = ""
    question: Text
    sql: Text
    database: str | None = None
    evidence: str | None = None
    also_accepted: Names | None = None

    @property
    def asked(self) -> str:
        return "\n".join(filter(None, [self.question, self.evidence]))

    @property
    def answers(self) -> list[str]:
        return [self.sql, *(self.also_accepted or ())]


def read_cases(path: Path) -> list[Case]:
    lines = read_text(path, _MAX_MB).split("\n")
    cases: dict[str, Case] = {}
    for number, line in ((number, line) for number, line in enumerate(lines, 1) if line.strip()):
        try:
            case = Case.model_validate_json(line)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])
            raise UsageError(f"Line {number} of {path} is not a case. {cause}.") from None
        case.id = case.id or str(len(cases) + 1)
        if cases.setdefault(case.id, case) is not case:
            raise UsageError(f"Line {number} of {path} repeats the id {case.id}.")
    if not cases:
        raise UsageError(f"{path} has no cases.")
    return list(cases.values())


def database_of(case: Case, databases: str | None, settings: Settings) -> list[str]:
    """The `--db` for a case. `databases` is a folder, or a URL with {database} in it."""
    name = case.database
    if name is None or (databases is None and name not in settings.databases):
        if name and not settings.db:
            raise UsageError(f"Case {case.id} is on {name}. Give --databases, or --db.")
        return settings.db
    if databases is None or "{database}" in databases:
        return [databases.replace("{database}", name) if databases else name]
    folder = Path(databases)
    paths = [
        parent / f"{name}{suffix}" for parent in (folder, folder / name) for suffix in _SUFFIXES
    ]
    if not (found := next((path for path in paths if path.is_file()), None)):
        raise UsageError(f"{folder} has no database {name}, which case {case.id} is on.")
    return [str(found)]
