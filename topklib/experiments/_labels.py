"""The label of a loss in a table of results."""

from topklib.losses import CATALOGUE, Loss


def label(loss: Loss, given: dict[Loss, str]) -> str:
    """Its name, with the parameters that are not the default, and unlike the others in `given`.

    >>> from topklib.losses import get_loss
    >>> label(get_loss("gce"), {}), label(get_loss("gce", alpha=0.5), {})
    ('gce', 'gce(alpha=0.5)')
    """
    if loss not in given:
        defaults = CATALOGUE[loss.name].params if loss.source else {}
        changed = [f"{key}={x!r}" for key, x in loss.params.items() if x != defaults.get(key)]
        changed += [f"k={loss.k}"] if loss.k else []
        text = f"{loss.name}({', '.join(changed)})" if changed else loss.name
        given[loss] = f"{text} #{len(given) + 1}" if text in given.values() else text
    return given[loss]
