"""magicgui widgets for single steps, which work on any layers and need no case folder."""
