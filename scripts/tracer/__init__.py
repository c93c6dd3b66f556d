"""Rebuilds the weights of the in vivo tracer."""
