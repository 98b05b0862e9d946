"""Measurements behind the figures in docs/methods/. Run each as `python -m benchmarks.NAME`."""
