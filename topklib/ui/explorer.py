"""Sliders for λ and K: on real scores, and on a known distribution. Nothing trains as they move."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses import AnyLoss
from topklib.metrics import topk_labels
from topklib.sets import selector_grid
from topklib.sets.exploration import PlugIn, offered_ks
from topklib.sets.names import Names
from topklib.sets.nested import Rows
from topklib.sets.screening import screened, shared_groups
from topklib.theory import KnownProblem
from topklib.ui import style
from topklib.ui.experiment_plots import FIXED
from topklib.ui.panel import Panel

__all__ = ["bayes_selector_panel", "explore"]

_LAMS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
_ONE_SIZE = "K has one size, so there is nothing to choose and λ has no effect."
_Shown = tuple[dict[str, Any], list[str]]


def _sliders(lam: float, ks: list[int]) -> dict[str, Any]:
    low, high = np.log10([min(max(check.number(lam, "lam"), 1e-6), _LAMS[0]), max(lam, 1)])
    return {
        "lam": widgets.FloatLogSlider(lam, min=low, max=high, step=0.1, description="λ"),
        "k_max": widgets.SelectionSlider(options=ks, value=ks[-1], description="K up to"),
    }


def _switch_off_idle_lam(controls: dict[str, Any]) -> None:
    """λ has no effect while K has one size."""

    def switch(change: object = None) -> None:
        typed = "any_ks" in controls and controls["any_ks"].value.strip()
        controls["lam"].disabled = controls["k_max"].index == 0 and not typed

    switch()
    for name in controls.keys() - {"lam"}:
        controls[name].observe(switch, "value")


def _histogram_axes(axes: Axes, n: int, ks: list[int]) -> None:
    style.size_axis(axes, "chosen k")
    axes.set(xlim=(0.8, 1.25 * n), ylim=(0, 1.03), ylabel="share of inputs")
    if len(ks) <= 10:
        axes.set_xticks(ks)
        axes.set_xticks([], minor=True)


def _stems(sizes: np.ndarray, offset: float) -> tuple[np.ndarray, np.ndarray]:
    """A histogram as one broken line, which can show any K."""
    shares = np.bincount(sizes) / len(sizes)
    (ks,) = shares.nonzero()
    heights = np.column_stack([0 * ks, shares[ks], np.full(len(ks), np.nan)])
    return np.repeat(ks * offset, 3), heights.ravel()


def _typed_ks(text: str, n: int) -> list[int] | None:
    words = re.findall(r"[^\s,;{}\[\]()]+", text)
    valid = all(re.fullmatch(r"[0-9]{1,9}", word) and 1 <= int(word) <= n for word in words)
    return sorted(set(map(int, words))) if valid else None


def explore(
    scores: Array,
    labels: Array,
    features: Array = None,
    *,
    probabilities: bool = False,
    classes: Array = None,
    test_rows: Array = None,
    ks: Sequence[int] | None = None,
    lam: float = 0.05,
    loss: AnyLoss = "logistic",
    epochs: int | None = None,
    device: str = "auto",
    seed: int = 0,
    groups: Array = None,
    progress: bool = True,
    texts: Array = None,
) -> Panel:
    """Open the explorer for λ and K on scores of rows that your model was not trained on.

    It first trains a grid of selectors on all rows but `test_rows`, which are by default a random
    half and at most 10,000. Rows with the same entry in `groups`, or else exact repeats, stay on
    one side. The sliders then show those selectors and the plug-in rule on the test rows.
    With `texts`, one for each row, the easy and hard inputs are shown by their text.
    """
    rows = Rows.checked(scores, probabilities, features, labels, classes)
    names = Names.of(scores, labels, features, classes).classes
    if texts is not None:
        texts = np.asarray(texts, dtype=object)
        check.same_rows(rows.scores, "scores", texts, "texts")
        if texts.size != len(texts):
            raise ValueError(f"texts needs one text for each row, not the shape {texts.shape}")
    rows, n = screened(rows, groups), len(names)
    others, chosen = rows.split(test_rows, 0.5, seed)
    shared_groups(rows, others, chosen, given=groups is not None)
    fit, test = rows.take(others), rows.take(chosen)
    sizes = offered_ks(ks, n)
    controls = _sliders(lam, sizes)
    lams = sorted({*_LAMS, controls["lam"].value})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The (rows look like|scores are no better)")  # said above
        grid = selector_grid(
            fit.scores,
            fit.labels,
            test.scores,
            lams,
            sizes,
            features=fit.features,
            test_features=test.features,
            loss=loss,
            probabilities=probabilities,
            epochs=epochs,
            device=device,
            seed=seed,
            progress=progress,
            groups=np.arange(len(others)) if fit.groups is None else fit.groups,
        )
    drawn = "a random half" if len(chosen) > 0.4 * len(rows.scores) else "a random part"
    split = (
        f"Tested on {drawn if test_rows is None else 'the given part'} of the data: "
        f"{len(chosen):,} rows. The selectors saw only the other {len(others):,}."
    )
    texts = None if texts is None else texts.ravel()[chosen]
    return _explorer(controls, test, names, sizes, np.array(lams), grid, split, texts)


def _quoted(text: object) -> str:
    line = " ".join(str(text).split())
    return f"“{line[:200]}{'…' * (len(line) > 200)}”"


@style.styled
def _explorer(
    controls: dict[str, Any],
    test: Rows,
    names: np.ndarray,
    sizes: list[int],
    lams: np.ndarray,
    grid: np.ndarray,
    split: str,
    texts: np.ndarray | None,
) -> Panel:
    n, ranks, rule = len(names), test.ranks(), PlugIn(test)
    controls["any_ks"] = widgets.Text(description="or any K", placeholder="such as 1, 3, 10")
    accuracies, means = (grid >= ranks).mean(-1), grid.mean(-1)
    figure, (left, right) = style.panels(2, height=3.3)
    left.plot(
        np.arange(1, n + 1), np.bincount(ranks, minlength=n + 1)[1:].cumsum() / len(ranks), **FIXED
    )
    left.plot(
        means.ravel(),
        accuracies.ravel(),
        ".",
        color=style.GREY,
        alpha=0.6,
        label="all trained selectors",
    )
    style.size_axis(left)
    left.set(ylabel="test accuracy", xlim=(0.93, 1.07 * n))
    _histogram_axes(right, n, sizes)
    looks = {
        "trained": (style.BLUE, "o", 17, 0.93, "trained selector"),
        "plug_in": (style.ORANGE, "D", 8, 1.07, "plug-in rule"),  # fits inside the circle
    }
    points, stems = {}, {}
    for key, (colour, marker, width, _, label) in looks.items():
        (points[key],) = left.plot(
            [], [], marker, color=colour, markersize=width, markeredgecolor="white", label=label
        )
        (stems[key],) = right.plot(
            [], [], color=colour, linewidth=min(14, 36 / np.log(1.6 * n)), solid_capstyle="butt"
        )
    style.legend_below(figure, 4)
    by_doubt = np.argsort(-rule.covered[:, 0], kind="stable")
    examples = {
        word: by_doubt[int(share * len(ranks))]
        for word, share in (("An easy", 0.05), ("A middling", 0.6), ("A hard", 0.97))
    }
    rankings = {word: names[topk_labels(test.scores[[i]], n)[0]] for word, i in examples.items()}

    def update(lam: float, k_max: int, any_ks: str) -> _Shown:
        i, j, typed = (
            sizes.index(k_max),
            int(np.abs(np.log(lams / lam)).argmin()),
            _typed_ks(any_ks, n),
        )
        options = {"trained": sizes[: i + 1], "plug_in": typed or sizes[: i + 1]}
        chosen = {"trained": grid[i, j], "plug_in": rule.sizes(options["plug_in"], lam)}
        values: dict[str, float] = {}
        lines = [] if typed is not None else [f"K must list whole numbers from 1 to {n}."]
        for (key, ks), used in zip(chosen.items(), (lams[j], lam)):
            size, accuracy = float(ks.mean()), float(np.mean(ks >= ranks))
            points[key].set_data([size], [accuracy])
            stems[key].set_data(*_stems(ks, looks[key][3]))
            values |= {f"{key}_size": size, f"{key}_accuracy": accuracy}
            price = f"λ = {used:g}, " * (len(options[key]) > 1)
            setting = f"{price}K = {{{', '.join(map(str, options[key]))}}}"
            lines.append(
                f"{looks[key][4].capitalize()} at {setting}: "
                f"accuracy {accuracy:.3f} with {size:.2f} labels."
            )
        if all(len(each) == 1 for each in options.values()):
            lines.append(_ONE_SIZE)
        for word, row in examples.items():
            k = chosen["plug_in"][row]
            shown = style.listed(rankings[word][: min(k, 12)]) + ", …" * bool(k > 12)
            text = "" if texts is None else f" {_quoted(texts[row])},"
            lines.append(
                f"{word} input,{text} truly {style.listed([names[test.labels[row]]])}: the plug-in "
                f"rule takes k = {k}, {{{shown}}}, and the selector k = {chosen['trained'][row]}."
            )
        return values, [*lines, split]

    _switch_off_idle_lam(controls)
    moving = [*points.values(), *stems.values()]
    return Panel(controls, figure, moving, update, grid={"lam": lams.tolist(), "k_max": None})


@style.styled
def bayes_selector_panel(
    problem: KnownProblem, lam: float = 0.05, ks: Sequence[int] | None = None
) -> Panel:
    """The best k at each point of a problem in the plane, for a base that ranks perfectly."""
    if problem.x.shape[1] != 2:
        raise ValueError(f"the inputs must lie in the plane, but have shape {problem.x.shape}")
    rule, n = PlugIn(Rows.checked(problem.p, True)), problem.p.shape[1]
    sizes = offered_ks(ks, n)
    figure, (left, right) = style.panels(2, height=3.8)
    colours = colormaps["viridis"](np.linspace(0.92, 0, len(sizes)))
    dots = [
        left.plot([], [], "s", color=c, markersize=4, markeredgewidth=0, label=f"k = {k}")[0]
        for k, c in zip(sizes, colours)
    ]
    left.set(xlim=(-3, 3), ylim=(-3, 3), xlabel="x₁", ylabel="x₂")
    _histogram_axes(right, n, sizes)
    (stems,) = right.plot([], [], color=style.BLUE, linewidth=18, solid_capstyle="butt")
    figure.legend(loc="outside lower center", ncols=min(len(sizes), 8), markerscale=3)

    def update(lam: float, k_max: int) -> _Shown:
        chosen = rule.sizes(sizes[: sizes.index(k_max) + 1], lam)
        for k, line in zip(sizes, dots):
            line.set_data(*problem.x[chosen == k].T)
        stems.set_data(*_stems(chosen, 1))
        size = float(chosen.mean())
        accuracy = float(rule.covered[np.arange(len(chosen)), chosen - 1].mean())
        price = f" at λ = {lam:g}" * (k_max > sizes[0])
        text = f"The Bayes selector{price}: accuracy {accuracy:.3f} with {size:.2f} labels."
        return {"size": size, "accuracy": accuracy}, [text] + [_ONE_SIZE] * (k_max == sizes[0])

    controls = _sliders(lam, sizes)
    _switch_off_idle_lam(controls)
    return Panel(controls, figure, [*dots, stems], update)
