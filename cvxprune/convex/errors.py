"""The reasons why a problem gets no answer."""

import numpy as np

# Public entry points run under this, whatever the user has set. Underflow is harmless here, and an
# overflow or NaN in a trial step fails the line search or the certificate, which reports it.
quiet = np.errstate(all="ignore")


class InfeasibleError(ValueError):
    """No non-negative weights satisfy the constraints."""


class NotAttainedError(ValueError):
    """The loss keeps falling as the weights grow, so there is no optimum."""


class SolveError(RuntimeError):
    """A solver failed, or no answer could be certified."""


class TooLargeError(ValueError, MemoryError):
    """The request would need more memory than `memory_limit` allows."""


def require_memory(what: str, need: float, limit: float) -> None:
    """Refuse work that would need more than `limit` bytes."""
    if need > limit:
        raise TooLargeError(
            f"{what} needs about {_size(need)} of memory, and the limit is "
            f"{_size(limit)}. Pass a larger memory_limit (in bytes) to allow it."
        )


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 2**30:,.1f} GiB" if n_bytes >= 2**30 else f"{n_bytes / 2**20:.3g} MiB"
