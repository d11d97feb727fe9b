"""The figures that the README and docs/results.md state are those of the tables in figures/."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.conftest import ROOT
from topklib.course import notebooks
from topklib.experiments import RECIPES, chosen_setting

README, RESULTS = (
    (ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/results.md")
)
LESSON = "\n".join(c.source for c in notebooks.read(ROOT / "notebooks/6_experiments.ipynb").cells)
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
    np.testing.assert_allclose(headline, means, rtol=2e-5)

    claims = stored("against_the_paper", "data")
    for (data, recipe), runs in stored("lambda").groupby(["data", "recipe"]):
        curve = runs.groupby("lam")[["coverage", "mean_size"]].mean().sort_values("coverage")
        size = np.interp(claims.coverage[data], curve.coverage, curve.mean_size)
        assert claims[recipe][data] == pytest.approx(size / claims.fixed_size[data], abs=2e-5)


def test_the_literal_recipes_range():
    runs, chosen = stored("open_choices"), stored("chosen_setting", "data")
    pd.testing.assert_frame_equal(chosen_setting(runs).sort_index(), chosen, rtol=2e-5)
    settings = ["standardise", "base_epochs", "hidden", "epochs"]
    assert (runs.groupby(["data", *settings]).seed.nunique() == 3).all()
    full = printed(RESULTS, "The literal recipe")
    taught = printed(LESSON, "The literal recipe on six data sets")
    rows = printed(RESULTS, "Training rows and test rows")
    for title, data in DATA.items():
        line, own = chosen.loc[data], runs[runs.data == data]
        best, ratio, worst = (f"{x:.2f}" for x in (line.best, line.test_ratio, line.worst))
        seeds = own[(own[settings] == line[settings]).all(axis=1)].test_ratio
        assert list(taught.loc[title]) == [best, f"**{ratio}**", worst]
        assert list(full.loc[title]) == [
            *(best, f"**{ratio}** ({line.test_coverage:.1%})", worst),
            f"{seeds.min():.2f} to {seeds.max():.2f}",
            "standardised" if line.standardise else "raw",
            *(str(line[name]) for name in settings[1:]),
        ]
        means = own.drop(columns="data").groupby(settings).mean()
        least = means.loc[means.training_ratio.idxmin()]
        assert list(rows.loc[title]) == [
            f"{least[f'{part}_ratio']:.2f} ({least[f'{part}_coverage']:.1%})"
            for part in ("training", "test")
        ]


def test_the_selectors_sizes():
    headline, full = stored("headline", "data", "recipe"), printed(RESULTS, "Three repairs")
    taught = printed(LESSON, "Which repair reaches the half?")
    recipes = [name.strip("`") for name in full]
    assert recipes == list(RECIPES)
    for title, data in DATA.items():
        lines = headline.loc[data].loc[recipes]
        cells = [f"{line.over_fixed:.2f} ({line.coverage:.1%})" for line in lines.itertuples()]
        assert list(full.loc[title]) == cells
        assert [cell.strip("*") for cell in taught.loc[title]] == [x.split()[0] for x in cells[2:]]
    scores, linear = (
        "{:.2f} to {:.2f}".format(*headline.xs(recipe, level=1).over_threshold.agg(["min", "max"]))
        for recipe in ("scores", "linear")
    )
    assert says(
        RESULTS, f"needs {scores} times the labels of one softmax threshold, and `linear` {linear}."
    )


def test_the_headline():
    short, chosen = printed(README, "Headline figures"), stored("chosen_setting", "data")
    shares = stored("headline", "data", "recipe").over_fixed
    for title, data in DATA.items():
        line, repaired = chosen.loc[data], [f"{shares[data, r]:.2f}" for r in ("scores", "linear")]
        span = f"{line.best:.2f}–{line.worst:.2f}"
        assert list(short[title][:4]) == [f"{line.test_ratio:.2f}", span, *repaired]
    others = chosen.test_ratio.drop("letter")
    assert says(README, f"elsewhere needs {others.min():.2f} to {others.max():.2f} times")


def test_the_causes():
    steps = stored("causes").query("data != 'letter'").pivot(index="data", columns="step")
    factor, coverage = steps.factor, steps.coverage
    gain = 100 * (coverage["costs out of fold"] - coverage["the literal recipe"])
    assert says(RESULTS, f"raise it by {gain.min():.0f} to {gain.max():.0f} points")
    assert (steps.over_threshold["costs out of fold"] > 1.4).all()
    for step in ("a start from the plug-in rule", "a linear price", "every k"):
        saved = 100 * (1 - factor[step])
        assert says(RESULTS, f"saves {saved.min():.0f} to {saved.max():.0f}%")
    moved = 100 * (factor["sorted scores as input"] - 1).abs().max()
    assert says(RESULTS, f"move the ratio by at most {moved:.0f}%")
    assert (factor["no estimation: the threshold"] - 1).abs().max() < 0.01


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
        assert printed(README, "Headline figures")[title].iloc[-1] == f"{ours.ratio:.2f}"
        threshold = sizes.matched_size[data, "scores", "threshold"]
        assert ours.ratio == pytest.approx(ours.matched_size / threshold, abs=1e-6)
    adaptive, fixed = sizes.mean_size["letter", "features"][["AdaptiveTopK", "fixed top-k"]]
    assert says(README, f"about {adaptive:.1f} labels; fixed top-k needs {fixed:.0f}")
