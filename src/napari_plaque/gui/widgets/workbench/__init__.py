"""One page of the Workbench per step."""
