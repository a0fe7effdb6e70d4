"""How a view of an image is written: `none`, or its transforms in order, as in `crop+cutout`."""

from typing import Annotated

from pydantic import AfterValidator

TRANSFORMS = ("weak", "strong", "crop", "resized-crop", "jitter", "cutout", "autoaugment", "randaugment")


def transforms_of(view: str) -> list[str]:
    names = [] if view == "none" else view.split("+")
    if not set(names) <= set(TRANSFORMS):
        raise ValueError(f"should be 'none', or any of these joined by +: {', '.join(TRANSFORMS)}")
    return names


def _checked(view: str) -> str:
    transforms_of(view)
    return view


ViewName = Annotated[str, AfterValidator(_checked)]
