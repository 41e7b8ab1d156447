"""The setting in which every adapter trains a copy of its model."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from cvxprune_adapters.errors import NoRecipeError


class _Silence:
    """Swallows warnings while any thread is inside.

    Python's filters are global, so threads that each saved and restored them would leave one
    another's behind. Here the first to enter saves them and the last to leave restores them.
    """

    def __init__(self) -> None:
        self.lock, self.inside, self.saved = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.inside:
                self.saved.enter_context(warnings.catch_warnings(record=True, action="ignore"))
            self.inside += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.inside -= 1
            if not self.inside:
                self.saved.close()


_silence = _Silence()


@contextmanager
def training(
    failure: type[Exception] = NoRecipeError, message: str = "training a copy of the model failed"
) -> Iterator[None]:
    """Silence warnings, and report whatever a library raises as this failure."""
    with _silence, np.errstate(all="ignore"):
        try:
            yield
        except (failure, MemoryError):
            raise
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise failure(f"{message} ({reason})") from error
