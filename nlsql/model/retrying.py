"""Whether to try a failed call again, and after how long."""

import random
from collections.abc import Sequence

from nlsql.model.faults import FaultError

MAX_RETRIES = 3
_FIRST_WAIT_SECONDS = 0.5
_MAX_WAIT_SECONDS = 120


def wait_after(faults: Sequence[FaultError], seconds_left: float) -> float | None:
    """The seconds to wait after the last of a call's faults, or None to give up."""
    fault = faults[-1]
    # Each timeout has already cost the whole limit.
    timeouts = sum(each.kind == "timeout" for each in faults)
    if fault.kind not in ("passing", "timeout") or len(faults) > MAX_RETRIES or timeouts > 1:
        return None
    if fault.retry_after is None:
        wait = _FIRST_WAIT_SECONDS * 2.0 ** (len(faults) - 1)
    elif (wait := fault.retry_after) > min(_MAX_WAIT_SECONDS, seconds_left):
        raise FaultError("lasting", f"{fault} It asks for a wait of {wait:,.0f} s.")
    # Clients that failed together should not come back together.
    return wait * random.uniform(1, 1.25)
