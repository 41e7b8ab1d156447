import cvxpy as cp
import numpy as np
import pytest
from sklearn import metrics

from cvxprune.losses import LOSSES, get_loss

SMOOTH = [name for name, loss in LOSSES.items() if loss.smooth]


def example(name, n_outputs=3):
    rng = np.random.default_rng(0)
    target = rng.dirichlet(np.ones(3), 20)[:, : 3 if name == "softmax" else n_outputs]
    return get_loss(name), target, rng.normal(size=target.shape)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("name", LOSSES)
def test_value_equals_the_cvxpy_expression(name, n_outputs):
    loss, target, score = example(name, n_outputs)
    expected = loss.expression(target, cp.Constant(score)).value
    np.testing.assert_allclose(loss.value(target, score), expected, atol=1e-12)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("name", SMOOTH)
def test_derivatives_equal_finite_differences(name, n_outputs):
    loss, target, score = example(name, n_outputs)
    step = 1e-5 * np.eye(score.shape[1])[0]
    first = (loss.value(target, score + step) - loss.value(target, score - step)) / 2e-5
    second = (loss.gradient(target, score + step) - loss.gradient(target, score - step)) / 2e-5
    np.testing.assert_allclose(loss.gradient(target, score)[:, 0], first, atol=1e-7)
    np.testing.assert_allclose(loss.curvature(target, score)[:, 0], second[:, 0], atol=1e-7)
    coupling = loss.coupling(score)
    across = 0 if coupling is None else -coupling[:, :1] * coupling[:, 1:]
    np.testing.assert_allclose(second[:, 1:], across, atol=1e-7)


@pytest.mark.parametrize(
    "loss", [get_loss("absolute"), get_loss("huber", 0.7), get_loss("quantile", (0.1, 0.5, 0.8))]
)
def test_a_subgradients_line_touches_the_loss_and_stays_below_it(loss):
    _, target, score = example("absolute")
    score[:5] = target[:5]
    gradient = loss.gradient(target, score)

    def line(at):
        return (gradient * (at - target) - loss.conjugate(gradient)).sum(axis=1)

    np.testing.assert_allclose(line(score), loss.value(target, score), atol=1e-12)
    for other in np.random.default_rng(1).normal(size=(50, *score.shape)):
        assert (line(other) <= loss.value(target, other) + 1e-12).all()


def test_each_output_has_its_own_quantile():
    _, target, score = example("quantile", 2)
    loss = get_loss("quantile", (0.1, 0.9))
    expected = sum(
        metrics.mean_pinball_loss(target[:, k], score[:, k], alpha=level)
        for k, level in enumerate((0.1, 0.9))
    )
    assert loss.value(target, score).mean() == pytest.approx(expected)
    assert loss.expression(target, cp.Constant(score)).value.mean() == pytest.approx(expected)
    with pytest.raises(ValueError, match="an output each"):
        loss.check(target[:, :1])


@pytest.mark.parametrize("name", SMOOTH)
def test_a_score_is_optimal_for_its_mean(name):
    loss, _, score = example(name, 1)
    np.testing.assert_allclose(loss.gradient(loss.mean(score), score), 0, atol=1e-12)


@pytest.mark.parametrize("name", SMOOTH)
def test_float32_stays_float32_and_finite(name):
    loss = get_loss(name)
    target, score = np.float32([[1], [1], [0.5]]), np.float32([[1e4], [-1e4], [0]])
    results = [f(target, score) for f in (loss.value, loss.gradient, loss.curvature)]
    for result in [*results, loss.mean(score)]:
        assert result.dtype == np.float32
        assert np.isfinite(result).all()


@pytest.mark.parametrize("power", [1, 1.3, 2])
def test_deviances_are_half_of_scikit_learns(power):
    _, target, score = example("tweedie", 1)
    expected = metrics.mean_tweedie_deviance(target, np.exp(score), power=power) / 2
    assert get_loss("tweedie", power).value(target, score).mean() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "parameter", "cause"),
    [("hinge", None, "Unknown"), ("tweedie", 3, "power"), ("quantile", 1, "quantile")],
)
def test_bad_losses_are_named(name, parameter, cause):
    with pytest.raises(ValueError, match=cause):
        get_loss(name, parameter)
