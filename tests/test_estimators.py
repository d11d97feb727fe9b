"""The predictors as scikit-learn estimators, with named columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import estimator_checks_generator

import topklib as tk
from tests.conftest import calibrated
from tests.test_sets import CONFORMAL, selector
from topklib import sets

NAMES = np.array(list("jihgfedcba"))
MORE_LABELS = "it has three labels for two columns, and each class needs a column"
WORDING = "the input is refused, but in words about scores and classes"
LEFT_OUT = {
    "check_fit_score_takes_y": "the second argument is `labels`; `y=` is accepted too",
    "check_estimators_overwrite_params": MORE_LABELS,
    "check_estimators_fit_returns_self": MORE_LABELS,
    "check_readonly_memmap_input": MORE_LABELS,
    "check_n_features_in_after_fitting": WORDING,
    "check_estimators_empty_data_messages": WORDING,
    "check_fit2d_1feature": WORDING,
    "check_fit2d_predict1d": WORDING,
    "check_complex_data": "complex scores are refused with a TypeError, not a ValueError",
    "check_dtype_object": "a dict among the scores is refused with a ValueError, not a TypeError",
    "check_array_api_input": "it needs SciPy's array API mode; tensors have tests of their own",
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        sets.Threshold(0.5, probabilities=False),
        tk.AdaptiveTopK(0.5, probabilities=False),
        tk.CardinalitySelector(epochs=1, hidden=4, probabilities=False),
    ],
)
def test_the_checks_of_scikit_learn(model):
    checks = list(estimator_checks_generator(model))
    kept = [pair for pair in checks if getattr(pair[1], "func", pair[1]).__name__ not in LEFT_OUT]
    for estimator, check in kept:
        check(estimator)
    assert len(kept) >= 25


@pytest.mark.parametrize("make", [*CONFORMAL, selector])
def test_pipelines_and_pickles(make):
    scores, labels = calibrated(200)
    scores.flags.writeable = False
    model = make(coverage=0.9)
    params = model.get_params()
    assert model.fit(scores, y=labels) is model and model.get_params() == params
    pipeline = make_pipeline(FunctionTransformer(np.negative), make(coverage=0.9))
    pipeline = pickle.loads(pickle.dumps(pipeline.fit(-scores, labels)))
    assert pipeline[-1].n_features_in_ == 10
    assert pipeline.predict(-scores).tolist() == scores.argmax(1).tolist()
    assert pipeline.score(-scores, labels) == model.score(scores, labels=labels)
    assert np.array_equal(pipeline[-1].predict_set(scores), model.predict_set(scores))


def test_a_second_fit_forgets_the_first():
    scores, labels = calibrated(200)
    model = selector(coverage=0.9).fit(pd.DataFrame(scores, columns=NAMES), labels)
    model.set_params(coverage=None).fit(scores, labels)
    assert not hasattr(model, "threshold_") and not hasattr(model, "feature_names_in_")
    with pytest.raises(ValueError, match="not both"):
        model.fit(scores, labels, y=labels)


def test_a_search_finds_the_shorter_sets():
    scores, labels = calibrated(3000)
    grid = {"sets": [sets.FixedTopK(0.9), sets.Threshold(0.9)]}
    pipeline = make_pipeline(sets.APS()).set_params(steps=[("sets", sets.APS())])
    assert GridSearchCV(pipeline, grid, cv=2).fit(scores, labels).best_index_ == 1
    frame = pd.DataFrame(scores, columns=NAMES)
    for y in (labels, NAMES[labels]):
        search = GridSearchCV(sets.APS(), {"seed": [0, 1]}, scoring="accuracy", cv=2).fit(frame, y)
        assert search.best_score_ == pytest.approx(tk.topk_accuracy(scores, labels, 1))


def test_a_search_routes_groups_and_features():
    scores, labels = calibrated(600)
    model, who = selector(coverage=0.8), np.arange(600) // 3
    search = GridSearchCV(model, {"seed": [0]}, cv=GroupKFold(2), error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(scores, labels, groups=who, features=scores[:, :4])
    assert -10 < search.best_score_ < -1
    assert (search.best_estimator_.n_calibration_, search.best_estimator_.n_features_) == (50, 4)


def test_the_score_by_hand():
    scores, labels = np.tile([3.0, 2, 1], (4, 1)), [0, 0, 1, 2]
    fit = calibrated(300, 3)
    model = sets.FixedTopK(mean_size=2).fit(*fit)
    assert model.score(scores, labels) == 0.75
    assert model.set_params(mean_size=None, coverage=0.7).score(scores, labels) == -2
    assert model.set_params(coverage=0.95).score(scores, labels) == pytest.approx(-2 - 3 * 0.2)
    paper = tk.CardinalitySelector([2], lam=0.1).fit(*fit)
    assert paper.score(scores, labels) == pytest.approx(-0.25 - 0.1 * np.log(2))


@pytest.mark.parametrize("make", [*CONFORMAL, selector])
def test_labels_are_the_sets_in_order(make):
    scores, labels = calibrated(200)
    scores = scores.round()
    model = make(coverage=0.9).fit(scores, NAMES[labels], classes=NAMES)
    rows = zip(model.predict_labels(scores), scores, model.predict_set(scores), strict=True)
    for names, row, mask in rows:
        best_first = sorted(np.flatnonzero(mask), key=lambda j: (row[j], j), reverse=True)
        assert names == NAMES[best_first].tolist()


@pytest.mark.parametrize("named_labels", [False, True])
def test_columns_name_the_classes(named_labels, tmp_path):
    scores, labels = calibrated(200)
    frame, features = (
        pd.DataFrame(scores, columns=NAMES),
        pd.DataFrame(scores[:, :2], None, [*"uv"]),
    )
    selector().fit(frame, NAMES[labels] if named_labels else labels, features).save(tmp_path / "m")
    model = tk.load(tmp_path / "m")
    assert model.classes_.tolist() == model.feature_names_in_.tolist() == NAMES.tolist()
    assert model.predict_labels(frame, features) == model.predict_labels(scores, scores[:, :2])
    for given, message in (
        ((frame[NAMES[::-1]], features), "same order"),
        ((frame.rename(columns={"g": "x"}), features), "no score column for the class 'g'"),
        ((frame, features[["v", "u"]]), "features are 'v', 'u'"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict_set(*given)


def test_columns_are_matched_by_name():
    scores, labels = calibrated(200)
    frame, numbered = pd.DataFrame(scores, columns=NAMES), pd.DataFrame(scores)
    named = tk.AdaptiveTopK().fit(scores, labels, classes=NAMES)
    wanted, backwards = named.predict_labels(scores), frame.add_prefix("logit_").iloc[:, ::-1]
    for other in (numbered, frame, backwards, frame[np.roll(NAMES, 3)]):
        assert named.predict_labels(other) == wanted
    assert named.explain(backwards.iloc[0]).equals(named.explain(scores[0]))
    assert named.score(backwards, labels) == named.score(scores, labels)
    for fit, new in ((numbered, numbered.iloc[:, ::-1]), (numbered.iloc[:, ::-1], numbered)):
        assert sets.APS().fit(fit, labels).predict(new).tolist() == scores.argmax(1).tolist()
    grids = [sets.selector_grid(frame, labels, new, [0.1], epochs=1) for new in (frame, backwards)]
    assert np.array_equal(*grids)
    for by_column in (named.predict_set, named.predict_proba):
        with pytest.raises(ValueError, match="same order"):
            by_column(backwards)
    with pytest.raises(ValueError, match="no score column"):
        named.predict_labels(numbered.add_prefix("x"))


def test_torchs_global_settings_change_nothing():
    scores, labels = calibrated(1500)
    expected = tk.AdaptiveTopK().fit(scores / 8, labels).predict_k(scores / 8)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.device("meta"):
            sizes = tk.AdaptiveTopK().fit(scores / 8, labels).predict_k(scores / 8)
    finally:
        torch.set_default_dtype(torch.float32)
    assert np.array_equal(sizes, expected)
