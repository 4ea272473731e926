"""Latitude and longitude as points in space.

NumPy's sine and cosine of float64 take longer than all the rest of summarising. These series are as precise,
and the compiler turns them into vector code.
"""

import math

import numpy as np

from .arrays import Floats
from .compiled import kernel, step

_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(11)))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in reversed(range(11)))
_AT_ONCE = 512


@kernel
def on_sphere(degrees: Floats, radius: float) -> Floats:
    """(n, 3) positions for 2n values, which are each point's latitude and then its longitude."""
    positions, sines, cosines = np.empty((len(degrees) // 2, 3)), np.empty(_AT_ONCE), np.empty(_AT_ONCE)
    for start in range(0, len(degrees), _AT_ONCE):
        angles, part = degrees[start : start + _AT_ONCE], positions[start // 2 :]
        for place in range(len(angles)):
            sines[place], cosines[place] = _sine_and_cosine(angles[place])
        for row in range(len(angles) // 2):
            ring = radius * cosines[2 * row]
            part[row, 0], part[row, 1] = ring * cosines[2 * row + 1], ring * sines[2 * row + 1]
            part[row, 2] = radius * sines[2 * row]
    return positions


@step
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    half_turns = np.rint(degrees * (1 / 180))
    angle = (degrees - 180 * half_turns) * (math.pi / 180)  # within a quarter turn of zero
    sign, square = 1.0 if np.rint(half_turns / 2) * 2 == half_turns else -1.0, angle * angle
    sine = cosine = 0.0
    for term in range(len(_SINE)):
        sine, cosine = sine * square + _SINE[term], cosine * square + _COSINE[term]
    return sign * angle * sine, sign * cosine
