"""Takes the settings and prints the lines of SambaNova's Model Zoo app of this name, as of December 2024."""

import sys
from pathlib import Path

given = dict(word.split("=", 1) for word in sys.argv[1:])
print("Running app with arguments:", given, "Loading model...", "Loading optimizer...", sep="\n")
if given["command"] == "compile":
    print("Compiling a PEF...")
    pef = Path(given["samba_compile.output_folder"], "rdu_train_llm.pef")
    pef.write_text(given["training.batch_size"])
    print("PEF compiled successfully:", pef)
else:
    print("Tracing...\nLoading dataset for epoch 1...\n\nNumber of epochs: 1")
    print(f"Batch size: {Path(given['samba_run.pef']).read_text()}\nNumber of batches (steps): 1,143\n")
    print("Starting training for epoch 1...")
    for step in range(1, int(given["+training.end_early_at_step"]) + 1):
        print(f"Epoch [1/1], Step [{step}/1143], Loss: 0.2452")
    print(f"Finished training.\nSaving checkpoint...\nCheckpoint saved at {given['training.output_dir']}/")
