"""What is open in a viewer, and how it is viewed."""
