"""Find the adapter for a model."""

from __future__ import annotations

from typing import Any

from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import NoAdapterError
from cvxprune_adapters.tree import usual_rounding

_adapters: list[type[Adapter]] = []


def register(adapter: type[Adapter]) -> type[Adapter]:
    """Make `adapt` use an adapter class, in preference to those registered before it.

    Parameters
    ----------
    adapter : subclass of Adapter

    Returns
    -------
    subclass of Adapter
        The same class, so that this works as a decorator.
    """
    if not (isinstance(adapter, type) and issubclass(adapter, Adapter)):
        raise TypeError(f"register takes a subclass of Adapter, not {adapter!r}.")
    _adapters.insert(0, adapter)
    return adapter


def adapter_for(model: Any) -> Adapter:
    """Return an adapter that holds the model."""
    for adapter in _adapters:
        if adapter.accepts(model):
            return adapter(model)
    raise NoAdapterError.of(model)


@usual_rounding
def adapt(model: Any) -> Ensemble:
    """Describe a fitted model as learners, weights and an offset.

    Parameters
    ----------
    model : object
        A fitted ensemble. It is never changed.

    Returns
    -------
    Ensemble

    Raises
    ------
    UnsupportedModelError
        If the model's class is unknown, or a setting makes it no sum of learners.
    ValueError
        If the model is not fitted.
    """
    return adapter_for(model).read()
