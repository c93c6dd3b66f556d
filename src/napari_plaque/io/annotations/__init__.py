"""The formats of outlines and points that other programs save."""
