"""Weak and strong augmentation of whole batches, at random for each image.

The random numbers are an argument, and no shape depends on them. So a model's images do not depend on its stack, a
run resumes exactly, and a CUDA graph can hold the step.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

WHITE = 255.0
GEOMETRY = ("rotate", "shear-x", "shear-y", "translate-x", "translate-y")
COLOUR = ("autocontrast", "brightness", "contrast", "saturation", "sharpness", "posterise", "solarise")
OPERATIONS = ("identity", *GEOMETRY, *COLOUR)
CHOSEN = 3
LUMA = (0.299, 0.587, 0.114)


class Augmentation:
    """For images (N, C, H, W) with values from 0 to 255."""

    DRAWS = 5 + 2 * len(OPERATIONS)  # Per image: flip, shift, cutout, and each operation's rank and strength.

    def __init__(self, shape: Sequence[int], mirror: bool, device: torch.device) -> None:
        channels, self.height, self.width = shape
        self.mirror = mirror
        self.ys = torch.arange(self.height, device=device).view(1, -1, 1)
        self.xs = torch.arange(self.width, device=device).view(1, 1, -1)
        self.luma = torch.tensor(LUMA if channels == 3 else [1 / channels] * channels, device=device).view(-1, 1, 1)

    def apply(self, kind: str, images: Tensor, noise: Tensor) -> Tensor:
        """A new tensor. `noise` is (N, DRAWS), uniform on (0, 1)."""
        if kind == "none":
            return images.clone()
        images = self.shift_and_flip(images, noise[:, :3])
        if kind == "weak":
            return images
        ranks, strengths = noise[:, 5:].chunk(2, -1)
        chosen = torch.zeros_like(ranks).scatter(-1, ranks.topk(CHOSEN).indices, 1.0)
        amounts = dict(zip(OPERATIONS, (chosen * (2 * strengths - 1)).T[..., None, None], strict=True))
        return self.cut_out(self.recolour(self.warp(images, amounts), amounts), noise[:, 3:5])

    def shift_and_flip(self, images: Tensor, noise: Tensor) -> Tensor:
        """By whole pixels, up to an eighth of the side, with black beyond the edge."""
        flip, down, across = noise.T[..., None, None]
        ys, xs = self.ys + _offset(down, self.height), self.xs + _offset(across, self.width)
        if self.mirror:
            xs = torch.where(flip < 0.5, self.width - 1 - xs, xs)
        kept_ys, kept_xs = ys.clamp(0, self.height - 1), xs.clamp(0, self.width - 1)
        rows = images.gather(-2, kept_ys.unsqueeze(1).expand_as(images))
        moved = rows.gather(-1, kept_xs.unsqueeze(1).expand_as(images))
        return moved.mul_((ys == kept_ys).unsqueeze(1)).mul_((xs == kept_xs).unsqueeze(1))

    def warp(self, images: Tensor, amounts: dict[str, Tensor]) -> Tensor:
        """All geometric operations as one resampling. Amounts are (N, 1, 1), from -1 to 1; 0 does nothing."""
        angle, shear_x, shear_y = math.radians(30) * amounts["rotate"], amounts["shear-x"], amounts["shear-y"]
        cos, sin = angle.cos(), angle.sin()
        ys, xs = self.ys - (self.height - 1) / 2, self.xs - (self.width - 1) / 2
        across = ((cos - 0.3 * sin * shear_y) * xs + 0.3 * self.width * amounts["translate-x"]) + (
            0.3 * cos * shear_x - sin
        ) * ys
        down = ((sin + 0.3 * cos * shear_y) * xs + 0.3 * self.height * amounts["translate-y"]) + (
            0.3 * sin * shear_x + cos
        ) * ys
        grid = torch.stack([across.mul_(2 / self.width), down.mul_(2 / self.height)], -1)
        return grid_sample(images, grid, "nearest", align_corners=False)

    def recolour(self, images: Tensor, amounts: dict[str, Tensor]) -> Tensor:
        amount = {name: amounts[name].unsqueeze(1) for name in COLOUR}
        low, high = images.amin((-2, -1), keepdim=True), images.amax((-2, -1), keepdim=True)
        stretches = (amount["autocontrast"] != 0) & (high > low)
        images = (images - low * stretches).mul_(torch.where(stretches, WHITE / (high - low), 1.0))
        images = images.mul_(1 + 0.9 * amount["brightness"]).clamp_(0, WHITE)
        grey = (images * self.luma).sum(1, keepdim=True)
        images = images.lerp_(grey, 0.9 * amount["saturation"])
        images = images.lerp_(grey.mean((-2, -1), keepdim=True), 0.9 * amount["contrast"])
        images[..., 1:-1, 1:-1].lerp_(_blurred(images), 0.9 * amount["sharpness"])
        level = (4 * amount["posterise"].abs()).ceil().exp2()
        images = images.clamp_(0, WHITE).round_().div_(level).floor_().mul_(level)
        return torch.where(images > WHITE * (1 - amount["solarise"].abs()), WHITE - images, images)

    def cut_out(self, images: Tensor, noise: Tensor) -> Tensor:
        """A grey square of half the side, centred anywhere in the image."""
        down, across = noise.T[..., None, None]
        rows = (self.ys + 0.5 - down * self.height).abs() < self.height / 4
        columns = (self.xs + 0.5 - across * self.width).abs() < self.width / 4
        return images.masked_fill((rows & columns).unsqueeze(1), WHITE // 2)


def _offset(uniform: Tensor, side: int) -> Tensor:
    most = round(side / 8)
    return (uniform * (2 * most + 1)).long().clamp_max(2 * most) - most


def _blurred(images: Tensor) -> Tensor:
    """The mean of each inner pixel's 3×3 block."""
    rows = images[..., :-2, :] + images[..., 1:-1, :] + images[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
