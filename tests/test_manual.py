"""The manual's examples and the tutorials run. These are slow: `pytest -m manual` selects them."""

import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks.data import FOLDER

ROOT = Path(__file__).parents[1]
CODE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

CONVERTING = {"deployment.md", "7-deployment.ipynb"}  # these run under the converters' marker


def blocks(page):
    return CODE.findall(page.read_text(encoding="utf-8"))


def marked(path):
    mark = pytest.mark.converters if path.name in CONVERTING else pytest.mark.manual
    return pytest.param(path, marks=mark, id=path.name)


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if blocks(page)])
def test_examples_run(page, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    with np.errstate():  # importing emlearn sets NumPy to raise
        for block in blocks(page):
            exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("path", [marked(path) for path in sorted(ROOT.glob("notebooks/*.ipynb"))])
def test_tutorial_runs(path, monkeypatch):
    if not (FOLDER / "magic.parquet").exists():
        pytest.skip("needs magic.parquet in the folder that CVXPRUNE_DATA names")
    notebook = pytest.importorskip("nbformat").read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in code), "store the outputs of a full run"
    monkeypatch.setenv("CVXPRUNE_DATA", str(FOLDER.resolve()))
    monkeypatch.setenv("CVXPRUNE_QUICK", "1")
    pytest.importorskip("nbclient").execute(notebook, cwd=path.parent, timeout=600)
