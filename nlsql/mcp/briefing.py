"""What an agent is told of the databases and the knowledge: instructions and resources."""

from dataclasses import replace

from nlsql.agent import excerpts
from nlsql.catalog.describe import Overview, within
from nlsql.database.database import Database
from nlsql.database.sources.locations import engine_for_file
from nlsql.database.sources.passwords import hide_passwords
from nlsql.errors import DatabaseError, NlsqlError, UsageError
from nlsql.history import History
from nlsql.mcp import wording
from nlsql.privacy.gate import redact
from nlsql.tools.workspace import Workspace

_INSTRUCTED_CHARACTERS = 2000
_KNOWLEDGE_CHARACTERS = 20_000


def instructions(workspace: Workspace) -> str:
    """They reach no database, so that one which is down or slow does not hold up the start."""
    databases = workspace.databases
    lines = [
        *map(_introduction, databases.values()),
        wording("several", combined=workspace.combined) * (len(databases) > 1),
        _today(workspace),
        wording("private") * workspace.is_private,
        rules := _rules(workspace, _INSTRUCTED_CHARACTERS),
        wording("how"),
        wording("more") * (rules != _rules(workspace, _KNOWLEDGE_CHARACTERS)),
        *_entries("", workspace, _INSTRUCTED_CHARACTERS),
    ]
    return "\n".join(filter(None, lines))


def overview(workspace: Workspace) -> str:
    """Describe the tables and the knowledge, as the loop's first prompt does."""
    from nlsql.agent.context import MAX_SCHEMA_CHARACTERS, brief

    catalogs, failures = dict(workspace.catalogs), []
    for name, database in workspace.databases.items():
        try:
            database.connect()
        except (DatabaseError, UsageError) as error:
            del catalogs[name]
            if not catalogs:
                raise
            cause = cause_of(error, is_private=workspace.is_private)
            failures.append(wording("unreachable", name=name, cause=cause))
    workspace = replace(workspace, catalogs=catalogs)
    text = brief("", History(), workspace, MAX_SCHEMA_CHARACTERS).text(
        "", workspace, has_titles=False
    )
    return "\n\n".join([_today(workspace), text, *failures])


def knowledge(workspace: Workspace) -> str:
    documents = dict.fromkeys(own.document for own in workspace.knowledge.passages)
    names = ", ".join(within(documents, _INSTRUCTED_CHARACTERS))
    parts = [
        _rules(workspace, _KNOWLEDGE_CHARACTERS),
        *_entries("", workspace, _KNOWLEDGE_CHARACTERS // 2),
        names and wording("documents", names=names),
    ]
    return "\n\n".join(filter(None, parts)) or wording("no_knowledge")


def knowledge_for(words: str, workspace: Workspace) -> str:
    """Some hosts show no instructions, and a long glossary does not fit in them."""
    parts = [
        _rules(workspace, _INSTRUCTED_CHARACTERS),
        *_entries(words, workspace, _INSTRUCTED_CHARACTERS),
    ]
    return "\n".join(filter(None, parts))


def cause_of(error: NlsqlError, *, is_private: bool) -> str:
    """The loop shows such an error to the user alone, so it may quote a line of a data file."""
    return wording("cause_withheld") if is_private else redact(hide_passwords(str(error)))


def _today(workspace: Workspace) -> str:
    return wording("today", today=workspace.today, zone=workspace.timezone)


def _rules(workspace: Workspace, characters: int) -> str:
    unseen = dict.fromkeys(workspace.catalogs, Overview("", (), is_whole=False))
    return excerpts.rules(workspace, unseen, characters).text


def _entries(words: str, workspace: Workspace, characters: int) -> list[str]:
    return [
        excerpts.definitions(words, workspace, characters, has_tools=True).text,
        excerpts.metrics(words, workspace, characters // 2).text,
        excerpts.trusted_queries(words, workspace, characters // 2).text,
    ]


def _introduction(database: Database) -> str:
    source = database.source
    dialect = "duckdb" if source.is_loaded else source.location.partition(":")[0].partition("+")[0]
    try:
        dialect = engine_for_file(source.file) if source.file else dialect
    except NlsqlError as error:
        cause = cause_of(error, is_private=source.is_private)
        return wording("unreachable", name=database.name, cause=cause)
    return wording("database", name=database.name, dialect=dialect)
