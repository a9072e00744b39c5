"""Seeded samples with a pattern to learn. Each follows from the seed and its number alone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from wattathlon.files import digest

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training

PATTERN_CELLS = 4
PATTERN_SHARE = 0.5
"""The size of a class's pattern, beside noise of size 1."""
PIXELS_PER_BLOB = 16
LONG_STEP_SHARE = 0.2
COMMON_SHARE = 0.25
COMMON_TOKENS = 16


def generator(*key: object) -> torch.Generator:
    return torch.Generator().manual_seed(int(digest(key, 15), 16))


@dataclass(frozen=True)
class Synthetic:
    shape: Training
    seed: int
    part: str

    def __len__(self) -> int:
        """It has no end."""
        return 0

    def sample(self, index: int, varied: torch.Generator | None) -> tuple[Tensor, ...]:
        seeded = generator(self.seed, self.part, index)
        if self.shape.reads_text:
            return (self._walk(seeded),)
        return self._labelled(seeded) if self.shape.classes else (self._blobs(seeded),)

    def _labelled(self, seeded: torch.Generator) -> tuple[Tensor, Tensor]:
        """Noise over a coarse pattern that is its class's own."""
        size, label = self.shape.image_size, torch.randint(self.shape.classes, (), generator=seeded)
        pattern = torch.randn(1, 3, PATTERN_CELLS, PATTERN_CELLS, generator=generator(self.seed, "class", int(label)))
        return PATTERN_SHARE * interpolate(pattern, size)[0] + torch.randn(3, size, size, generator=seeded), label

    def _blobs(self, seeded: torch.Generator) -> Tensor:
        """Smooth colours, which compress, under a grain, which does not."""
        size = self.shape.image_size
        coarse = torch.rand(1, 3, size // PIXELS_PER_BLOB, size // PIXELS_PER_BLOB, generator=seeded)
        smooth: Tensor = interpolate(coarse, size, mode="bilinear", align_corners=False)[0]
        return (smooth + 0.02 * torch.randn(3, size, size, generator=seeded)).clamp(0, 1)

    def _walk(self, seeded: torch.Generator) -> Tensor:
        """Count up from anywhere by ones and twos, with a few common tokens strewn in. The last is BERT's mask."""
        usable = self.shape.vocabulary - 1
        step, strewn, rarity = torch.rand(3, self.shape.sequence_tokens, generator=seeded)
        walk = torch.randint(usable, (), generator=seeded) + (1 + (step < LONG_STEP_SHARE).long()).cumsum(0)
        common = ((COMMON_TOKENS + 1.0) ** rarity).long() - 1
        return torch.where(strewn < COMMON_SHARE, common, walk) % usable
