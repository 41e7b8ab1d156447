"""Write a benchmark's tables and plots into its page of the docs."""

import platform
import re
from importlib.metadata import packages_distributions, version
from pathlib import Path

from joblib import Parallel, delayed, parallel_config

DOCS = Path(__file__).parents[1] / "docs"
README = DOCS.parent / "README.md"


def each(function, arguments):
    """Return the results of runs that share the cores, each on one thread."""
    with parallel_config("loky", inner_max_num_threads=1):
        return Parallel(n_jobs=-1, verbose=5, batch_size=1)(
            delayed(function)(*a) for a in arguments
        )


def publish(page, parts, names):
    """Run the named parts, or all, and write the sections that each returns."""
    for name in names or parts:
        for marker, text in parts[name]().items():
            rewrite(page, marker, text)


def table(rows):
    """Return the rows, of which the first is the header, as a Markdown table."""
    header, *body = rows
    lines = [header, ["---"] * len(header), *body]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def rewrite(page, marker, text):
    """Replace what stands between ``<!-- marker -->`` and the next ``<!-- end -->``."""
    path, start = DOCS / page, f"<!-- {marker} -->"
    before, rest = path.read_text(encoding="utf-8").split(start)
    after = rest.split("<!-- end -->", 1)[1]
    path.write_text(f"{before}{start}\n\n{text}\n\n<!-- end -->{after}", encoding="utf-8")


def save(figure, name):
    """Store a matplotlib figure as docs/images/NAME.png."""
    (DOCS / "images").mkdir(exist_ok=True)
    figure.savefig(DOCS / "images" / f"{name}.png", dpi=100)


def machine(*libraries):
    """Return a sentence that names the processor and the versions."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {_version(name)}" for name in libraries)
    return (
        f"Measured on {model[1] if model else platform.machine()} with Python "
        f"{platform.python_version()}, {versions}."
    )


def _version(module):
    # A module can come from several distributions, as xgboost does.
    return version(packages_distributions()[module][0])
