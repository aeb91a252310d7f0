"""The table that readers return, splits index and branches learn from."""

from tfwpl.rows.columns import SourceColumns
from tfwpl.rows.table import Place, Role, Rows

__all__ = ["Place", "Role", "Rows", "SourceColumns"]
