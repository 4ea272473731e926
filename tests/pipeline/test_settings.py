import pytest

from d3cas.errors import InputError
from d3cas_services.common.settings import MasterSettings, WorkerSettings


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    config = tmp_path / "d3cas.toml"
    config.write_text('eps = 1\nmin-weight = 1\nradius = 0.1\nfields = ["a", "b"]\nport = 9000\n')
    monkeypatch.setenv("D3CAS_CONFIG", str(config))
    monkeypatch.setenv("D3CAS_EPS", "2")
    monkeypatch.setenv("D3CAS_MIN_WEIGHT", "2")
    settings = WorkerSettings.load(eps="3", radius=None)
    assert (settings.eps, settings.min_weight, settings.radius, settings.fields) == (3, 2, 0.1, ("a", "b"))


def test_a_misspelt_key_in_the_file_is_named(tmp_path):
    config = tmp_path / "d3cas.toml"
    config.write_text("halflife = 3")
    with pytest.raises(InputError, match="halflife"):
        WorkerSettings.load(config=config)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("90s", 90), ("5m", 300), ("250ms", 0.25), ("12", 12), ("auto", "auto"), ("never", None)],
)
def test_half_lives_are_read(text, expected):
    assert WorkerSettings.load(half_life=text).parameters().half_life == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "--fields x,y"),
        ({"half_life": "soon"}, "D3CAS_HALF_LIFE"),
        ({"interval": "0s"}, "--interval"),
        ({"fields": "x,,y"}, "empty name"),
        ({"fields": "x,x"}, "named twice"),
        ({"fields": "x,y", "dimensions": 1}, "2 fields"),
        ({"lat": "a"}, "--lon"),
        ({"dimensions": 3, "metric": "geo"}, "latitude"),
        ({"dimensions": 10**6}, "up to"),
        ({"name": "a b"}, "--name"),
    ],
)
def test_wrong_settings_are_explained(flags, message):
    with pytest.raises(InputError, match=message):
        MasterSettings.load(**flags).layout()


def test_lat_and_lon_imply_the_geo_metric():
    settings = WorkerSettings.load(lat="a", lon="b")
    assert (settings.layout().fields, settings.parameters().metric) == (("a", "b"), "geo")


def test_the_redis_password_is_not_shown():
    assert "hunter2" not in repr(MasterSettings.load(redis="redis://:hunter2@127.0.0.1"))
