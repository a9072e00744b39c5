"""Write a long log, or read one: python logs.py (write|wattathlon|pandas|cached) KIND PATH [ROWS]"""

import json
import sys
from pathlib import Path

GPUS = METERS = 4
BLOCK_ROWS = 200_000
START = "2025-01-01T00:00:00"
HEADERS = {
    "nvidia-smi": "timestamp, index, name, power.draw [W], temperature.gpu, utilization.gpu [%], memory.used [MiB]",
    "site": ",".join(["time", *(f"outlet{number}_w" for number in range(METERS))]),
}
PANDAS_OPTIONS = {
    "nvidia-smi": {"parse_dates": [0], "date_format": "%Y/%m/%d %H:%M:%S.%f", "skipinitialspace": True},
    "site": {"parse_dates": [0], "date_format": "ISO8601"},
}


def write(kind: str, path: Path, rows: str) -> None:
    """One reading in 10,000 has failed."""
    import numpy as np
    import pyarrow
    import pyarrow.compute as compute

    random = np.random.default_rng(0)

    def joined(*parts, by=""):
        texts = [part if isinstance(part, str) else pyarrow.array(part).cast("string") for part in parts]
        return compute.binary_join_element_wise(*texts, by)

    def drawn(texts, size, failed=None):
        index = np.where(random.random(size) < 1e-4, len(texts), random.integers(len(texts), size=size))
        return pyarrow.array([*texts, texts[0] if failed is None else failed]).take(index)

    watts = [
        f"{n / 10:.1f}" if kind == "site" else f"{n / 100:.2f} W"
        for n in range(*(2000, 9000) if kind == "site" else (7000, 70_000))
    ]
    mebibytes = [f"{n} MiB" for n in range(81_560)]
    with path.open("wb") as file:
        file.write(f"{HEADERS[kind]}\n".encode())
        for start in range(0, int(rows), BLOCK_ROWS):
            row = np.arange(start, min(start + BLOCK_ROWS, int(rows)))
            if kind == "site":
                times = compute.replace_substring(joined(np.datetime64(START) + row, "Z"), " ", "T")
                lines = joined(times, *(drawn(watts, row.size, "") for _ in range(METERS)), by=",")
            else:
                times = joined(np.datetime64(START, "ms") + row // GPUS * 100 + row % GPUS * 2)
                lines = joined(
                    compute.replace_substring(times, "-", "/"),
                    row % GPUS,
                    "NVIDIA H100 80GB HBM3",
                    drawn(watts, row.size, "[N/A]"),
                    random.integers(30, 85, row.size),
                    drawn([f"{n} %" for n in range(101)], row.size),
                    drawn(mebibytes, row.size),
                    by=", ",
                )
            lines = joined(lines, "\n")
            file.write(lines.buffers()[2][: compute.sum(compute.binary_length(lines)).as_py()])


def tell(recording) -> None:
    arrays = {id(array): array for one in recording.samples.values() for array in (one.time_ns, one.reading)}
    readings = sum(recording.samples[meter.name].reading.size for meter in recording.meters)
    print(json.dumps({"readings": readings, "result_mb": sum(array.nbytes for array in arrays.values()) / 1e6}))


def wattathlon(kind: str, path: Path) -> None:
    from wattathlon.readers import read_path

    tell(read_path(path))


def cached(kind: str, path: Path) -> None:
    from wattathlon.dataset.cache import ParsedLogs
    from wattathlon.readers import read_path

    tell(ParsedLogs(path.parent).read(path.name, lambda: read_path(path)))


def pandas(kind: str, path: Path) -> None:
    import pandas as pd

    table = pd.read_csv(path, **PANDAS_OPTIONS[kind])
    assert table.dtypes.iloc[0].kind == "M", "the times were not parsed"
    print(json.dumps({"readings": len(table) * (METERS if kind == "site" else 1)}))


if __name__ == "__main__":
    side = {"write": write, "wattathlon": wattathlon, "pandas": pandas, "cached": cached}[sys.argv[1]]
    side(sys.argv[2], Path(sys.argv[3]), *sys.argv[4:])
