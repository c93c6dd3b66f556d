"""Timings and accuracy beside other tools. Run `python -m benchmarks` from the checkout."""
