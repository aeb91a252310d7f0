"""Telling which program wrote a table, whatever kind of file it came in."""

from tfwpl.readers.exports import argilla, jira, label_studio, prodigy
from tfwpl.readers.picks import set_aside_own_columns
from tfwpl.readers.tables import Table

_RECOGNISERS = label_studio.recognise, argilla.recognise, prodigy.recognise, jira.recognise
_RECORDS_SEEN, _WIDEST = 100, 5_000


def _recognise_tool(table: Table) -> None:
    if table.export.tool or not 1 < len(table.columns) <= _WIDEST:
        return
    if not (records := [table.record(cells) for _, cells in table.sample()[:_RECORDS_SEEN]]):
        return
    for recognise in _RECOGNISERS:
        if export := recognise(table, records):
            table.export = export
            return


def recognise_export(table: Table) -> None:
    """Set `table.export`. Fields that an export nests become columns too."""
    _recognise_tool(table)
    set_aside_own_columns(table)
