"""The job, which is what the user needs of any version, and the recipe, which made one of them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.rows import SourceColumns
from tfwpl.rows.features import Feature


@dataclass(frozen=True)
class ColumnOptions:
    """The role of each column. The fields are named after the reading options."""

    text_column: list[str] = field(default_factory=list)
    label_column: list[str] = field(default_factory=list)
    label_separator: str | None = None
    group_column: str | None = None
    weight_column: str | None = None
    minus_one: str | None = None
    time_column: str | None = None
    feature_column: list[str] = field(default_factory=list)  # Those that the user named.
    all_features: bool | None = None
    ignore_column: list[str] = field(default_factory=list)
    column_type: dict[str, str] = field(default_factory=dict)

    @classmethod
    def as_read(cls, read: SourceColumns) -> Self:
        minus_one = read.minus_one if read.minus_one in ("unlabelled", "class") else None
        extras = read.label_separator, read.group_column, read.weight_column, minus_one
        texts, time = read.text_inputs or read.text_columns, read.time.name if read.time else None
        return cls(texts, read.label_columns, *extras, time, **(read.feature_options or {}))

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value not in (None, [], {})}


@dataclass(frozen=True)
class Job:
    labels: list[str] = field(default_factory=list)  # The outputs, in order.
    columns: ColumnOptions = field(default_factory=ColumnOptions)
    has_groups: bool = False  # From a column, or given in Python.
    has_weights: bool = False
    operating_point: OperatingPoint = field(default_factory=OperatingPoint)
    base_rates: dict[str, float] = field(default_factory=dict)  # By label, its share in service.
    # By a file's suffix, the named options that say where its table is: `sheet` and `header`.
    file_options: dict[str, dict[str, Any]] = field(default_factory=dict)
    # What the options came to. Later files are read for the same features, of the same types.
    features: list[Feature] = field(default_factory=list)
    time: Feature | None = None
    rows_repeat: bool | None = None
    # The labels whose base rate is the user's word. The others' are a sample's.
    stated_rates: list[str] = field(default_factory=list)

    def reading(self, read: SourceColumns) -> Self:
        """With the columns as a source had them."""
        job = replace(self, features=read.features, time=read.time, rows_repeat=read.rows_repeat)
        return replace(job, columns=ColumnOptions.as_read(read))

    @property
    def source_columns(self) -> SourceColumns:
        read = SourceColumns(text_columns=self.columns.text_column, features=self.features)
        return replace(read, time=self.time, rows_repeat=self.rows_repeat)

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "operating_point": self.operating_point.as_json()}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        point = OperatingPoint(**content["operating_point"]).checked()
        columns = ColumnOptions(**content["columns"])
        read = SourceColumns.from_json({name: content[name] for name in ("features", "time")})
        job = replace(cls(**content), features=read.features, time=read.time)
        return replace(job, columns=columns, operating_point=point)


@dataclass(frozen=True)
class Recipe:
    """The preset and the settings that the user named. Defaults are not stored here."""

    preset: str | None = None
    named: dict[str, Any] = field(default_factory=dict)
