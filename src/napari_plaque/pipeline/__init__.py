"""From images and edits to tissues and measures, in memory only."""
