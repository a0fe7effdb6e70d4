"""Requests to stop: Ctrl-C, and a scheduler's signals."""

import math
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

# SLURM announces a time limit with SIGUSR2, which Windows lacks.
STOP_SIGNALS = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)]


@contextmanager
def handling(numbers: Sequence[signal.Signals], handler: Callable[[signal.Signals], None]) -> Iterator[None]:
    with ExitStack() as restoring:
        for number in numbers:
            earlier = signal.signal(number, lambda caught, _: handler(signal.Signals(caught)))
            restoring.callback(signal.signal, number, earlier)
        yield


@contextmanager
def stoppable() -> Iterator[list[signal.Signals]]:
    """Make each stop signal raise KeyboardInterrupt, and add it to the list.

    One request often arrives twice, sent to the process and to its group. That must not cut short the saving of
    checkpoints, so only a deliberate second Ctrl-C does.
    """
    caught: list[signal.Signals] = []
    raised_at = -math.inf

    def interrupt(number: signal.Signals) -> None:
        nonlocal raised_at
        caught.append(number)
        if time.monotonic() - raised_at > (1 if number == signal.SIGINT else 30):
            raised_at = time.monotonic()
            raise KeyboardInterrupt

    with handling(STOP_SIGNALS, interrupt):
        yield caught


@contextmanager
def postponed() -> Iterator[None]:
    """Hold signals back until the block ends. It is for work that an exception would wreck, such as importing torch."""
    caught: list[signal.Signals] = []
    try:
        with handling(STOP_SIGNALS, caught.append):
            yield
    finally:
        for number in caught:
            signal.raise_signal(number)


@contextmanager
def shielding_children() -> Iterator[None]:
    """Hold signals back, and keep all but SIGTERM from any process that is started meanwhile."""
    with postponed(), ExitStack() as restoring:
        if hasattr(signal, "pthread_sigmask"):
            earlier = signal.pthread_sigmask(signal.SIG_BLOCK, set(STOP_SIGNALS) - {signal.SIGTERM})
            restoring.callback(signal.pthread_sigmask, signal.SIG_SETMASK, earlier)
        yield
