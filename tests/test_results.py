"""The figures that the README and docs/results.md state are those of the tables in figures/."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.conftest import ROOT
from topklib.course import notebooks
from topklib.experiments import RECIPES

README, RESULTS = (
    (ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/results.md")
)
DATA = {
    "Letter": "letter",
    "Banking77": "banking77",
    "CIFAR-10": "cifar10",
    "CIFAR-100": "cifar100",
    "CIFAR-100, DINOv2": "cifar100-dinov2",
    "Tiny ImageNet": "tiny-imagenet",
}


def stored(name, *index):
    table = pd.read_csv(ROOT / "figures" / f"{name}.csv")
    return table.set_index(list(index)).sort_index() if index else table


def printed(page, heading):
    """The first table after a heading, as text, indexed by its first column."""
    lines = re.search(r"(?:^\|.*\n)+", page.split(f"# {heading}\n")[1], re.M)[0].splitlines()
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return pd.DataFrame(rows, columns=head).set_index(head[0])


def says(page, words):
    return words in " ".join(page.split())


def test_the_summaries_follow_from_the_single_runs():
    runs = stored("figure1")
    longest = runs.ks.str.len()
    runs = runs[longest == longest.groupby(runs.data).transform("max")]
    assert all(seeds == [0, 1, 2] for seeds in runs.groupby(["data", "recipe"]).seed.agg(list))
    runs = runs.assign(
        over_fixed=runs.mean_size / runs.fixed_size,
        over_threshold=runs.mean_size / runs.threshold_size,
    )
    headline = stored("headline", "data", "recipe")
    means = runs.groupby(["data", "recipe"])[headline.columns].mean()
    np.testing.assert_allclose(headline, means, rtol=0, atol=1.5e-6)

    claims = stored("against_the_paper", "data")
    for (data, recipe), runs in stored("lambda").groupby(["data", "recipe"]):
        curve = runs.groupby("lam")[["coverage", "mean_size"]].mean().sort_values("coverage")
        size = np.interp(claims.coverage[data], curve.coverage, curve.mean_size)
        assert claims[recipe][data] == pytest.approx(size / claims.fixed_size[data], abs=2e-5)


def test_the_selectors_sizes():
    headline = stored("headline", "data", "recipe")
    short, full = printed(README, "Headline figures"), printed(RESULTS, "The paper's experiment")
    lesson = notebooks.read(ROOT / "notebooks" / "6_experiments.ipynb")
    taught = printed(
        "\n".join(cell.source for cell in lesson.cells), "Which recipe reaches the half?"
    )
    recipes = [name.strip("`") for name in full]
    assert recipes == list(RECIPES)
    for title, data in DATA.items():
        lines = headline.loc[data].loc[recipes]
        cells = [f"{line.over_fixed:.2f} ({line.coverage:.1%})" for line in lines.itertuples()]
        assert list(full.loc[title]) == cells
        del cells[recipes.index("features")]
        assert [cell.replace("*", "") for cell in taught.loc[title]] == cells
        assert list(short[title][:3]) == [cell.split()[0] for cell in cells]
    scores, linear = (
        "{:.2f} to {:.2f}".format(*headline.xs(recipe, level=1).over_threshold.agg(["min", "max"]))
        for recipe in ("scores", "linear")
    )
    assert says(
        RESULTS, f"needs {scores} times the labels of one softmax threshold, and `linear` {linear}."
    )


def test_the_causes():
    steps = stored("causes").query("data != 'letter'").pivot(index="data", columns="step")
    factor, coverage = steps.factor, steps.coverage
    gain = 100 * (coverage["costs out of fold"] - coverage["the literal recipe"])
    assert says(RESULTS, f"raise it by {gain.min():.0f} to {gain.max():.0f} points")
    assert (factor["costs out of fold"] > 1).all()
    order = factor.apply(lambda row: list(row.sort_values().index[:2]), axis=1)
    assert order.pop("cifar10") == ["sorted scores as input", "every k"]
    assert all(each == ["sorted scores as input", "a linear price"] for each in order)
    grid = 100 * (1 - factor["every k"])
    assert says(RESULTS, f"| {grid.min():.0f} to {grid.max():.0f}% of the size")
    early = 100 * (factor["training that stops early"] - 1).abs().max()
    assert says(RESULTS, f"by at most {early:.0f}%, either way")
    assert (factor["no estimation: the threshold"] - 1).abs().max() < 0.015


def test_the_accuracy_of_the_base():
    table, accuracy = printed(RESULTS, "Results"), stored("base_accuracy", "data")
    rows = stored("figure1").groupby("data").counts.first().str.split()
    assert [name.split(" (")[0] for name in table.index] == list(DATA)
    for data, (split, *_, top1) in zip(DATA.values(), table.to_numpy(), strict=True):
        assert top1 == " / ".join(f"{x:.3f}" for x in accuracy.loc[data])
        assert split.endswith(f"/ {sum(map(int, rows[data])):,}")


def test_the_sizes_beside_the_papers_claims():
    table, claims = (
        printed(RESULTS, "Beside the paper's claims"),
        stored("against_the_paper", "data"),
    )
    assert list(table.index) == list(DATA)
    for title, (coverage, _, *measured) in table.iterrows():
        line = claims.loc[DATA[title]]
        assert coverage == f"{line.coverage:.0%}"
        assert measured == [f"{x:.2f}" for x in (line.scores, line.linear, line.threshold)]
    assert set(claims.index[claims.linear <= 0.55]) == {"banking77", "cifar100-dinov2"}


def test_what_shifted_weights_gain():
    costs = stored("selector_losses").pivot_table("cost", ["data", "loss"], "shift")
    gain = np.ceil(1000 * (costs[False] - costs[True]).max()) / 1000
    assert says(RESULTS, f"lower no mean cost by more than {gain:.3f}.")


def test_the_multilabel_table():
    table = printed(RESULTS, "Multilabel reductions")
    lines = stored("multilabel").query("data == 'bibtex'")
    assert table.size == len(lines)
    for line in lines.itertuples():
        bold = "**" * line.within_noise
        cell = table.loc[f"`{line.method}`", f"{line.metric[0].upper()}@{line.k}"]
        assert cell == f"{bold}{line.value:.3f}{bold}"
    first, widths = (lines.metric == "precision") & (lines.k == 1), lines.high - lines.value
    assert says(RESULTS, f"are ±{widths[first].max():.2f} for P@1")
    assert says(RESULTS, f"at most ±{np.ceil(1000 * widths[~first].max()) / 1000:.3f} for the")


def test_the_sets_for_a_stated_coverage():
    sizes = stored("set_sizes", "data", "input", "method")
    table = printed(RESULTS, "Sets for a stated coverage")
    for title in table:
        data = DATA[title]
        ours = sizes.loc[data, "features", "AdaptiveTopK"]
        size = sizes.loc[data].matched_size.map("{:.2f}".format)
        assert table[title].to_dict() == {
            "Coverage": f"{ours.matched_coverage:.0%}",
            "Fixed top-k": size["scores", "fixed top-k"],
            "APS": size["scores", "APS"],
            "RAPS": size["scores", "RAPS"],
            "Threshold": size["scores", "threshold"],
            "Threshold with temperature": size["scores", "threshold with temperature"],
            "`AdaptiveTopK`, scores alone": size["scores", "AdaptiveTopK"],
            "**`AdaptiveTopK` with features**": f"**{ours.matched_size:.2f}**",
            "The same, over the threshold's": (
                f"{ours.ratio:.2f} ({ours.ratio_low:.2f}–{ours.ratio_high:.2f})"
            ),
            "What it delivers, as calibrated": f"{ours.mean_size:.2f} at {ours.coverage:.2%}",
            "The second model's own threshold": size["features", "second model's own threshold"],
        }
        assert printed(README, "Headline figures")[title].iloc[3] == f"{ours.ratio:.2f}"
        threshold = sizes.matched_size[data, "scores", "threshold"]
        assert ours.ratio == pytest.approx(ours.matched_size / threshold, abs=1e-6)
    adaptive, fixed = sizes.mean_size["letter", "features"][["AdaptiveTopK", "fixed top-k"]]
    assert says(README, f"about {adaptive:.1f} labels; fixed top-k needs {fixed:.0f}")
