"""Benchmarks of tightness, speed and the guarantee. Run each with ``python -m``."""
