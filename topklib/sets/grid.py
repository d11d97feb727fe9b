"""Many selectors for the price of a few: one trunk, with a head for each K and λ."""

from collections.abc import Sequence

import numpy as np

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.costs import SizeCost, sorted_ks
from topklib.losses import AnyLoss, get_loss
from topklib.metrics import last_argmax
from topklib.sets import _network, _selection, screening
from topklib.sets.names import Names, column_order, require_features
from topklib.sets.nested import Rows


@_loop.torch_defaults()
def selector_grid(
    scores: Array,
    labels: Array,
    test_scores: Array,
    lams: Sequence[float],
    ks: Sequence[int] | None = None,
    *,
    features: Array = None,
    test_features: Array = None,
    size_cost: SizeCost = "log",
    loss: AnyLoss = "logistic",
    probabilities: bool | None = None,
    classes: Array = None,
    epochs: int | None = None,
    device: str = "auto",
    seed: int = 0,
    progress: bool = True,
    groups: Array = None,
    early_stopping: bool = True,
    hidden: int = 128,
) -> Array:
    """Train a selector for each prefix of `ks` and each λ, and return their k on the test rows.

    The result has shape (len(ks), len(lams), test rows); entry [i, j] belongs to K = ks[: i + 1]
    and λ = lams[j]. The selectors share their hidden layers. `groups`, `early_stopping` and
    `hidden` are those of `CardinalitySelector`.
    """
    rows = Rows.checked(scores, probabilities, features, labels, classes)
    test = Rows.checked(test_scores, probabilities, test_features)
    shapes = [(r.scores.shape[1], np.shape(r.features)[1:]) for r in (rows, test)]  # type: ignore[arg-type]
    if shapes[0] != shapes[1]:
        raise ValueError(f"(classes, features) is {shapes[0]} in training and {shapes[1]} in test")
    if len(lams) == 0:
        raise ValueError("lams is empty")
    names = Names.of(scores, labels, features, classes)
    require_features(test_features, names.feature_columns)
    if order := column_order(test_scores, names.score_columns, names.classes):
        test = test._replace(scores=test.scores[:, order])
    screening.against_chance(rows)
    rows = screening.screened(rows, groups, near_copies=False)
    sizes = sorted_ks(ks, rows.scores.shape[1])
    choices = [sizes[: i + 1] for i in range(len(sizes))]
    objective = _network.Objective(choices, lams, size_cost, get_loss(loss).at(1))
    weights = _selection.fit(
        rows,
        objective,
        early_stopping=early_stopping,
        hidden=check.whole(hidden, "hidden", 1),
        epochs=epochs,
        device=device,
        seed=seed,
        progress=progress,
    )
    parts = []
    for part in test.chunks():
        heads = objective.heads(_selection.outputs(weights, part))
        parts.append(np.stack([np.array(sizes)[last_argmax(head).numpy().T] for head in heads]))
    return check.like(np.concatenate(parts, axis=2), test_scores)
