"""The predictors as scikit-learn estimators, with named columns and doubtful input."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.special
import torch
from sklearn.model_selection import GridSearchCV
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
    "model", [*(make(0.5) for make in CONFORMAL), tk.CardinalitySelector(epochs=1, hidden=4)]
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
    for names, row, mask in zip(model.predict_labels(scores), scores, model.predict_set(scores)):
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
        ((frame[NAMES[::-1]], features), "column 0 of scores is 'a', but it was 'j'"),
        ((frame.rename(columns={"g": "x"}), features), "column 3 of scores is 'x'"),
        ((frame, features[["v", "u"]]), "column 0 of features is 'v'"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict_set(*given)


def test_another_order_is_refused_wherever_names_are_known():
    scores, labels = calibrated(200)
    frame, numbered = pd.DataFrame(scores, columns=NAMES), pd.DataFrame(scores)
    named = tk.AdaptiveTopK().fit(scores, labels, classes=NAMES)
    backwards = sets.APS().fit(numbered.iloc[:, ::-1], labels)
    for call in (
        lambda: named.predict_k(frame.iloc[:, ::-1]),
        lambda: named.explain(frame.iloc[0, ::-1]),
        lambda: sets.APS().fit(numbered, labels).predict(numbered.iloc[:, ::-1]),
        lambda: backwards.predict_k(numbered),
        lambda: tk.compare_sets(frame, labels).recommended.predict_k(frame.iloc[:, ::-1]),
        lambda: sets.selector_grid(frame, labels, frame.iloc[:, ::-1], [0.1]),
    ):
        with pytest.raises(ValueError, match="same order"):
            call()
    assert backwards.predict(numbered.iloc[:, ::-1]).tolist() == scores.argmax(1).tolist()
    for other in (numbered, frame.add_prefix("logit_")):
        assert named.predict_labels(other) == named.predict_labels(scores)


def said(call, *args):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = call(*args)
    return [str(w.message) for w in caught] + getattr(result, "warnings", [])


@pytest.mark.parametrize(
    "call",
    [
        sets.Threshold(0.9).fit,
        tk.AdaptiveTopK(0.9).fit,
        selector().fit,
        lambda s, y: tk.compare_sets(s, y, coverage=0.9),
        lambda s, y: sets.selector_grid(s, y, s, [0.1], epochs=1),
    ],
)
def test_misread_scores_get_one_warning(call):
    scores, labels = calibrated(600)
    assert said(call, scores, labels) == []
    for given, words in (
        ((scores, (labels + 1) % 10), "chance"),
        ((-scores, labels), "chance"),
        ((scores, labels[::-1]), "chance"),
        ((scipy.special.softmax(scores, 1), labels), "probabilities=True"),
    ):
        (message,) = said(call, *given)
        assert words in message


def test_probabilities_after_a_fit_on_logits_get_a_warning_at_the_callers_line():
    scores, labels = calibrated(100)
    p = scipy.special.softmax(scores, 1)
    with pytest.warns(UserWarning, match="read as logits") as at_fit:
        misled = sets.APS().fit(p, labels)
    with pytest.warns(UserWarning, match="fitted on logits") as later:
        sets.APS().fit(scores, labels).predict_set(p)
    assert at_fit[0].filename == later[0].filename == __file__ and said(misled.predict_k, p) == []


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


def test_the_plug_in_rule_warns_of_probabilities():
    scores = calibrated(50)[0]
    assert said(sets.plug_in_k, scores) == said(sets.plug_in_k, np.abs(scores)) == []
    assert "read as logits" in said(sets.plug_in_k, scipy.special.softmax(scores, 1))[0]


def test_a_class_that_always_comes_first_is_not_chance():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 3)) + [7, 0, 0]
    labels = np.where(rng.random(5000) < 0.9, 0, 1 + scores[:, 1:].argmax(1))
    scores[labels > 0, 0] -= 2
    scores[:, 0] = np.maximum(scores[:, 0], scores.max(1) + 0.1)
    assert said(sets.Threshold().fit, scores, labels) == []
