"""The speed and memory targets. Each part is a module whose `rows(folder)` measures both sides of its ratios."""

import sys
from pathlib import Path

# The stand-in hardware and the generators of logs are the tests' own.
sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
