"""The settings that a replay takes from its recording, since the replies assume them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nlsql.config import Settings
from nlsql.core.zones import NAME, known_zone
from nlsql.model.messages import Json
from nlsql.model.replay import read_recording


def as_recorded(settings: Settings, recording: Path) -> Settings:
    """Fill in the date and the time zone, unless the user has chosen them."""
    heading, attempts = read_recording(recording)
    zone = settings.timezone or _zone_told(attempt.request for attempt in attempts)
    return settings.model_copy(update={"today": settings.today or heading.today, "timezone": zone})


def _zone_told(requests: Iterable[Json]) -> str | None:
    """Return the zone that a system prompt names. It names one only where that matters."""
    for request in requests:
        match request.get("messages") or request.get("input"):
            case [{"role": "system", "content": str(prompt)}, *_]:
                if told := re.search(f"in the time zone ({NAME.pattern})", prompt):
                    with suppress(ValueError):
                        return known_zone(told[1])
    return None
