"""Alignment of one image to another."""
