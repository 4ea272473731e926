import csv
import gzip
import json
import re

import pytest
from shapely import Point
from shapely.geometry import shape

from d3cas_services.cli.examples import BREAKING_STORY, COPIED_TITLE, HOTSPOTS, STORIES
from tests.guides.reader import following

PLANTED = sorted((kind, *place) for kind, places in HOTSPOTS.items() for place in places)


def json_lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_hotspots_are_found_for_each_type_and_outlined(tmp_path):
    with following("hotspots.md", tmp_path) as reader:
        reader.run()
        assert "3,000 rows accepted" in reader.run()
        rows = reader.look(lambda output: all(kind in output for kind in HOTSPOTS)).splitlines()
        found = sorted((kind, float(lat), float(lon)) for kind, _, lat, lon in csv.reader(rows, "excel-tab"))
        assert found == [pytest.approx(one, abs=0.002) for one in PLANTED]

        reader.run()
        features = json.loads((tmp_path / "noise.geojson").read_text())["features"]
        outlines = [shape(feature["geometry"]) for feature in features]
        for lat, lon in HOTSPOTS["Noise"]:
            assert sum(outline.contains(Point(lon, lat)) for outline in outlines) == 1
        reader.run()


def test_the_upload_and_the_flood_are_told_with_their_fields(tmp_path):
    with following("network-anomalies.md", tmp_path) as reader:
        reader.run()
        assert "7,000 rows accepted" in reader.run()
        verdict = json.loads(reader.look(lambda output: any(json.loads(output)["percentiles"] or [])))
        (usual_score, odd_score), (usual, odd) = verdict["scores"], verdict["percentiles"]
        assert odd_score < -10 < -2 < usual_score and usual < 90 and odd > 99.9

        reader.run()
        output = reader.look(lambda output: re.search(r"^10\d\d\d: .*count is [23]\d\d", output, re.M))
        alerts = dict(line.split(": ") for line in output.splitlines())
        assert alerts["8000"].startswith("src_bytes is 5000000") and len(alerts) < 100
        reader.run()

        (tmp_path / "kddcup.data_10_percent.gz").write_bytes(
            gzip.compress(",".join(map(str, range(1, 43))).encode())
        )
        header = (tmp_path / "connections.csv").read_text().split()[0]
        reader.run()
        assert (tmp_path / "connections.csv").read_text().split() == [header, "1,3,5,6,23,25,42"]


def test_the_stories_the_burst_and_the_advert_are_found(tmp_path):
    with following("news.md", tmp_path) as reader:
        reader.run()
        reader.run()
        topics = dict(line.split(": ") for line in reader.look().splitlines())
        story_of = {
            int(id_): next(story for story in (*STORIES, BREAKING_STORY) if terms.split()[0] in story.split())
            for id_, terms in topics.items()
        }
        assert sorted(story_of.values()) == sorted((*STORIES, BREAKING_STORY))

        (burst,) = json_lines(reader.look())
        assert (story_of[burst["cluster"]], burst["start"]) == (BREAKING_STORY, "2025-03-01T00:40:00Z")

        *hits, campaign = json_lines(reader.look(lambda output: output.count("\n") == 3))
        assert [hit["topic"] for hit in hits] == [burst["cluster"]] * 2
        assert campaign == {"size": 60, "text": COPIED_TITLE}
        reader.run()

        (tmp_path / "News-T").write_text('{"clusterNo": 1, "textCleaned": "a title"}\n' * 2)
        reader.run()
        first, second = json_lines((tmp_path / "news.jsonl").read_text())
        assert first["textCleaned"] == "a title" and second["time"] - first["time"] == 0.5


def test_one_process_and_the_services_find_the_hotspots_in_a_topic(stack, deployment, tmp_path):
    addresses = {
        "localhost:9092": stack.kafka,
        "redis://localhost:6379": stack.redis,
        "city-requests": f"{deployment.name}-requests",
        "city-hotspots": deployment.name,
    }
    with following("kafka.md", tmp_path, addresses) as reader:
        assert "3,000 rows accepted" in reader.run()
        assert "--lat Latitude --lon Longitude --time 'Created Date'" in reader.run()
        reader.run()
        reader.run()
        reader.look(lambda output: json.loads(output) == {"points_seen": 3000, "clusters": len(PLANTED)})

        reader.run()
        healthy = rf'clusters +{len(PLANTED)}\npoints seen +3000\n.*"status":"ok"'
        reader.look(lambda output: re.search(healthy, output, re.S))
        reader.run()
