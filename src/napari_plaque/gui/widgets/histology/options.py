"""How sections are being looked at, and what the mouse does on them."""

from dataclasses import dataclass
from typing import Literal

Mode = Literal["section", "blend", "checkerboard", "swipe", "flicker", "side by side"]
Tool = Literal["landmarks", "draw"]


@dataclass(frozen=True)
class SectionOptions:
    """`amount` runs from 0 to 1; what it sets depends on the mode. `label` names what is drawn."""

    name: str = ""
    on_section: bool = False
    backdrop: str = ""
    mode: Mode = "blend"
    amount: float = 0.5
    outlines: bool = True
    grid: bool = False
    truth: bool = False
    tool: Tool | None = None
    label: str = "lumen"
