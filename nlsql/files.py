"""Writing a file whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(target: Path, *, is_private: bool = False) -> Iterator[Path]:
    """Yields an empty file to fill. It takes the target's place if the block ends well."""
    target = target.resolve()
    draft = target.with_name(f".nlsql-{uuid.uuid4().hex[:8]}.part")
    os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600 if is_private else 0o666))
    try:
        if target.exists() and not is_private:
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
