"""One method inside another. A model file holds arrays and numbers but no objects, so it is kept in pieces."""

from pllbench.methods.classical.contract import ClassicalMethod


def keep_pieces(owner: ClassicalMethod, name: str, fitted: ClassicalMethod) -> None:
    """Store what a method has learnt among the owner's attributes."""
    vars(owner).update({f"{name}.{key}": value for key, value in vars(fitted).items() if key.startswith("_")})


def with_pieces(owner: ClassicalMethod, name: str, blank: ClassicalMethod) -> ClassicalMethod:
    """Give a new method whatever the owner has stored under that name."""
    stored = {key: value for key, value in vars(owner).items() if key.startswith(f"{name}.")}
    vars(blank).update({key.removeprefix(f"{name}."): value for key, value in stored.items()})
    return blank
