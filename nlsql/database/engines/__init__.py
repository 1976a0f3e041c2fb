"""Opens the engine for a source. Each engine has a module here, and a row in `registry.ENGINES`."""

from difflib import get_close_matches
from pkgutil import resolve_name

from nlsql.database.engines.engine import WAREHOUSE_PROBE_SECONDS, Engine, not_read_only
from nlsql.database.registry import COMBINED, DATA_FILES, ENGINES, GENERIC, EngineSpec
from nlsql.database.sources.locations import engine_for_file
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import UsageError
from nlsql.events import OnProgress


def open_engine(source: Source, limits: Limits, on_progress: OnProgress = lambda _: None) -> Engine:
    if source.is_loaded:
        return _open(DATA_FILES if source.data_files else COMBINED, source, limits, on_progress)
    if source.file:
        return _open(ENGINES[engine_for_file(source.file)], source, limits, on_progress)
    # It imports SQLAlchemy, which a question on a file should not wait for.
    from nlsql.database.engines.server import server_url

    scheme = server_url(source).get_backend_name().lower()
    spec = _server_spec(scheme, source)
    try:
        return _open(spec, source, limits, on_progress)
    except ImportError:
        if spec.driver is None:
            raise
        raise UsageError(
            f"The {scheme} driver is missing. Install nlsql's {spec.extra} extra, "
            f"or run: pip install {spec.driver}"
        ) from None


def _open(spec: EngineSpec, source: Source, limits: Limits, on_progress: OnProgress) -> Engine:
    engine_class: type[Engine] = resolve_name(spec.class_path)
    engine = engine_class.from_source(source, limits, on_progress)
    engine.timezone = source.timezone
    if source.probes is not None:
        engine.probe_seconds = (engine.probe_seconds or WAREHOUSE_PROBE_SECONDS) * source.probes
    return engine


def _server_spec(scheme: str, source: Source) -> EngineSpec:
    if spec := ENGINES.get(scheme):
        if spec.is_file:
            raise UsageError(f"The URL of {source.name} must look like {scheme}:///path/to/file.")
        if not spec.needs_read_only_account:
            return spec
    if source.read_only_account:
        return spec or GENERIC
    if not spec and (near := get_close_matches(scheme, ENGINES, 1, cutoff=0.85)):
        raise UsageError(f"There is no engine {scheme}. Did you mean {near[0]}?")
    raise not_read_only(scheme)
