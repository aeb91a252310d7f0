"""What is known of a file before it is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

from tfwpl.errors import check_choice
from tfwpl.rows import SourceColumns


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
    trained: SourceColumns = field(default_factory=SourceColumns, kw_only=True)
    known_labels: Sequence[str] = field(default=(), kw_only=True)  # Those of the training file.
    texts_only: bool = field(default=False, kw_only=True)  # The file needs no other column.
    feature_columns: Sequence[str] = field(default=(), kw_only=True)  # Those that branches read.
    keep_rows: bool = field(default=False, kw_only=True)  # Whole, to be written out again.

    def __post_init__(self) -> None:
        if self.minus_one is not None:
            check_choice("minus_one", self.minus_one, ("unlabelled", "class"))
        for option in ("text_column", "label_column"):
            names = getattr(self, option)
            names = [names] if isinstance(names, str | int) else names or ()
            object.__setattr__(self, option, list(map(str, names)))

    def like(self, columns: SourceColumns, labels: Sequence[str] = ()) -> Self:
        """For reading a file as the training file with these columns and labels was read."""
        options = replace(self, trained=columns, known_labels=labels)
        if self.label_separator is None:
            options = replace(options, label_separator=columns.label_separator)
        return replace(options, feature_columns=columns.feature_columns)

    def trained_names(self, kind: str) -> list[str]:
        """A column that was known only by its place may be elsewhere in a file with a header."""
        return [name for name in getattr(self.trained, f"{kind}_columns") if not name.isdecimal()]

    @property
    def header_names(self) -> list[str]:
        """The names that mark a row as the header."""
        extras = [str(name) for name in (self.weight_column, self.group_column) if name is not None]
        return [*(self.text_column or self.trained_names("text")), *self.label_column, *extras]


READING_OPTIONS = tuple(each.name for each in fields(ReadingOptions) if not each.kw_only)
