"""The outline of a geo cluster, as GeoJSON (RFC 7946): the union of a disc around each micro-cluster."""

import math
from typing import Any

import numpy as np
import shapely

from .arrays import Floats
from .metrics import EARTH_RADIUS
from .results import Cluster

_BEARINGS = np.linspace(0, 2 * math.pi, 12, endpoint=False)
_WORLD = shapely.box(-180, -90, 180, 90)
_LEAST_METRES = 1.0  # so that points at one place still have an area
_RIM = math.sqrt(2)  # of an evenly filled disc, in root-mean-square radii


def outline(cluster: Cluster, centers: Floats, radii: Floats | None) -> dict[str, Any] | None:
    """A polygon or several, cut at longitude 180. With no `radii`, the centres are only a sample."""
    if len(centers) == 0:
        return None
    margin = cluster.eps / 2  # the discs of neighbours then touch
    if radii is None or not cluster.eps:
        margin = max(margin, _RIM * cluster.radius / math.sqrt(len(centers)))
    metres = _RIM * (np.zeros(len(centers)) if radii is None else radii) + max(margin, _LEAST_METRES)
    shape = shapely.union_all(_discs(centers, metres / EARTH_RADIUS))
    shape = shape.simplify(math.degrees(metres.min() / EARTH_RADIUS) / 10)
    parts = shapely.get_parts(shape.intersection(_WORLD))
    polygons = [part for part in parts if part.area > 0]  # a cut can leave a line
    whole = polygons[0] if len(polygons) == 1 else shapely.MultiPolygon(polygons)
    return dict(shapely.orient_polygons(whole).__geo_interface__)


def _discs(centers: Floats, angles: Floats) -> list[shapely.Geometry]:
    """Circles on the sphere, in longitude and latitude. One that passes 180 comes again on the other side."""
    latitude, reach = centers[:, 0], np.degrees(angles)
    polar = np.abs(latitude) + reach >= 90  # such a circle has no ring on the map, so it becomes a cap
    caps = shapely.box([-180], (latitude - reach)[polar], [180], (latitude + reach)[polar])
    rings = _rings(centers[~polar], angles[~polar])
    east, west = (rings[..., 0] > 180).any(axis=1), (rings[..., 0] < -180).any(axis=1)
    turn = np.array([360, 0])
    return [
        *caps,
        *np.asarray(shapely.polygons(np.concatenate([rings, rings[east] - turn, rings[west] + turn]))),
    ]


def _rings(centers: Floats, angles: Floats) -> Floats:
    latitude, angle = np.radians(centers[:, :1]), angles[:, None]
    sines = np.sin(latitude) * np.cos(angle) + np.cos(latitude) * np.sin(angle) * np.cos(_BEARINGS)
    # Written so that nothing cancels near a pole.
    along = np.cos(latitude) * np.cos(angle) - np.sin(latitude) * np.sin(angle) * np.cos(_BEARINGS)
    across = np.sin(angle) * np.sin(_BEARINGS)
    longitudes = centers[:, 1:] + np.degrees(np.arctan2(across, along))
    return np.stack([longitudes, np.degrees(np.arctan2(sines, np.hypot(along, across)))], axis=-1)
