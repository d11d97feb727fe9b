"""Open saved models."""

import numpy as np

from topklib import _files
from topklib._files import PathLike
from topklib.sets import _format
from topklib.sets.adaptive import AdaptiveTopK
from topklib.sets.base import SetPredictor
from topklib.sets.baselines import APS, RAPS, FixedTopK, Threshold
from topklib.sets.selector import CardinalitySelector

__all__ = ["load"]

_CLASSES = {
    cls.__name__: cls
    for cls in (AdaptiveTopK, CardinalitySelector, FixedTopK, Threshold, APS, RAPS)
}


def load(path: PathLike) -> SetPredictor:
    """The model that `model.save(path)` wrote. Nothing in the file is unpickled or run."""
    file = _files.existing(path)
    with _files.naming(path):
        try:
            kind, params, fitted = _format.read(file)
            model = _CLASSES[kind]._restore(params, fitted)
            # One prediction shows whether the parts fit together.
            features = np.zeros((1, model.n_features_))
            model.predict_k(np.ones((1, len(model.classes_))), features)
        except (KeyError, IndexError, AttributeError, TypeError, RuntimeError) as error:
            raise ValueError(f"the model is damaged ({type(error).__name__}: {error})") from None
    return model
