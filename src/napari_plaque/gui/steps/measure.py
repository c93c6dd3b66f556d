"""The numbers."""

from napari_plaque.gui.steps.page import Page


class MeasurePage(Page):
    def refresh(self) -> None:
        pass
