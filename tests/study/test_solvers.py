"""The solver study: real answers, and failures, hangs and crashes as rows."""

import multiprocessing
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from cvxprune import ConstrainedExponential, PenalizedMSE, compare_solvers

pytestmark = pytest.mark.slow

H = np.random.default_rng(0).normal(size=(60, 6))
y = np.sign(H[:, :3].sum(axis=1))


def test_answers_are_the_solvers_own():
    problems = {"<i>squared": PenalizedMSE(H, y), "exponential": ConstrainedExponential(H, y)}
    solvers = {"clarabel": {}, "SCS": {"max_iters": 2}, "OSQP": {}, "ACTIVE_SET": {}}
    study = compare_solvers(problems, budget=lambda p: p.n_learners / 6, solvers=solvers)
    table = study.table.set_index(["solver", "problem", "form"]).sort_index()
    for name, problem in problems.items():
        literal = problem.to_cvxpy(budget=1).solve("CLARABEL")
        assert table.loc["CLARABEL", name]["objective"].tolist() == pytest.approx([literal] * 2)
    assert table.loc["CLARABEL"]["solved"].all()
    assert not table.loc["SCS"].xs("literal", level="form")["solved"].any()
    assert table.loc["OSQP", "exponential"]["status"].tolist() == ["unsupported", "optimal"]
    assert table.loc["ACTIVE_SET"]["status"].tolist() == ["unsupported", "optimal"] * 2
    assert table.loc["ACTIVE_SET"]["solved"].tolist() == [False, True] * 2
    assert "<i>" not in study._repr_html_()

    panels = pytest.importorskip("matplotlib.figure").Figure().subplots(2)
    study.plot(panels[0]), study.plot_profile(panels[1])
    panels[0].figure.draw_without_rendering()
    ends = {line.get_label(): line.get_ydata()[-1] for line in panels[1].lines}
    assert (ends["CLARABEL, literal"], ends["OSQP, literal"]) == (1, 0.5)


def test_a_hang_and_a_crash_are_rows():
    class Faulty(PenalizedMSE):
        def solve_raw(self, solver, **options):
            if solver == "SCS":
                time.sleep(600)
            os._exit(1)

    options = {"solvers": ["SCS", "OSQP"], "forms": ["reduced"], "time_limit": 2}
    before = set(multiprocessing.active_children())
    study = compare_solvers(Faulty(H, y), **options)
    assert study.table["status"].tolist() == ["time_limit", "crashed"]
    assert set(multiprocessing.active_children()) <= before


def test_a_script_needs_no_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import cvxprune\n"
        "problem = cvxprune.PenalizedMSE([[1.0], [2.0]], [1, 2], constraints=lambda a: [a <= 9])\n"
        "print(*cvxprune.compare_solvers(problem, penalty=0.1, solvers=['CLARABEL']).table.solved)"
    )
    assert subprocess.check_output([sys.executable, script], text=True).split() == ["True"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solvers": ["NONE"]}, "not installed"),
        ({"forms": ["dual"]}, "forms"),
        ({"time_limit": 0}, "time_limit"),
        ({"penalty": 1, "budget": 1}, "exactly one"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        compare_solvers(PenalizedMSE(H, y), **options)
