"""Image compression with a factorised prior (Ballé et al., 2018), trained for rate and distortion together."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, softplus

DISTORTION_WEIGHT = 0.01
"""Bits per pixel that one unit of mean squared error, in 8-bit levels, is worth."""
DENSITY_WIDTHS = (1, 3, 3, 3, 3, 1)
FIRST_SPREAD = 10.0
LEAST_LIKELIHOOD = 1e-9


class Autoencoder(nn.Module):
    def __init__(self, width: int, latent_width: int) -> None:
        super().__init__()
        sizes = [3, width, width, width, latent_width]
        down: list[nn.Module] = []
        up: list[nn.Module] = []
        for outer, inner in zip(sizes, sizes[1:]):
            down += [nn.Conv2d(outer, inner, 5, 2, 2), Divisive(inner)]
            up = [nn.ConvTranspose2d(inner, outer, 5, 2, 2, output_padding=1), Divisive(outer, inverse=True), *up]
        self.encoder, self.decoder = nn.Sequential(*down[:-1]), nn.Sequential(*up[:-1])
        self.prior = Prior(latent_width)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss, and in place of an accuracy the images' mean PSNR in dB."""
        if images.dtype == torch.uint8:
            images = images.float() / 255
        latents = self.encoder(images).float()
        # Rounding has no gradient, so noise of the same size stands in for it.
        coded = latents + torch.rand_like(latents) - 0.5 if self.training else latents.round()
        bits_per_pixel = self.prior(coded) / (images.numel() // 3)
        errors = ((self.decoder(coded).float() - images) ** 2).mean((1, 2, 3))
        loss = bits_per_pixel + DISTORTION_WEIGHT * 255**2 * errors.mean()
        return loss, -10 * errors.detach().log10().mean()


class Divisive(nn.Module):
    """Generalised divisive normalisation. Its weights are kept as roots, so that they stay positive."""

    def __init__(self, channels: int, inverse: bool = False) -> None:
        super().__init__()
        self.inverse = inverse
        self.offset_roots = nn.Parameter(torch.ones(channels))
        # A root of exactly 0 would never get a gradient.
        self.weight_roots = nn.Parameter((0.1 * torch.eye(channels) + 1e-6).sqrt()[..., None, None])

    def forward(self, values: Tensor) -> Tensor:
        squares = conv2d(values * values, self.weight_roots**2, self.offset_roots**2 + 1e-6)
        return values * (squares.sqrt() if self.inverse else squares.rsqrt())


class Prior(nn.Module):
    """Each channel's cumulative distribution, as a small network that can only rise."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        steps = list(zip(DENSITY_WIDTHS, DENSITY_WIDTHS[1:]))
        shrink = FIRST_SPREAD ** (-1 / len(steps))
        self.slopes = nn.ParameterList(
            nn.Parameter(torch.full((channels, after, before, 1), math.log(math.expm1(shrink / after))))
            for before, after in steps
        )
        self.shifts = nn.ParameterList(nn.Parameter(torch.rand(channels, after, 1) - 0.5) for _, after in steps)
        self.bends = nn.ParameterList(nn.Parameter(torch.zeros(channels, after, 1)) for _, after in steps[:-1])

    def forward(self, coded: Tensor) -> Tensor:
        """Return the bits that an ideal entropy coder would need for all of `coded`."""
        values = coded.transpose(0, 1).reshape(coded.shape[1], 1, -1)
        below, above = self._logits(values - 0.5), self._logits(values + 0.5)
        # Two values near 1 would cancel, so the upper tail is mirrored to the lower.
        side = 1 - 2 * (below + above > 0).float()
        likelihoods = ((side * above).sigmoid() - (side * below).sigmoid()).abs()
        return -(likelihoods + LEAST_LIKELIHOOD).log2().sum()

    def _logits(self, values: Tensor) -> Tensor:
        for index, (slopes, shifts) in enumerate(zip(self.slopes, self.shifts)):
            # Mixed precision would run a matrix product in 16 bits, too few for a difference of probabilities.
            values = (softplus(slopes) * values.unsqueeze(1)).sum(2) + shifts
            if index < len(self.bends):
                values = values + self.bends[index].tanh() * values.tanh()
        return values
