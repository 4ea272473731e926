"""The one streaming reader of tables. docs/reference/formats.md describes what it reads."""

from .features import choose_features
from .opening import open_table
from .points import PointReader, Points
from .table import Rows, Spelling, Table

__all__ = ["PointReader", "Points", "Rows", "Spelling", "Table", "choose_features", "open_table"]
