"""`wattathlon init`."""

import shlex
from pathlib import Path

from wattathlon import bundle
from wattathlon.errors import InputError

DEFAULT_FILES = ("config.yaml", "platforms/local.yaml", "platforms/wafer-simulated.yaml")
PROFILES = ("profiles/default/config.yaml", "profiles/slurm/config.yaml")
SNAKEFILE = """\
from wattathlon.bundle import SNAKEFILE


include: SNAKEFILE


rule study:
    default_target: True
    input:
        rules.all.input,
"""


def write_study_folder(folder: Path) -> None:
    files = {
        **{f"config/{name}": (bundle.CONFIG / name).read_text() for name in DEFAULT_FILES},
        **{name: (bundle.ROOT / name).read_text() for name in PROFILES},
        "Snakefile": SNAKEFILE,
    }
    try:
        for name, text in files.items():
            if (folder / name).exists() and (folder / name).read_bytes() != text.encode():
                raise InputError(f"{folder / name}: it exists and differs, so nothing was written. Name a new folder.")
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name a folder that you can write to.") from None
    print(f"Wrote {folder / 'config' / 'config.yaml'}. Run it with: wattathlon run -d {shlex.quote(str(folder))}")
