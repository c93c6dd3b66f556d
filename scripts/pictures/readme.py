"""The sample's six contrasts side by side."""


def take(studio):
    hands = studio.hands
    hands.press(hands.page.sample)
    hands.press(hands.bench.next.button)
    hands.key("G")
    hands.key("O")
    studio.shoot("workbench")
