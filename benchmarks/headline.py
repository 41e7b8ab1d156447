"""The README's figures and picture, from the runs of the default call."""

import matplotlib.pyplot as plt
from matplotlib.ticker import PercentFormatter
from scipy.stats import gmean

from benchmarks.pages import README, rewrite, save, table


def write_real(report, harder):
    rows = [["model", "fewer leaves", "faster prediction", "change in test loss: median, worst"]]
    rows[0] += ["fewer leaves on six harder sets"]
    for family, part in report.groupby("family", sort=False):
        hard = harder.loc[harder["family"] == family, "smaller"]
        gains = [f"{gmean(part[figure]):.1f}x" for figure in ("smaller", "faster")]
        change = f"{part['rise'].median():+.1%}, {part['rise'].max():+.1%}"
        rows.append([family, *gains, change, f"{gmean(hard):.1f}x" if len(hard) else ""])
    rewrite(README, "real", table(rows))
    plot(report)


def write_synthetic(runs):
    broken = (runs["rise"] > 0.01).sum() or "none"
    text = (
        f"Of {len(runs)} synthetic runs, whose test loss is known closely, "
        f"{(runs['smaller'] > 1.001).sum()} gave a smaller model. The loss\nrose by more than the "
        f"promised 1% in {broken}, and by {runs['rise'].max():.1%} at most."
    )
    rewrite(README, "synthetic", text)


def plot(runs):
    """Draw every run: a row for each set, and a colour for each family."""
    figure, (size, loss) = plt.subplots(1, 2, figsize=(11, 4.6), sharey=True, layout="constrained")
    names = list(runs["set"].unique())
    for i, (family, part) in enumerate(runs.groupby("family", sort=False)):
        height = part["set"].map(names.index) + 0.18 * (i - 1.5)
        style = {"marker": "os^D"[i], "s": 20, "alpha": 0.8}
        size.scatter(part["smaller"], height, label=family, **style)
        loss.scatter(part["rise"], height, **style)
    size.set(xscale="log", xlabel="times fewer leaves", ylim=(len(names) - 0.5, -0.5))
    size.set_yticks(range(len(names)), names)
    size.xaxis.set_major_formatter("{x:,.0f}")
    loss.set(xlabel="change in test loss (left is better; dotted: the 1% tolerance)")
    loss.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    loss.axvline(0.01, color="grey", ls=":")
    for ax in (size, loss):
        for row in range(0, len(names), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.94", zorder=0)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    save(figure, "default-call")
