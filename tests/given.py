"""Ready-made probabilities for MAPIE, and scores with rare classes. The benchmarks use both."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose features are its probabilities."""

    def fit(self, x, y):
        self.classes_, self.n_features_in_ = np.arange(x.shape[1]), x.shape[1]
        return self

    def predict_proba(self, x):
        return x

    def predict(self, x):
        return x.argmax(1)


def rare_classes(rows, seed):
    """True logits and labels, for eight classes of 12% and two of 2%."""
    rng, prior = np.random.default_rng(seed), np.array([0.12] * 8 + [0.02] * 2)
    labels = rng.choice(10, size=rows, p=prior)
    evidence = rng.normal(size=(rows, 10)) + 1.4 * np.eye(10)[labels]
    return 1.4 * evidence + np.log(prior), labels
