"""Open saved models."""

import numpy as np

from topklib import _files, _loop
from topklib._files import PathLike
from topklib.losses import get_loss
from topklib.sets import _format
from topklib.sets.adaptive import AdaptiveTopK
from topklib.sets.base import SetPredictor
from topklib.sets.baselines import APS, RAPS, FixedTopK, Threshold
from topklib.sets.nested import Rows
from topklib.sets.selector import CardinalitySelector

_CLASSES = {
    cls.__name__: cls
    for cls in (AdaptiveTopK, CardinalitySelector, FixedTopK, Threshold, APS, RAPS)
}


@_loop.torch_defaults()
def load(path: PathLike) -> SetPredictor:
    """The model that `model.save(path)` wrote. Nothing in the file is unpickled or run."""
    file = _files.existing(path)
    with _files.naming(path):
        try:
            kind, params, fitted = _format.read(file)
            if isinstance(params.get("size_cost"), list):
                params["size_cost"] = dict(params["size_cost"]).__getitem__
            if isinstance(params.get("loss"), list):
                params["loss"] = get_loss(params["loss"][0], **params["loss"][1])
            model = _CLASSES[kind](**params)
            model.__dict__.update(fitted)
            # One prediction shows whether the parts fit together.
            scores, features = np.zeros((1, len(model.classes_))), np.zeros((1, model.n_features_))
            model._sizes(Rows(scores, False, features if model.n_features_ else None))
        except (KeyError, IndexError, AttributeError, TypeError, RuntimeError) as error:
            raise ValueError(f"the model is damaged ({type(error).__name__}: {error})") from None
    return model
