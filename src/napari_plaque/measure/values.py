"""One row of a table while it is being filled."""

from typing import Any, TypeAlias

Row: TypeAlias = dict[str, Any]
DECIMALS = 4


class Values(Row):
    """Values by column, with what to be wary of and why others are absent."""

    def __init__(self, **values: Any) -> None:
        super().__init__(values)
        self.flags: list[str] = []
        self.reasons: list[str] = []

    def flag(self, text: str, applies: object = True) -> None:
        if applies:
            self.flags.append(text)

    def lack(self, reason: str) -> None:
        self.reasons.append(reason)

    def add(self, other: "Values") -> None:
        self.update(other)
        self.flags += other.flags
        self.reasons += other.reasons

    def best(self, quantity: str, unit: str) -> float | None:
        """The slant-corrected value where there is one."""
        found: float | None = self.get(f"{quantity}_corrected_{unit}")
        return self.get(f"{quantity}_{unit}") if found is None else found

    def row(self, columns: list[str]) -> Row:
        """Every column, None where it is empty."""
        row: Row = dict.fromkeys(columns)
        for name, value in self.items():
            row[name] = round(float(value), DECIMALS) + 0.0 if isinstance(value, float) else value
        row["flags"] = "; ".join(dict.fromkeys(self.flags)) or None
        row["empty_because"] = "; ".join(dict.fromkeys(self.reasons)) or None
        return row
