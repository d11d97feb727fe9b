"""Calibrate on 25,000 × 1,000 probabilities and predict as many sets, against MAPIE."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.special
from mapie.classification import SplitConformalClassifier
from mapie.conformity_scores import RAPSConformityScore

from benchmarks.measure import Result, seconds
from tests.given import Given
from topklib import sets


def run() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    logits = 4 * rng.standard_normal((50_000, 1000), dtype=np.float32)
    y = (logits + rng.gumbel(size=logits.shape)).argmax(1)[:25_000]
    fit, test = np.split(scipy.special.softmax(logits, 1), 2)

    def ours(method: Any) -> None:
        method(0.9, probabilities=True).fit(fit, y).predict_set(test)

    def theirs(score: Any) -> None:
        model = SplitConformalClassifier(Given().fit(fit, y), 0.9, score, random_state=0)
        options = {} if score == "lac" else {"include_last_label": "randomized"}
        model.conformalize(fit, y).predict_set(test, conformity_score_params=options)

    for method, score, target in (
        (sets.Threshold, "lac", 1),
        (sets.APS, "aps", 3),
        (sets.RAPS, RAPSConformityScore(), 3),
    ):
        took = seconds({"ours": partial(ours, method), "theirs": partial(theirs, score)}, 7)
        yield Result(f"{method.__name__}: seconds", took["ours"])
        yield Result(f"{method.__name__}: speed-up", took["theirs"] / took["ours"], at_least=target)
