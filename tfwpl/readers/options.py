"""What is known of a file before it is opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

from tfwpl.errors import InputError, check_choice, check_flag
from tfwpl.rows import SourceColumns
from tfwpl.rows.features import STYLES, Kind


@dataclass(frozen=True)
class ReadingOptions:
    """The user's reading options. Whatever is left out is inferred."""

    text_column: Sequence[str] = ()
    label_column: Sequence[str] = ()
    label_separator: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    weight_column: str | int | None = None
    group_column: str | int | None = None
    minus_one: str | None = None
    feature_column: Sequence[str] = ()
    all_features: bool | None = None
    ignore_column: Sequence[str] = ()
    column_type: Mapping[str, str] = field(default_factory=dict)
    time_column: str | int | None = None
    trained: SourceColumns = field(default_factory=SourceColumns, kw_only=True)
    known_labels: Sequence[str] = field(default=(), kw_only=True)  # Those of the training file.
    texts_only: bool = field(default=False, kw_only=True)  # The file needs no other column.
    for_model: bool = field(default=False, kw_only=True)  # Whose features are settled.
    branch_features: Sequence[str] = field(default=(), kw_only=True)  # Named by a branch's options.
    # An earlier file's, whose types hold. With `keeps_features`, there are just these features.
    earlier: SourceColumns = field(default_factory=SourceColumns, kw_only=True)
    keeps_features: bool = field(default=False, kw_only=True)
    segment_column: str | None = field(default=None, kw_only=True)  # It may have any other role.
    keep_rows: bool = field(default=False, kw_only=True)  # Whole, to be written out again.

    def __post_init__(self) -> None:
        if self.minus_one is not None:
            check_choice("minus_one", self.minus_one, ("unlabelled", "class"))
        check_flag("all_features", self.all_features or False)
        if not isinstance(types := self.column_type or {}, Mapping):
            raise InputError(f"`column_type` must map names to types. Received: {types!r:.60}")
        for value in types.values():
            check_choice("column_type", value, (*map(str, Kind), *STYLES))
        object.__setattr__(self, "column_type", {str(name): types[name] for name in types})
        for option in ("text_column", "label_column", "feature_column", "ignore_column"):
            names = getattr(self, option)
            names = [names] if isinstance(names, str | int) else names
            object.__setattr__(self, option, [] if names is None else list(map(str, names)))

    def like(self, columns: SourceColumns, labels: Sequence[str] = ()) -> Self:
        """For reading a file as the training file with these columns and labels was read."""
        options = replace(self, trained=columns, known_labels=labels)
        if self.label_separator is None:
            options = replace(options, label_separator=columns.label_separator)
        return replace(options, earlier=columns, for_model=True, keeps_features=True)

    @property
    def named_features(self) -> list[str]:
        return [*self.feature_column, *self.branch_features]

    @property
    def known_features(self) -> list[str]:
        """The columns that are features, whatever the file turns out to hold."""
        kept = [each.name for each in self.earlier.features if self.keeps_features]
        return kept if self.for_model else [*self.named_features, *kept]

    @property
    def has_no_text(self) -> bool:
        """Whether the source is known to be a table. An empty name says so."""
        return self.text_column == [""] or (self.trained.is_table and not self.text_column)

    def trained_names(self, kind: str) -> list[str]:
        """A column that was known only by its place may be elsewhere in a file with a header."""
        return [name for name in getattr(self.trained, f"{kind}_columns") if not name.isdecimal()]

    @property
    def header_names(self) -> list[str]:
        """The names that mark a row as the header."""
        extras = self.weight_column, self.group_column, self.time_column
        texts = self.text_column or self.trained_names("text")
        names = *texts, *self.label_column, *extras, *self.known_features
        return [str(name) for name in names if name not in (None, "")]


READING_OPTIONS = tuple(each.name for each in fields(ReadingOptions) if not each.kw_only)
