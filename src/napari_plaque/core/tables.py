"""Results that hold tables."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from napari_plaque.core.errors import PlaqueError

if TYPE_CHECKING:
    import pandas as pd


class HasTables:
    """A result whose `tables` are lists of rows, by name."""

    if TYPE_CHECKING:

        @property
        def tables(self) -> Mapping[str, Sequence[Mapping[str, Any]]]: ...

    def to_dataframe(self, table: str | None = None) -> "pd.DataFrame":
        """One of `tables` for pandas; by default the main one."""
        import pandas as pd

        tables = self.tables
        if (table := table or ("scores" if "scores" in tables else next(iter(tables)))) in tables:
            return pd.DataFrame(tables[table])
        raise PlaqueError(f'There is no table "{table}". Choose from {", ".join(tables)}.')

    def _spell_tables(self) -> str:
        return ", ".join(f"{name} ({len(rows)})" for name, rows in self.tables.items())
