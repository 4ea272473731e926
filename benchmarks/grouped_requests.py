"""New York's 311 requests by complaint type, through Kafka: one deployment, beside one for each type."""

import csv
from datetime import datetime
from pathlib import Path

from sklearn.metrics import adjusted_rand_score

from .deployed import addresses
from .pipeline import pipeline_fed

_TYPE = "Complaint Type"
_ENV = {
    "D3CAS_LAT": "Latitude",
    "D3CAS_LON": "Longitude",
    "D3CAS_TIME": "Created Date",
    "D3CAS_DATE_ORDER": "month-first",
}
_SETTINGS = {"defaults": {}, "eps 800, min_weight 5": {"D3CAS_EPS": 800, "D3CAS_MIN_WEIGHT": 5}}


def run(data):
    """`data` holds geo/nyc_311.csv, which is sent oldest first."""
    with (Path(data) / "geo" / "nyc_311.csv").open(encoding="utf-8", newline="") as file:
        records = [_record(row) for row in csv.DictReader(file) if row["Latitude"]]
    records.sort(key=lambda record: datetime.strptime(record["Created Date"], "%m/%d/%Y %H:%M"))
    by_type = {
        kind: [one for one in records if one[_TYPE] == kind] for kind in {one[_TYPE] for one in records}
    }
    rows = {kind: {"type": kind, "requests": len(own)} for kind, own in by_type.items()}
    with addresses() as stack:
        for name, given in _SETTINGS.items():
            with pipeline_fed(stack, records, _ENV | given | {"D3CAS_GROUP_BY": _TYPE}) as api:
                grouped = {kind: _labels(api, own) for kind, own in by_type.items()}
            for kind, own in by_type.items():
                with pipeline_fed(stack, own, _ENV | given) as api:
                    alone = _labels(api, own)
                rows[kind][f"clusters, {name}"] = f"{_count(grouped[kind])} and {_count(alone)}"
                rows[kind][f"ARI, {name}"] = adjusted_rand_score(alone, grouped[kind])
    return sorted(rows.values(), key=lambda row: -row["requests"])


def _record(row):
    place = {name: float(row[name]) for name in ("Latitude", "Longitude")}
    return place | {name: row[name] for name in ("Created Date", _TYPE)}


def _labels(api, records):
    return api.post("/v1/predict", json=records).raise_for_status().json()["labels"]


def _count(labels):
    return len(set(labels) - {-1})
