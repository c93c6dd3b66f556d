"""Bias correction and classification for any layers, with no case folder."""
