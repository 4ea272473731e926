"""The settings of the commands that read a file."""

from pathlib import Path
from typing import Annotated, Literal, Self

import typer
from pydantic import Field, HttpUrl, field_validator, model_validator

from ...common.setting_types import Duration, HalfLife, Names, Token
from ...common.settings import KafkaSettings, MemberSettings, ModelSettings, RecordSettings

_TABLES = (".csv", ".parquet", ".jsonl", ".ndjson")
_PICTURES = (".png", ".svg", ".pdf")

GROUPING = {"group_by", "max_groups"}

FileArgument = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="CSV, JSON, Parquet, Arrow, Excel, NumPy or ARFF; - for standard input."
    ),
]


def _check_ending(flag: str, path: Path | None, endings: tuple[str, ...]) -> None:
    if path and path.suffix.lower() not in endings:
        raise ValueError(f"the name after {flag} must end in one of {', '.join(endings)}")


class FileSettings(RecordSettings):
    """How a file is written, where it does not show that itself."""

    time: str | None = Field(None, description="The field that holds a row's time.")
    time_unit: Literal["epoch", "spreadsheet-days"] | None = Field(
        None, description="How to read a time such as 45352.5."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, if no number settles it."
    )
    encoding: str | None = Field(None, description="The file's encoding, such as cp1252. Default: UTF-8.")
    separator: str | None = Field(
        None, description="The character between cells, tab, or none for lines of text. Default: found."
    )
    header: Literal["yes", "no"] | None = Field(None, description="Whether the first row names the columns.")
    sheet: str | None = Field(None, description="The sheet of a workbook. Default: the largest.")

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "x".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding, such as cp1252 or utf-16") from None
        return encoding

    @field_validator("separator")
    @classmethod
    def _check_separator(cls, separator: str | None) -> str | None:
        if separator in ("tab", "\\t"):
            return "\t"
        if separator and separator != "none" and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError("give one character, such as ';', or tab")
        return separator


class ClusterSettings(FileSettings, ModelSettings):
    """`d3cas cluster`"""

    half_life: HalfLife = Field(
        "never", description="How fast rows fade: never, auto, or a time such as 90s or 7d."
    )
    output: Path | None = Field(
        None, description="Write to this .csv, .parquet, .jsonl or .geojson file, not to standard output."
    )
    plot: Path | None = Field(None, description="Draw the clusters in this .png, .svg or .pdf file.")

    @model_validator(mode="after")
    def _check_endings(self) -> Self:
        _check_ending("--output", self.output, (*_TABLES, ".geojson"))
        _check_ending("--plot", self.plot, _PICTURES)
        if self.text and self.plot:
            raise ValueError("--plot draws points, so it cannot be combined with --text")
        if self.output and self.output.suffix.lower() == ".geojson" and self.distance != "geo":
            raise ValueError("GeoJSON needs places: name their fields with --lat and --lon")
        return self


class UngroupedSettings(FileSettings):
    """For the commands that take a file as one whole. They hide the flags in `GROUPING`."""

    @model_validator(mode="after")
    def _check_ungrouped(self) -> Self:
        if self.group_by:  # from a variable or a settings file
            raise ValueError("this command cannot group: unset group_by, and pick one group with --where")
        return self


class DuplicatesSettings(UngroupedSettings):
    """`d3cas duplicates`"""

    text: str | None = Field(None, description="The field that holds the texts. Default: the wordiest.")
    output: Path | None = Field(
        None, description="Write to this .csv, .parquet or .jsonl file, not to standard output."
    )

    @model_validator(mode="after")
    def _check_endings(self) -> Self:
        _check_ending("--output", self.output, _TABLES)
        return self


class BurstsSettings(UngroupedSettings):
    """`d3cas bursts`"""

    fields: Names | None = Field(None, description="The fields that hold counts. Default: found.")
    count_by: str | None = Field(None, description="The field that holds the key, such as query or url.")
    bucket: Duration | None = Field(
        None, description="Count in spans this long, such as 5m. Default: a series' own, else mostly 1m."
    )
    rows: Literal["events", "counts"] | None = Field(
        None, description="Whether a row is one event, or holds counts. Default: found."
    )
    plot: Path | None = Field(None, description="Draw the counts and bursts in this .png, .svg or .pdf file.")

    @model_validator(mode="after")
    def _check_bursts(self) -> Self:
        _check_ending("--plot", self.plot, _PICTURES)
        if self.rows == "events" and self.fields:
            raise ValueError("--rows events counts rows, so it cannot be combined with --fields")
        return self


class KMeansSettings(DuplicatesSettings):
    """`d3cas kmeans`"""

    n_clusters: int = Field(gt=0, description="How many clusters to find.")
    text: str | None = Field(None, description="The field that holds the texts. Default: found, or numbers.")
    weighting: Literal["tf", "idf", "tf-idf"] | None = Field(
        None, description="How the counts of terms are weighted. Default: tf-idf."
    )
    vocabulary: Path | None = Field(
        None, description="The words of a bag-of-words file. Default: vocab.NAME.txt beside it."
    )
    init: Literal["k-means++", "random"] = Field("k-means++", description="How the starts are drawn.")
    n_init: int = Field(1, gt=0, description="How many starts to try.")
    max_iter: int = Field(100, gt=0, description="The most iterations for each start.")
    tol: float = Field(0.001, ge=0, lt=1, description="Stop when no more than this share changes cluster.")
    seed: int = Field(0, ge=0, description="For the starts.")
    threads: int | None = Field(None, gt=0, description="For each rank. Default: its share of the cores.")
    mpi: bool = Field(False, description="Join an MPI job whose launcher is not mpirun, such as srun.")

    @model_validator(mode="before")
    @classmethod
    def _check_k(cls, given: dict[str, object]) -> dict[str, object]:
        if "n_clusters" not in given:
            raise ValueError("give the number of clusters with -k; `d3cas cluster` needs none")
        return given


class ProduceSettings(FileSettings, MemberSettings, KafkaSettings):
    """`d3cas produce`"""

    api: HttpUrl | None = Field(
        None, description="Send to this API, such as http://127.0.0.1:8000, and not to Kafka."
    )
    api_token: Token | None = Field(None, description="The token that lets --api be written to.")
    rate: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="Rows a second. Default: as fast as possible."
    )
