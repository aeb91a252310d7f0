"""Jira's CSV, which repeats a column once for each value of a field."""

from collections.abc import Iterator, Sequence

from tfwpl.readers.annotations import Fields
from tfwpl.readers.headers import cell_text, name_key
from tfwpl.readers.tables import Export, Table, TableRow

# However few times they are repeated in one export, so that a blank always means "none".
_LIST_FIELDS = {"labels", "component/s", "components"}


def _issues(table: Table, rows: Iterator[TableRow], key: str) -> Iterator[TableRow]:
    """Leave out a footer, such as "Generated at ...", whose blank labels would count as none."""
    for row in rows:
        if cell_text(table.cells([row], key)[0]).strip():
            yield row
        else:
            table.skip("no issue key", row[0])


def recognise(table: Table, records: Sequence[Fields]) -> Export | None:
    named = {name_key(column): column for column in reversed(table.columns)}
    if "issue key" not in named and not {"key", "summary", "issue type"} <= named.keys():
        return None
    key = named.get("issue key") or named["key"]
    if any(record.get(key) for record in records):
        table.rows = _issues(table, table.rows, key)
    texts = [named[name] for name in ("summary", "description") if name in named]
    lists = {named[name] for name in _LIST_FIELDS & named.keys()}
    lists |= {column for column in table.columns if table.repeats(column)[1:]}
    return Export("Jira", texts, list_columns=lists)
