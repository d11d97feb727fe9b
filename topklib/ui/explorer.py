"""Sliders for λ and K: on real scores, and on a known distribution. Nothing trains as they move."""

import re
from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes

from topklib import _checks as check
from topklib._checks import Array
from topklib.costs import cheapest_k, sorted_ks
from topklib.losses import AnyLoss
from topklib.metrics import topk_labels
from topklib.multilabel.metrics import row_metrics
from topklib.sets import selector_grid
from topklib.sets.names import Names
from topklib.sets.nested import Rows
from topklib.sets.screening import screened, shared_groups
from topklib.theory import KnownProblem
from topklib.ui import style
from topklib.ui.panel import Panel, Shown

_LAMS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
_ONE_SIZE = "K has one size, so there is nothing to choose and λ has no effect."
_EXAMPLES = {"An easy": 0.05, "A middling": 0.6, "A hard": 0.97}
"""The share of the inputs of which the base is surer."""
_RULES: dict[str, Any] = {
    "trained": {"color": style.BLUE, "marker": "o", "ms": 17, "label": "trained selector"},
    "plug_in": {"color": style.ORANGE, "marker": "D", "ms": 8, "label": "plug-in rule"},
}


class _Choice:
    """The sliders for λ and K, and the plug-in rule on rows that are sorted once."""

    def __init__(self, rows: Rows, lam: float, ks: Sequence[int] | None) -> None:
        self.n = rows.scores.shape[1]
        # With two classes the paper's K has one size, which would leave nothing to explore.
        self.ks = sorted_ks([1, 2] if ks is None and self.n == 2 else ks, self.n)
        self.covered = np.asfortranarray(np.exp(rows.log_probabilities(ordered=True)).cumsum(1))
        low, high = np.log10([np.clip(check.number(lam, "lam"), 1e-6, _LAMS[0]), max(lam, 1)])
        self.lam = widgets.FloatLogSlider(lam, min=low, max=high, step=0.1, description="λ")
        k_max = widgets.SelectionSlider(options=self.ks, value=self.ks[-1], description="K up to")
        self.controls = {"lam": self.lam, "k_max": k_max}
        k_max.observe(self.switch_off_idle_lam, "value")
        self.switch_off_idle_lam()

    def switch_off_idle_lam(self, change: object = None) -> None:
        typed = "any_ks" in self.controls and self.controls["any_ks"].value.strip()
        self.lam.disabled = self.controls["k_max"].index == 0 and not typed

    def plug_in(self, ks: Sequence[int], lam: float, price: str = "log") -> np.ndarray:
        return cheapest_k(torch.from_numpy(self.covered), ks, lam, price).cpu().numpy()

    def histogram_axes(self, axes: Axes) -> None:
        style.size_axis(axes, "chosen k")
        axes.set(xlim=(0.8, 1.25 * self.n), ylim=(0, 1.03), ylabel="share of inputs")
        axes.set_xticks([], minor=True)


def _tick(axes: Axes, ks: list[int]) -> None:
    """A tick at each k, with a number unless the next is too near. A change redraws the axes."""
    if axes.get_xticks().tolist() != ks:
        room = np.diff(np.log(ks), append=np.inf) / np.ptp(np.log(axes.get_xlim()))
        axes.set_xticks(ks, np.where(room > 0.05, np.array(ks, str), ""))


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
    probabilities: bool | None = None,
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
    rows = screened(Rows.checked(scores, probabilities, features, labels, classes), groups)
    names = Names.of(scores, labels, features, classes).classes
    texts = None if texts is None else np.asarray(texts, dtype=object)
    if texts is not None and texts.shape != rows.labels.shape:
        raise ValueError(f"texts has shape {texts.shape}, and needs {rows.labels.shape}")
    others, chosen = rows.split(test_rows, 0.5, seed)
    shared_groups(rows, others, chosen, given=groups is not None)
    fit, test = rows.take(others), rows.take(chosen)
    choice = _Choice(test, lam, ks)
    lams = sorted({*_LAMS, choice.lam.value})
    given: dict[str, Any] = {"features": fit.features, "test_features": test.features}
    given["groups"] = np.arange(len(others)) if fit.groups is None else fit.groups
    given |= {"probabilities": rows.probabilities, "loss": loss, "epochs": epochs}
    given |= {"device": device, "seed": seed, "progress": progress}
    grid = selector_grid(fit.scores, fit.labels, test.scores, lams, choice.ks, **given)
    part = "a random half" if len(chosen) > 0.4 * len(rows.scores) else "a random part"
    split = (
        f"Tested on {part if test_rows is None else 'the given part'} of the data: "
        f"{len(chosen):,} rows. The selectors saw only the other {len(others):,}."
    )
    examples = _examples(choice, test, names, None if texts is None else texts[chosen])
    return _explorer(choice, test.ranks(), np.array(lams), grid, examples, split)


def _examples(choice: _Choice, test: Rows, names: np.ndarray, texts: Array) -> list[tuple]:
    """For each example: its row, the words that introduce it, and its classes, best first."""
    examples, by_doubt = [], np.argsort(-choice.covered[:, 0], kind="stable")
    for kind, share in _EXAMPLES.items():
        row = by_doubt[int(share * len(by_doubt))]
        text = "" if texts is None else f" “{style.shortened(texts[row], 200)}”,"
        words = f"{kind} input,{text} truly {style.listed([names[test.labels[row]]])}"
        examples.append((row, words, names[topk_labels(test.scores[[row]], choice.n)[0]]))
    return examples


@style.styled
def _explorer(
    choice: _Choice, ranks: np.ndarray, lams: np.ndarray, grid: Array, examples: list, split: str
) -> Panel:
    n = choice.n
    figure, (left, right) = style.panels(2, height=3.3)
    fixed = np.bincount(ranks, minlength=n + 1)[1:].cumsum() / len(ranks)
    left.plot(np.arange(1, n + 1), fixed, **style.FIXED)
    means, accuracies = grid.mean(-1).ravel(), (grid >= ranks).mean(-1).ravel()
    left.plot(means, accuracies, ".", color=style.GREY, alpha=0.6, label="all trained selectors")
    style.size_axis(left)
    left.set(ylabel="test accuracy", xlim=(0.93, 1.07 * n))
    choice.histogram_axes(right)
    points, stems, width = {}, {}, min(14, 36 / np.log(1.6 * n))
    for rule, look in _RULES.items():
        (points[rule],) = left.plot([], [], linestyle="", markeredgecolor="white", **look)
        (stems[rule],) = right.plot([], [], color=look["color"], lw=width, solid_capstyle="butt")
    style.legend_below(figure, 4)

    def update(lam: float, k_max: int, any_ks: str) -> Shown:
        i, j = choice.ks.index(k_max), np.abs(np.log(lams / lam)).argmin()
        typed, prefix = _typed_ks(any_ks, n), choice.ks[: i + 1]
        _tick(right, sorted({*choice.ks, *(typed or ())}))
        sizes = {"trained": grid[i, j], "plug_in": choice.plug_in(typed or prefix, lam)}
        settings = {"trained": (prefix, lams[j], 0.93), "plug_in": (typed or prefix, lam, 1.07)}
        values: dict[str, float] = {}
        lines = [f"K must list whole numbers from 1 to {n}."] if typed is None else []
        for rule, (ks, used, offset) in settings.items():
            size, accuracy = float(sizes[rule].mean()), float(np.mean(sizes[rule] >= ranks))
            points[rule].set_data([size], [accuracy])
            stems[rule].set_data(*_stems(sizes[rule], offset))
            values |= {f"{rule}_size": size, f"{rule}_accuracy": accuracy}
            price = f"λ = {used:g}, " if len(ks) > 1 else ""
            subject = f"{_RULES[rule]['label'].capitalize()} at {price}K = {{{style.listed(ks)}}}"
            lines.append(f"{subject}: accuracy {accuracy:.3f} with {size:.2f} labels.")
        if len(prefix) == len(typed or prefix) == 1:
            lines.append(_ONE_SIZE)
        for row, words, ranking in examples:
            k, trained = sizes["plug_in"][row], sizes["trained"][row]
            shown = style.listed([*ranking[:12], "…"] if k > 12 else ranking[:k])
            takes = f"the plug-in rule takes k = {k}, {{{shown}}}, and the selector k = {trained}"
            lines.append(f"{words}: {takes}.")
        return values, [*lines, split]

    controls = choice.controls
    controls["any_ks"] = widgets.Text(description="or any K", placeholder="such as 1, 3, 10")
    controls["any_ks"].observe(choice.switch_off_idle_lam, "value")
    moving = [*points.values(), *stems.values()]
    return Panel(controls, figure, moving, update, grid={"lam": lams.tolist(), "k_max": None})


@style.styled
def bayes_selector_panel(
    problem: KnownProblem, lam: float = 0.05, ks: Sequence[int] | None = None
) -> Panel:
    """The best k at each point of a problem in the plane, for a base that ranks perfectly."""
    if problem.x.shape[1] != 2:
        raise ValueError(f"the inputs must lie in the plane, but have shape {problem.x.shape}")
    choice, dots = _Choice(Rows.checked(problem.p, True), lam, ks), {}
    figure, (left, right) = style.panels(2, height=3.8)
    colours = colormaps["viridis"](np.linspace(0.92, 0, len(choice.ks)))
    for k, colour in zip(choice.ks, colours, strict=True):
        (dots[k],) = left.plot([], [], "s", color=colour, ms=4, mew=0, label=f"k = {k}")
    left.set(xlim=(-3, 3), ylim=(-3, 3), xlabel="x₁", ylabel="x₂")
    choice.histogram_axes(right)
    _tick(right, choice.ks)
    (stems,) = right.plot([], [], color=style.BLUE, linewidth=18, solid_capstyle="butt")
    figure.legend(loc="outside lower center", ncols=min(len(dots), 8), markerscale=3)

    def update(lam: float, k_max: int) -> Shown:
        sizes = choice.plug_in([k for k in choice.ks if k <= k_max], lam)
        for k, line in dots.items():
            line.set_data(*problem.x[sizes == k].T)
        stems.set_data(*_stems(sizes, 1))
        size = float(sizes.mean())
        accuracy = float(choice.covered[np.arange(len(sizes)), sizes - 1].mean())
        values = {"size": size, "accuracy": accuracy}
        result = f"accuracy {accuracy:.3f} with {size:.2f} labels."
        if k_max == choice.ks[0]:
            return values, [f"The Bayes selector: {result}", _ONE_SIZE]
        return values, [f"The Bayes selector at λ = {lam:g}: {result}"]

    return Panel(choice.controls, figure, [*dots.values(), stems], update)


@style.styled
def list_panel(
    scores: Array, relevant: Array, lam: float = 0.05, ks: Sequence[int] | None = None
) -> Panel:
    """The length of each multilabel row's list under a price λ for each label, beside fixed k.

    The plug-in rule takes the softmax of the (N, L) scores for the normalised marginals, which is
    what "pal_n" learns. K is by default the paper's powers of two.
    """
    choice = _Choice(Rows.checked(scores, None), lam, ks)
    recalls = row_metrics(scores, relevant, range(1, choice.n + 1))[1].numpy()
    fixed, every_k = np.nanmean(recalls, 0), np.arange(1, choice.n + 1)
    figure, (left, right) = style.panels(2, height=3.8)
    left.plot(every_k, fixed, color=style.BLACK, label="fixed k")
    (point,) = left.plot([], [], linestyle="", **_RULES["plug_in"])
    style.size_axis(left, "mean length")
    left.set(ylabel="mean recall")
    choice.histogram_axes(right)
    _tick(right, choice.ks)
    (stems,) = right.plot([], [], color=style.ORANGE, linewidth=10, solid_capstyle="butt")
    style.legend_below(figure)

    def update(lam: float, k_max: int) -> Shown:
        sizes = choice.plug_in([k for k in choice.ks if k <= k_max], lam, "linear")
        length, recall = sizes.mean(), np.nanmean(recalls[np.arange(len(sizes)), sizes - 1])
        point.set_data([length], [recall])
        stems.set_data(*_stems(sizes, 1))
        same = np.interp(length, every_k, fixed)
        line = (
            f"Recall {recall:.3f} with {length:.2f} labels. As many in every row give {same:.3f}."
        )
        values = {"length": length, "recall": recall, "fixed_recall": same}
        return values, [line, _ONE_SIZE] if k_max == choice.ks[0] else [line]

    return Panel(choice.controls, figure, [point, stems], update)
