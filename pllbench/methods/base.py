"""What deep and classical methods share: a name, a source and typed settings."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, PositiveFloat


class Settings(BaseModel):
    """A method's settings. Subclass it with typed fields and their defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __hash__(self) -> int:
        """Hash the plain fields alone, since pydantic's own hash fails on a list."""
        return hash(tuple(value for value in vars(self).values() if isinstance(value, str | int | float)))


class LogUniform(Settings):
    """An interval to search, evenly in the logarithm."""

    low: PositiveFloat
    high: PositiveFloat

    def at(self, share: float) -> float:
        """Return the value at that share of the interval, to three digits so that it can be typed again."""
        return float(f"{self.low * (self.high / self.low) ** share:.3g}")


Range = list[Any] | LogUniform


class NotApplicable(Exception):
    """Raised by a method that declines a problem. The reason is a result, which tables show as "n/a"."""


class ContractError(Exception):
    """A method has returned something that its contract rules out. The message says what, so it needs no traceback."""


class Method:
    name: ClassVar[str]  # On the command line.
    title: ClassVar[str]  # In tables.
    citation: ClassVar[str] = ""
    version: ClassVar[int] = 1  # Part of every run's key: raise it when results change.
    is_user_code: ClassVar[bool] = False  # `load_method` sets this for a method from outside pllbench,
    code_hash: ClassVar[str] = ""  # and the hash of its code, which is in every run's key too.
    note: ClassVar[str] = ""  # A sentence for the set-up of every report that shows the method.
    symbols: ClassVar[dict[str, str]] = {}  # By setting, such as r"$\lambda$", for a paper's text and its axes.
    model_kind: ClassVar[str] = ""  # Such as "kernel", for leaderboards. A deep method's is its backbone.
    developed_on: ClassVar[tuple[str, ...]] = ()  # Data sets that its defaults were chosen on; tables mark them.
    # For a classical method that validates by itself. Its `fit` gets a third argument: each row's item, or None.
    holds_out_rows: ClassVar[bool] = False
    settings_type: ClassVar[type[Settings]] = Settings
    # What `--tune` may try. Only real-valued settings can differ within a stack, so keep other lists short.
    search: ClassVar[dict[str, Range]] = {}
    # How much longer a fit, or a small network's step, takes than its sizes suggest. It guides shards and estimates.
    relative_cost: ClassVar[float] = 1.0

    @classmethod
    def presets(cls, dataset: str, images: bool, candidates: str) -> dict[str, Any]:
        """Return the defaults that depend on the problem, such as its authors' values for one data set."""
        return {}
