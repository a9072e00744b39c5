"""Fuzz every parser: `python -m benchmarks.fuzz [NAME...]`. It needs `pip install atheris`."""
