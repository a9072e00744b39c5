"""A user's images, in a folder for each class."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

from wattathlon.errors import InputError
from wattathlon.workloads.training.folder import TRAINING_NAMES, entries, files_in, hold_out, parts_of

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
MOST_CHECKED = 500
"""Checking decodes this many files of each part, evenly spread. A million would take an hour."""


@dataclass(frozen=True)
class Images:
    files: list[tuple[str, int | None]]
    """Each with its class, if the model has classes."""
    size: int

    def __len__(self) -> int:
        return len(self.files)

    def check(self) -> None:
        for path, _ in self.files[:: -(-len(self.files) // MOST_CHECKED)]:
            with _opened(path, self.size) as image:
                image.load()

    def sample(self, index: int, varied: Any) -> tuple[Any, ...]:
        """Return 8-bit pixels, a quarter of the bytes to send to a device. `varied` moves the crop and flips it."""
        import torch
        from PIL import ImageOps

        path, label = self.files[index]
        across, down, flip = (0.5, 0.5, 0.0) if varied is None else torch.rand(3, generator=varied).tolist()
        with _opened(path, self.size) as image:
            upright = _as_rgb(ImageOps.exif_transpose(image))
            cropped = ImageOps.fit(upright, (self.size, self.size), centering=(across, down))
        rows = bytearray((ImageOps.mirror(cropped) if flip > 0.5 else cropped).tobytes())
        pixels = torch.frombuffer(rows, dtype=torch.uint8).view(self.size, self.size, 3).permute(2, 0, 1)
        return (pixels,) if label is None else (pixels, torch.tensor(label))


def read_images(folder: Path, shape: Training) -> tuple[Images, Images]:
    """Return the images to train on, and those held out."""
    if find_spec("PIL") is None:
        raise InputError(f"{folder}: reading images needs Pillow. Install it in the platform's Python.")
    training, held_out = parts_of(folder)
    classes = _classes(training, shape) if shape.classes else None
    files = _labelled(training, classes)
    kept, held = (files, _labelled(held_out, classes)) if held_out else hold_out(files)
    if not kept:
        raise InputError(f"{folder}: its one image cannot be both trained on and held out. Add more.")
    return Images(kept, shape.image_size), Images(held, shape.image_size)


def _classes(folder: Path, shape: Training) -> dict[str, int]:
    names = [entry.name for entry in entries(folder) if entry.is_dir()]
    if len(names) < 2:
        remedy = "Put each class's images in a folder of its own, or name the folder that holds those."
        raise InputError(f"{folder}: it has {len(names)} folder(s), and {shape.model} needs two classes. {remedy}")
    for name in (name for name in names if name.lower() in TRAINING_NAMES):
        if sum(entry.is_dir() for entry in entries(folder / name)) > 1:
            remedy = "Name it as `data`, or call the images that are held out `val`."
            raise InputError(f"{folder / name}: it could be one class, or hold the classes. {remedy}")
    if len(names) > shape.classes:
        raise InputError(f"{folder}: it has {len(names)} classes, and the model {shape.classes}. Raise `classes`.")
    return {name: label for label, name in enumerate(names)}


def _labelled(folder: Path, classes: dict[str, int] | None) -> list[tuple[str, int | None]]:
    files: list[tuple[str, int | None]] = []
    for entry in entries(folder):
        own = files_in(Path(entry.path), SUFFIXES)
        if classes is not None and own and entry.name not in classes:
            raise InputError(f"{entry.path}: it is in no class that is trained on. Move it into one, or away.")
        if classes is not None and not own and entry.name in classes:
            raise InputError(f"{entry.path}: this class has no image ({', '.join(SUFFIXES)}). Fill it, or remove it.")
        files += [(path, None if classes is None else classes[entry.name]) for path in own]
    if not files:
        raise InputError(f"{folder}: it holds no image ({', '.join(SUFFIXES)}). Name another folder.")
    return files


@contextmanager
def _opened(path: str, size: int) -> Iterator[Any]:
    from PIL import Image

    try:
        with Image.open(path) as image:
            # A large JPEG decodes several times faster at a fraction of its size.
            image.draft("RGB", (size, size))
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: it cannot be read as an image ({error}). Replace it, or remove it.") from None


def _as_rgb(image: Any) -> Any:
    if image.mode.startswith("I"):  # Converting 16 bits would clip nearly all to white.
        image = image.convert("I").point(lambda level: level * (1 / 257))
    return image.convert("RGBA").convert("RGB") if "transparency" in image.info else image.convert("RGB")
