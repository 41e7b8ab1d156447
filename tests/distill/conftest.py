import pytest

from cvxprune import adapt
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.distill.lesson import Lesson
from cvxprune.selection.evidence import Evidence


@pytest.fixture
def lesson_for(few_synthetic_rows):
    """A function from a model and its rows to what a smaller model would learn from."""

    def make(model, X, y):
        ensemble = adapt(model)
        scoring = Scoring(ensemble)
        return Lesson(Evidence.gather(Rows.read(ensemble, X, y), None, scoring, False, 0), scoring)

    return make
