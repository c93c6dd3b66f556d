"""A case's sections and micro-CT: their files, their fits and the reader's edits."""
