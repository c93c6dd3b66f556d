"""The dock that leads through the steps, with one page per step."""
