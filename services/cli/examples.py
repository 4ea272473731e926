"""Made-up files for the guides. Each has the columns of a public data set, and something planted to find."""

import csv
import json
import random
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import TextIO

Row = dict[str, object]

_START = datetime(2025, 3, 1, tzinfo=UTC)

HOTSPOTS = {  # latitude and longitude, for each type of complaint
    "Noise": [(40.722, -73.987), (40.714, -73.951), (40.865, -73.920)],
    "Illegal Parking": [(40.693, -73.988), (40.759, -73.830)],
    "Dead Animal": [(40.660, -73.840)],
}

STORIES = (
    "rover mars crater landing probe orbit soil nasa",
    "bank rates inflation lending bonds mortgage treasury cut",
    "league final striker penalty coach goal stadium cup",
    "election ballot senate candidate polls debate voters campaign",
    "vaccine trial virus doses hospital patients clinic fever",
)
BREAKING_STORY = "volcano eruption ash lava island evacuation flights magma"
COPIED_TITLE = "win a free phone today just answer three easy questions"
_FILLER = "new says after report week plan first big could live update latest amid over more top"


def _requests(draw: random.Random) -> Iterator[Row]:
    """Ten days of service requests. Four in ten are at a hotspot, and the others anywhere in the city."""
    for number in range(3000):
        kind = draw.choices(list(HOTSPOTS), weights=[len(places) for places in HOTSPOTS.values()])[0]
        if draw.random() < 0.4:
            latitude, longitude = (draw.gauss(degrees, 0.0015) for degrees in draw.choice(HOTSPOTS[kind]))
        else:
            latitude, longitude = draw.uniform(40.58, 40.90), draw.uniform(-74.04, -73.74)
        yield {
            "Unique Key": number + 1,
            "Created Date": _time(288 * number),
            "Complaint Type": kind,
            "Latitude": round(latitude, 6),
            "Longitude": round(longitude, 6),
        }


def _connections(draw: random.Random) -> Iterator[Row]:
    """Web, mail and name look-ups, with one huge upload and then a flood of half-open connections."""
    usual_bytes = {"http": (250, 2000), "smtp": (1200, 330), "domain_u": (45, 110)}
    for number in range(1, 12_001):
        service = draw.choices(list(usual_bytes), weights=[7, 2, 1])[0]
        sent, received = (round(usual * draw.lognormvariate(0, 0.25)) for usual in usual_bytes[service])
        count, errors, label = draw.randint(1, 12), 0.0, "normal"
        if number == 8000:
            sent, label = 5_000_000, "upload"
        elif 10_000 <= number < 11_000:
            sent, received, count, errors, label = 0, 0, draw.randint(200, 300), 1.0, "flood"
        yield {
            "id": number,
            "service": service,
            "src_bytes": sent,
            "dst_bytes": received,
            "count": count,
            "serror_rate": errors,
            "label": label,
        }


def _news(draw: random.Random) -> Iterator[Row]:
    """An hour of titles: steady stories, an advert that is copied, and one story that breaks at 00:40."""
    for minute in range(60):
        titles = [_title(draw, draw.choice(STORIES)) for _ in range(30)] + [COPIED_TITLE]
        if 40 <= minute < 45:
            titles += [_title(draw, BREAKING_STORY) for _ in range(60)]
        draw.shuffle(titles)
        for place, title in enumerate(titles):
            yield {"time": _time(60 * minute + 60 * place // len(titles)), "textCleaned": title}


def _title(draw: random.Random, story: str) -> str:
    words = draw.sample(story.split(), 4) + draw.sample(_FILLER.split(), 3)
    draw.shuffle(words)
    return " ".join(words)


def _time(seconds: int) -> str:
    return f"{_START + timedelta(seconds=seconds):%FT%TZ}"


def _write_csv(rows: Iterable[Row], file: TextIO) -> None:
    rows = list(rows)
    writer = csv.DictWriter(file, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


def _write_json_lines(rows: Iterable[Row], file: TextIO) -> None:
    file.writelines(json.dumps(row) + "\n" for row in rows)


def write_example(name: str, seed: int, file: TextIO) -> None:
    rows, write = {
        "requests": (_requests, _write_csv),
        "connections": (_connections, _write_csv),
        "news": (_news, _write_json_lines),
    }[name]
    write(rows(random.Random(seed)), file)
