"""Writes the JSON schemas that editors use to check study and platform files."""

import sys
from pathlib import Path
from typing import Any

from wattathlon.files import write_json
from wattathlon.study.spec import Platform, Study


def schemas() -> dict[str, dict[str, Any]]:
    return {
        "study.schema.json": Study.model_json_schema(),
        "platform.schema.json": Platform.model_json_schema(),
    }


if __name__ == "__main__":
    for name, schema in schemas().items():
        write_json(Path(sys.argv[1]) / name, schema)
