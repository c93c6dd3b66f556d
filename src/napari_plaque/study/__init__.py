"""Whole jobs on cases and studies, which widgets, commands and scripts share."""
