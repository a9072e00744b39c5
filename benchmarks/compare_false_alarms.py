"""How often `wattathlon compare` finds a difference between equal studies, and how often one of 20%."""

import sys
import tempfile
from pathlib import Path

from wattathlon.analysis import differences
from wattathlon.analysis.pairing import pairs_of
from wattathlon.archive.comparing import side_of

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from recorded import noisy_studies

EQUAL, CHANGED = 250, 25

for repeats in ((2, 2), (3, 3), (4, 1)):
    with tempfile.TemporaryDirectory() as scratch:
        sides = [side_of(path) for path in noisy_studies(Path(scratch), repeats, EQUAL, CHANGED, seed=1)]
    rows = differences.table(pairs_of(sides, [])).frame.query("phase == 'train'")
    found = (rows.verdict == differences.EXCEEDS).to_numpy()
    false, true = found[: 2 * EQUAL], found[2 * EQUAL :]
    print(f"repeats {repeats}: {false.sum()} of {false.size} false alarms, {true.sum()} of {true.size} changes found")
