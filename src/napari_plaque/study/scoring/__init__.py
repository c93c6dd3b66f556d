"""Methods against the truth, and labels against each other."""
