"""Compile and train a decoder with SambaNova's Model Zoo, and add the work done to each step's line."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

STEP = re.compile(r"Epoch \[\d+/\d+\], Step \[")
PEF = re.compile(r"PEF compiled successfully: (.+)")
BATCH = re.compile(r"Batch size: (\d+)")


def call(app: str, settings: "list[str]", sequence_tokens: int) -> str:
    """Pass the app's output on, and return the compiled file that it names, if any."""
    pef, samples = "", 0
    command = [sys.executable, "-u", app, *settings]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as process:
        for line in map(str.rstrip, process.stdout or []):
            if found := PEF.match(line):
                pef = found[1]
            # The batch is that of the compiled file, so it is taken from what the app says.
            if found := BATCH.match(line):
                samples = int(found[1])
            work = f", Samples: {samples}, Tokens: {samples * sequence_tokens}" if samples and STEP.match(line) else ""
            print(line + work, flush=True)
    if process.returncode:
        sys.exit(f"{app} {settings[0]} ended with status {process.returncode}")
    return pef


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--app", default="/opt/modelzoo/examples/nlp/training/rdu_train_llm.py")
    parser.add_argument("--arch", default="sn30")
    parser.add_argument("--config", required=True, help="a Hugging Face model's folder; its weights are not read")
    parser.add_argument("--data", required=True, help="a folder made by generative_data_prep")
    for name in ("--batch-size", "--sequence-tokens", "--steps"):
        parser.add_argument(name, type=int, required=True)
    given = parser.parse_args()
    model = [f"checkpoint.config_name={given.config}", f"model.max_seq_length={given.sequence_tokens}"]
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        compiling = [
            f"training.batch_size={given.batch_size}",
            f"samba_compile.arch={given.arch}",
            f"samba_compile.output_folder={folder}",
            "+samba_compile.target_sambaflow_version=LATEST",
        ]
        pef = call(given.app, ["command=compile", *model, *compiling], given.sequence_tokens)
        if not pef:
            sys.exit(f"{given.app} named no compiled file. Check {__file__} against your release of the Model Zoo.")
        running = [
            f"samba_run.pef={pef}",
            f"training.dataset={given.data}",
            f"training.output_dir={folder}/trained",
            f"+training.end_early_at_step={given.steps}",
        ]
        call(given.app, ["command=run", *model, *running], given.sequence_tokens)


if __name__ == "__main__":
    main()
