"""How a source's columns were read. A card keeps this, so that later files are read alike."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from tfwpl.rows.features import Feature

_ALWAYS_STORED = ("all_columns", "text_columns")
_STORED_WITH_LABELS = ("label_separator",)


@dataclass(frozen=True)
class SourceColumns:
    """Empty, and false, for a source that has no columns."""

    all_columns: list[str] = field(default_factory=list)
    text_columns: list[str] = field(default_factory=list)  # They are joined into one text.
    features: list[Feature] = field(default_factory=list)
    label_columns: list[str] = field(default_factory=list)
    label_separator: str | None = None
    weight_column: str | None = None
    group_column: str | None = None
    class_names: list[str] = field(default_factory=list)  # For a label column of class ids.
    export: str | None = None  # The tool that wrote the file.
    minus_one: str | None = None  # What -1 meant, if it occurred.
    lists_of_flags: bool | None = None  # False if the labels were lists of names or ids.
    multi_label: bool | None = None  # True if an annotation tool allowed several labels.
    codes: bool | None = None  # True if 250.0 and 250.00 are different labels.
    time: Feature | None = None
    rows_repeat: bool | None = None  # True if rows are so coarse that they are alike by chance.
    # The text columns' served names, where an earlier version spelt them otherwise.
    text_inputs: list[str] = field(default_factory=list)
    feature_options: dict[str, Any] | None = None  # The reading options that chose the features.

    @property
    def is_table(self) -> bool:
        """Whether the rows have features and no text."""
        return bool(self.features and not self.text_columns)

    def __bool__(self) -> bool:
        return bool(self.all_columns or self.group_column)

    def as_json(self) -> dict[str, Any] | None:
        always = _ALWAYS_STORED + _STORED_WITH_LABELS * bool(self.label_columns)
        values = asdict(self).items()
        return {n: v for n, v in values if n in always or v not in (None, [])} if self else None

    @classmethod
    def from_json(cls, content: Mapping[str, Any] | None) -> Self:
        values = dict(content or {})
        features = [Feature(**each) for each in values.pop("features", ())]
        time = values.pop("time", None)
        return cls(**values, features=features, time=time and Feature(**time))
