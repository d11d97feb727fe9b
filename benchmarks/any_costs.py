"""Selectors for other costs: deferral to people, threshold sets, and multilabel lists."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.feature_extraction.text import TfidfTransformer

import topklib as tk
from benchmarks.measure import Result
from topklib import multilabel, sets, theory
from topklib.sets.evaluation import half_width

OPTIONS: dict[str, Any] = {"device": "cpu", "progress": False}
THRESHOLDS = (0.3, 0.1, 0.03, 0.01, 0.003)
# The learning rate and the penalty that `compare_reductions` takes for "pal_n".
ADAM = {"yeast": (0.01, 0.1), "bibtex-train": (0.1, 3e-5)}


def _sorted_logs(logits: np.ndarray) -> np.ndarray:
    return np.sort(log_softmax(logits, 1))[:, ::-1][:, :32].clip(min=-20)


def _halves(rows: int) -> list[tuple[np.ndarray, np.ndarray]]:
    first, second = np.split(np.random.default_rng(0).permutation(rows), 2)
    return [(first, second), (second, first)]


def _cross_fitted(x: np.ndarray, costs: np.ndarray, **options: Any) -> np.ndarray:
    """Each row's scores from a selector that was trained on the other half."""
    scores = np.empty(costs.shape)
    for fit, new in _halves(len(x)):
        model = tk.train_selector(x[fit], costs[fit], **options, **OPTIONS)
        scores[new] = tk.predict_scores(model, x[new])
    return scores


def _below_best_threshold(confidence: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Whether each row is deferred by the threshold that is best on the other half."""
    defers = np.empty(len(costs), dtype=int)
    for fit, new in _halves(len(costs)):
        order = fit[confidence[fit].argsort()]
        last = (costs[order, 1] - costs[order, 0]).cumsum().argmin()
        defers[new] = confidence[new] <= confidence[order[last]]
    return defers


def deferral(folder: Path) -> Iterator[Result | str]:
    stored, counts = np.load(folder / "cifar10-probabilities.npz"), "cifar10h-counts.npz"
    p, labels, votes = stored["scores"], stored["labels"], np.load(folder / counts)["counts"]
    votes, rows, x = votes / votes.sum(1, keepdims=True), np.arange(len(p)), _sorted_logs(np.log(p))
    for price in (0, 0.05, 0.1):
        costs = np.column_stack([p.argmax(1) != labels, 1 - votes[rows, labels] + price])
        threshold = costs[rows, _below_best_threshold(p.max(1), costs)]
        selector = costs[rows, _cross_fitted(x, costs).argmax(1)]
        means = " ".join(f"{c.mean():.4f}" for c in (*costs.T, threshold, selector))
        yield f"price {price}: model, person, threshold and selector cost {means}"
        name = (
            f"selector over threshold (their difference is ±{half_width(selector - threshold):.4f})"
        )
        yield Result(name, selector.mean() / threshold.mean(), 1.05)
    # With the votes as p(y|x), the person is a second draw from it.
    costs = np.column_stack([1 - votes[rows, p.argmax(1)], 1.05 - (votes**2).sum(1)]) / 1.05
    for name in ("logistic", "sum_exp", "gce", "mae"):
        scores = _cross_fitted(x, costs, loss=name, shift=False)
        t = theory.selector_regret(costs, scores).mean()
        eps = theory.cost_sensitive_regret(costs, scores, name).mean()
        bound = tk.selector_regret_bound(eps, name, 2)
        yield Result(
            f"Theorem 15, {name}: ε = {eps:.4f}, t = {t:.4f}, over {bound:.4f}", t / bound, 1
        )


def threshold_sets(lam: float = 0.05) -> Iterator[Result]:
    data = tk.load_dataset("letter")
    base = tk.base_scores(data.x_train, data.y_train, data.x_test, **OPTIONS)
    ks, ranks = sets.doubling_ks(26), tk.label_ranks(base.test, data.y_test)
    parts, p = (base.out_of_fold, base.test), softmax(base.test.astype(float), 1)
    own = np.where(ranks == 1, 1, p[np.arange(len(p)), data.y_test])
    fixed = [np.tile(ks, (len(scores), 1)) for scores in parts]
    cut = [sets.threshold_sizes(scores, THRESHOLDS) for scores in parts]
    both = [np.hstack(pair) for pair in zip(fixed, cut, strict=True)]
    inputs = {"scores": list(map(_sorted_logs, parts)), "features": [data.x_train, data.x_test]}
    for reads, (x, new) in inputs.items():
        for name, (sizes, options) in {"top-k": fixed, "thresholds": cut, "both": both}.items():
            costs = tk.cardinality_costs(base.out_of_fold, data.y_train, sizes, lam)
            taken = tk.predict_scores(tk.train_selector(x, costs, **OPTIONS), new).argmax(1)
            k = options[np.arange(len(taken)), taken]
            accuracy, cost = np.mean(ranks <= k), (ranks > k) + lam * np.log(k)
            level = np.sort(own)[np.sum(ranks > k)]  # the threshold that misses as often
            fixed_k = sets.fixed_k_size(base.test, data.y_test, accuracy)
            others = f"{fixed_k:.2f} and {sets.threshold_sizes(p, [level]).mean():.2f}"
            figures = (
                f"{accuracy:.3f} at {k.mean():.2f}, where fixed k and a threshold need {others}"
            )
            price = f"cost {cost.mean():.4f} ± {half_width(cost):.4f}"
            yield Result(f"letter, {name} by {reads}: {figures}; {price}", k.mean() / fixed_k)


def lists(source: str | Path) -> Iterator[Result]:
    data, name = tk.load_dataset(source), Path(source).stem
    x, new, (lr, penalty) = data.x_train, data.x_test, ADAM[name]
    if name != "yeast":
        weighting = TfidfTransformer().fit(x)
        x, new = weighting.transform(x), weighting.transform(new)
    held, rest = np.split(np.random.default_rng(0).permutation(x.shape[0]), [x.shape[0] // 3])
    adam = {"lr": lr, "weight_decay": penalty, **OPTIONS}
    model = tk.train_multilabel(x[rest], data.y_train[rest], "pal_n", **adam)
    scores, test = tk.predict_scores(model, x[held]), tk.predict_scores(model, new)
    ks = np.arange(1, 15) if name == "yeast" else np.array(sets.doubling_ks(scores.shape[1]))
    for recall in (0.6, 0.8, 0.9):
        threshold = multilabel.Threshold(recall).fit(scores, data.y_train[held])
        price = np.exp(threshold.threshold_)  # what the threshold pays for one more label
        costs = multilabel.recall_costs(scores, data.y_train[held], ks, price)
        selector = tk.train_selector(_sorted_logs(scores), costs, **OPTIONS)
        lengths = {
            "threshold": threshold.predict_set(test).sum(1),
            "selector": ks[tk.predict_scores(selector, _sorted_logs(test)).argmax(1)],
        }
        for rule, k in lengths.items():
            found = multilabel.evaluate_lists(test, data.y_test, k)
            figures = f"{found.recall:.3f} at {found.length:.2f} / {found.fixed_k:.2f}"
            interval = f"{found.low:.2f}–{found.high:.2f}"
            yield Result(f"{name}, {recall}, {rule}: {figures} ({interval})", found.ratio)


def run() -> Iterator[Result | str]:
    yield from threshold_sets()
    yield from lists("yeast")
    if "TOPKLIB_DATA" not in os.environ:
        yield "skipped bibtex and CIFAR-10H: TOPKLIB_DATA is not set"
        return
    folder = Path(os.environ["TOPKLIB_DATA"])
    yield from lists(folder / "multilabel" / "bibtex-train.arff")
    yield from deferral(folder)
