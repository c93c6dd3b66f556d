"""What is dropped on the window, saved from it, or opened as a sample."""
