"""What can go wrong in reading, writing and regrowing a model."""


class UnsupportedModelError(TypeError, ValueError):
    """The model's class, or one of its settings, is not one that can be pruned."""


class NoRecipeError(ValueError):
    """A model cannot be trained again. The message is a clause that says why."""


class MismatchError(ValueError):
    """The native library scores a model differently from its description."""
