"""Jira's CSV, which repeats a column once for each value of a field."""

from collections.abc import Sequence

from tfwpl.readers.exports.annotations import Record
from tfwpl.readers.headers import name_key
from tfwpl.readers.tables import Export, Table

# However few times they are repeated in one export, so that a blank always means "none".
_LIST_FIELDS = {"labels", "component/s", "components"}


def recognise(table: Table, records: Sequence[Record]) -> Export | None:
    named = {name_key(column): column for column in reversed(table.columns)}
    if "issue key" not in named and not {"key", "summary", "issue type"} <= named.keys():
        return None
    texts = [named[name] for name in ("summary", "description") if name in named]
    lists = {named[name] for name in _LIST_FIELDS & named.keys()}
    lists |= {column for column in table.columns if table.repeats(column)[1:]}
    return Export("Jira", texts, list_columns=lists)
