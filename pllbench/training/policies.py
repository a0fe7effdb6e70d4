"""AutoAugment and RandAugment as tables, from which each image draws operations and their amounts.

Amounts are in the units of `Augmentation.warp` and `Augmentation.recolour`, and 0 does nothing.
"""

import torch
from torch import Tensor

SHARPNESS = 9 / 13  # The policies blur with a kernel that counts its centre five times, and `recolour` with a box.
LEAST, MOST = 0.05 / 0.9, 0.95 / 0.9  # For factors from 0.95 down to 0.05.
RANDAUGMENT = {  # PiCO's ranges.
    "identity": (0, 0),
    "rotate": (-1, 1),
    "shear-x": (-1, 1),
    "shear-y": (-1, 1),
    "translate-x": (-1, 1),
    "translate-y": (-1, 1),
    "autocontrast": (1, 1),
    "brightness": (-LEAST, -MOST),
    "contrast": (LEAST, MOST),
    "saturation": (LEAST, MOST),
    "sharpness": (SHARPNESS * LEAST, SHARPNESS * MOST),
    "posterise": (0, 1),
    "solarise": (0, 1),
    "equalise": (1, 1),
}
NAMES = list(RANDAUGMENT)
RANDAUGMENT_ROUNDS = 3
SIGNED = {  # By torchvision's name: the operation, and its amount at the highest of AutoAugment's levels.
    "Rotate": ("rotate", 1.0),
    "ShearX": ("shear-x", 1.0),
    "ShearY": ("shear-y", 1.0),
    "TranslateX": ("translate-x", 150 / 331 / 0.3),
    "TranslateY": ("translate-y", 150 / 331 / 0.3),
    "Brightness": ("brightness", 1.0),
    "Contrast": ("contrast", 1.0),
    "Color": ("saturation", 1.0),
    "Sharpness": ("sharpness", SHARPNESS),
}
FIXED = {"AutoContrast": ("autocontrast", 1.0), "Equalize": ("equalise", 1.0), "Invert": ("solarise", 2.0)}

Amounts = dict[str, Tensor]  # By operation, each (N, 1, 1).


class Policies:
    """AutoAugment and RandAugment. Each gives an `Amounts` per round, in which an image meets one operation at most."""

    def __init__(self, device: torch.device) -> None:
        from torchvision.transforms import AutoAugment, AutoAugmentPolicy  # Slow to import.

        pairs = AutoAugment(AutoAugmentPolicy.CIFAR10).policies
        self.pairs = torch.tensor([[policy_entry(*entry) for entry in pair] for pair in pairs], device=device)
        self.ranges = torch.tensor(list(RANDAUGMENT.values()), device=device)

    def autoaugment(self, noise: Tensor) -> list[Amounts]:
        pairs = self.pairs.index_select(0, (noise[:, 0] * len(self.pairs)).long())
        operation, probability, amount, is_signed = pairs.unbind(-1)
        amount = torch.where(noise[:, 1:3] < is_signed / 2, -amount, amount) * (noise[:, 3:5] < probability)
        return [as_amounts(operation[:, turn].long(), amount[:, turn]) for turn in range(2)]

    def randaugment(self, noise: Tensor) -> list[Amounts]:
        rounds = []
        for turn in range(RANDAUGMENT_ROUNDS):
            operation = (noise[:, 2 * turn] * len(NAMES)).long()
            start, end = self.ranges.index_select(0, operation).T
            rounds.append(as_amounts(operation, start.lerp(end, noise[:, 2 * turn + 1])))
        return rounds


def policy_entry(name: str, probability: float, level: int | None) -> tuple[float, float, float, float]:
    """Turn an entry of torchvision's into the operation's number, probability, amount and whether it has a sign."""
    share = (level or 0) / 9
    if name in SIGNED:
        operation, amount = SIGNED[name][0], SIGNED[name][1] * share
    elif name in FIXED:
        operation, amount = FIXED[name]
    else:
        operation, amount = ("posterise", round(4 * share) / 4) if name == "Posterize" else ("solarise", share)
    return NAMES.index(operation), probability, amount, float(name in SIGNED)


def as_amounts(operation: Tensor, amount: Tensor) -> Amounts:
    table = amount.new_zeros(len(amount), len(NAMES)).scatter(1, operation.unsqueeze(1), amount.unsqueeze(1))
    return dict(zip(NAMES, table.T[..., None, None], strict=True))
