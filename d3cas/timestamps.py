"""Times and durations as Python and NumPy users hold them, in seconds."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from .arrays import Floats
from .checks import MAX_MAGNITUDE
from .errors import InputError

_SECOND = np.timedelta64(1, "s")


def duration_seconds(value: Any) -> Any:
    """A timedelta as seconds; anything else as it is."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    return float(value / _SECOND) if isinstance(value, np.timedelta64) else value


def timestamp_seconds(timestamps: Any, count: int) -> Floats:
    """One time for each of `count` points, or one for all. A date without a zone is in UTC."""
    if type(timestamps) in (float, int) and abs(timestamps) < MAX_MAGNITUDE:
        return np.array([timestamps], dtype=np.float64)
    stamps = np.atleast_1d(np.asarray(timestamps))
    if stamps.shape not in ((count,), (1,)):
        raise InputError(f"timestamps has shape {stamps.shape}, but there are {count} points")
    try:
        if stamps.dtype.kind == "O":
            stamps = np.array([_object_seconds(stamp) for stamp in stamps])
        if stamps.dtype.kind == "M":
            stamps = stamps - np.datetime64(0, "s")
        seconds = np.asarray(stamps / _SECOND if stamps.dtype.kind == "m" else stamps, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"timestamps must be seconds, datetimes or timedeltas: {error}") from error
    if not (usable := np.abs(seconds) < MAX_MAGNITUDE).all():
        raise InputError(f"the timestamp of row {np.argmin(usable)} is missing, infinite or far too large")
    return seconds


def _object_seconds(stamp: Any) -> Any:
    if isinstance(stamp, datetime):
        return (stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)).timestamp()
    return duration_seconds(stamp)
