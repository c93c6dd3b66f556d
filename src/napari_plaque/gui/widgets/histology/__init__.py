"""The Histology widget: sections over the MRI, and the tools that repair their fit."""
