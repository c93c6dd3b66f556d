"""The commands that train and score."""

from napari_plaque.cli.training import train

COMMANDS = (train,)
