"""Actions in a random order raise nothing, and change no label or chosen tissue unasked.

PLAQUE_WALK="SEED STEPS" takes another and longer walk.
"""

import os
import random

import numpy as np

from tests.gui.necks import small_neck, write_case
from tests.gui.user import CONTROL, SHIFT

MARKING_TOOLS = ("Brush", "Fill", "Erase", "Draw", "Drag")


STROKE = np.array([(0, 0), (25, 0), (25, 25)])


class Walk:
    """An action returns what it may change: "labels", "tissue" or both."""

    def __init__(self, user, cases, seed):
        self.user, self.viewer, self.cases = user, user.viewer, cases
        self.random = random.Random(seed)
        # The step in which a tool was last picked, for as long as nothing has put it down.
        self.tool_step = None
        self.actions = [self.step, self.tool, self.key, self.click] * 3 + [
            *(self.tissue, self.case, self.undo, self.side_by_side, self.segment),
            *(self.in_3d, self.roll, self.upright, self.last_slice, self.delete, self.surfaces),
        ]

    def step(self):
        was = self.user.state.view.step
        self.user.step(name := self.random.choice([*self.user.workbench.steps, "Review", "Vessel"]))
        self.tool_step = self.tool_step if name == was else None

    def tool(self):
        if tools := getattr(self.user.page, "tools", None):
            name = self.random.choice([*tools.buttons])
            self.user.press(tools.buttons[name])
            self.tool_step = self.user.state.view.step if name in MARKING_TOOLS else None

    def tissue(self):
        self.user.step("Review")
        label = self.random.choice([*self.user.page.tissues.buttons])
        self.user.press(self.user.page.tissues.buttons[label])
        self.tool_step = "Review"
        assert self.user.state.view.tissue == label
        return "tissue"

    def key(self):
        self.user.key(self.random.choice(["C", "O", "R", "A", "N", "Left", "Right"]))

    def click(self):
        state, canvas = self.user.state, self.user.canvas
        is_asked = self.tool_step == state.view.step or state.view.armed == "trace"
        if state.view.armed != "trace" or self.random.random() < 0.3:
            spot = np.array([canvas.width(), canvas.height()]) * self.random.uniform(0.35, 0.65)
            self.user.drag_on_screen(spot + STROKE[: self.random.choice([1, 3])])
        return "labels" * is_asked

    def case(self):
        self.user.open(self.random.choice(self.cases))
        self.tool_step = None
        return "labels tissue"

    def undo(self):
        self.user.key("Z", self.random.choice([CONTROL, CONTROL | SHIFT]))
        return "labels"

    def side_by_side(self):
        self.user.key("G")

    def segment(self):
        self.user.state.segment()

    def in_3d(self):
        self.viewer.dims.ndisplay = 5 - self.viewer.dims.ndisplay

    def roll(self):
        self.random.choice([self.viewer.dims.roll, self.viewer.dims.transpose])()

    def upright(self):
        self.viewer.dims.ndisplay = 2
        self.viewer.dims.order = tuple(range(self.viewer.dims.ndim))

    def last_slice(self):
        for axis in self.viewer.dims.not_displayed:
            self.viewer.dims.set_current_step(axis, self.viewer.dims.nsteps[axis] - 1)

    def delete(self):
        self.viewer.layers.remove(self.random.choice(self.viewer.layers))

    def surfaces(self):
        self.user.step("Measure")
        self.tool_step = None
        if self.user.page.in_3d.isEnabled():
            self.user.press(self.user.page.in_3d)

    def take(self, action):
        state = self.user.state
        session, edits, tissue = state.session, state.session.edits, state.view.tissue
        allowed = action() or ""
        self.user.settle()
        assert "unexpectedly" not in state.message
        assert "labels" in allowed or session.edits is edits
        assert "tissue" in allowed or state.view.tissue == tissue
        if state.session is None:
            self.case()
        case_view = self.user.workspace.case_view
        brush = case_view.panels.layer_for("tissue")
        assert brush is None or brush.selected_label == state.view.tissue
        for role in {"tissue", "vessel"} & case_view.case_layers.layers.keys():
            assert np.array_equal(self.user.layer(role).data, case_view.case_layers.labels(role))


def test_a_random_walk(user, tmp_path):
    seed, steps = map(int, os.environ.get("PLAQUE_WALK", "0 40").split())
    cases = [
        write_case(tmp_path / "one"),
        write_case(tmp_path / "two", small_neck(12, ("right", "left"), 256)),
        write_case(tmp_path / "untraced", vessel=False),
    ]
    walk = Walk(user, cases, seed)
    user.open(cases[0])
    walk.take(walk.segment)
    for number in range(steps):
        action = walk.random.choice(walk.actions)
        print(number, action.__name__, user.state.view.step, user.viewer.dims.displayed)
        walk.take(action)
    walk.take(walk.upright)
