"""One folder per dock, and the controls that the docks share."""
