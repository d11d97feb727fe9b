import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import top_k_accuracy_score

import topklib as tk


@pytest.mark.parametrize("levels", [2, 30, 10**9])
def test_ranking_matches_scikit_learn_and_a_plain_sort(levels):
    rng = np.random.default_rng(levels)
    scores = rng.integers(levels, size=(3000, 200)).astype(float)  # several chunks
    scores[rng.random(scores.shape) < 0.05] = -np.inf
    labels, ks = rng.integers(200, size=3000), [1, 7, 120]
    finite = np.maximum(scores, -1)
    expected = [top_k_accuracy_score(labels, finite, k=k, labels=range(200)) for k in ks]
    assert tk.topk_accuracy(scores, labels, ks).tolist() == pytest.approx(expected)
    order = [sorted(range(200), key=lambda j: (-row[j], -j)) for row in scores[::20]]
    for k in ks:
        assert tk.topk_labels(scores, k)[::20].tolist() == [row[:k] for row in order]
    ranks = [row.index(y) + 1 for row, y in zip(order, labels[::20], strict=True)]
    assert tk.label_ranks(scores, labels)[::20].tolist() == ranks


@pytest.mark.parametrize(
    "scores, labels, k, expected",
    [
        (np.zeros((3, 4)), [0, 1, 3], 2, 1 / 3),
        ([[0.1, 0.6, 0.2, 0.1], [0.5, 0.1, 0.3, 0.1]], [1, 2], 1, 0.5),
        ([[3, 2, 1], [1, 2, 3]], [[0], [2]], 1, 1),
        ([[0.2, 0.8], [0.7, 0.3]], [True, False], 1, 1),
        ([[np.inf, 0, np.inf], [-np.inf] * 3], [2, 2], 1, 1),
        ([[1e-300, 0], [1e308, -1e308]], [0, 0], 1, 1),
    ],
)
def test_values_worked_by_hand(scores, labels, k, expected):
    result = tk.topk_accuracy(scores, labels, k)
    assert type(result) is float and result == pytest.approx(expected)


def read_only(x):
    x = np.array(x, dtype=np.float32)
    x.flags.writeable = False
    return x


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "convert",
    [
        np.float16,
        np.uint8,
        np.uint64,
        pd.DataFrame,
        read_only,
        lambda x: pd.DataFrame(x, dtype="Float64"),
        lambda x: np.array(x, dtype=">f8"),
        lambda x: np.array(x[::-1], dtype=float)[::-1],
        lambda x: torch.tensor(x, dtype=torch.bfloat16),
        lambda x: torch.tensor(x, dtype=torch.float32, requires_grad=True),
    ],
)
def test_narrow_and_unusual_types_give_the_wide_result(convert):
    scores, labels = [[200, 3, 1], [1, 2, 130]], pd.Series([0, 1], index=[7, 3], dtype="int8")
    assert tk.topk_accuracy(convert(scores), labels, 1) == 0.5
    assert tk.surrogate_loss(convert(scores), labels).item() == pytest.approx(64)
    model = tk.AdaptiveTopK(mean_size=3).fit(convert(scores), labels)
    assert model.predict_k(convert(scores)).tolist() == [3, 3]


def test_results_are_of_the_kind_that_was_given():
    for scores, kind in ((np.eye(3), np.ndarray), (torch.eye(3), torch.Tensor)):
        assert isinstance(tk.topk_labels(scores, 2), kind)
        assert isinstance(tk.topk_accuracy(scores, [0, 1, 2], [1, 2]), kind)
        assert isinstance(tk.cardinality_costs(scores, [0, 1, 2], [1, 2]), kind)
        assert isinstance(tk.precision_at_k(scores, np.eye(3), [1, 2]), kind)


TAKE_LABELS = [
    lambda s, y, **names: tk.topk_accuracy(s, y, 1, **names),
    lambda s, y, **names: tk.surrogate_loss(s, y, **names),
    lambda s, y, **names: tk.cardinality_costs(s, y, [1], **names).sum(),
    lambda s, y, **names: tk.AdaptiveTopK(0.5).fit(s, y, **names).threshold_,
    lambda s, y, **names: tk.CardinalitySelector(epochs=1).fit(s, y, **names).predict_k(s).sum(),
]


@pytest.mark.parametrize("call", TAKE_LABELS)
@pytest.mark.parametrize(
    "scores, labels, message",
    [
        ([[1, 2, 3], [1, np.nan, 3]], [0, 0], "NaN in row 1"),
        ([[1, 2, 3], [np.nan, 2, 3]], [0, 0], "NaN in row 1"),
        (np.eye(3), [1, 2, 3], r"0\.\.2.*row 2"),
        (np.eye(3), [-1, 0, 1], r"0\.\.2.*-1"),
        (np.eye(3), [0, 0.5, 1], "whole numbers"),
        (np.eye(3), ["a", "b", "c"], "classes="),
        (np.eye(3), np.eye(3), "labels must have shape"),
        ([[0.2], [0.7]], [0, 1], "two columns"),
        ([0.2, 0.7], [0, 1], "two columns"),
        (np.eye(3), [0, 1], r"\(3, 3\).*\(2,\)"),
        (np.zeros((0, 3)), [], r"\(0, 3\).*\(0,\)"),
    ],
)
def test_bad_input_is_named_everywhere(call, scores, labels, message):
    with pytest.raises(ValueError, match=message):
        call(scores, labels)


@pytest.mark.parametrize("call", TAKE_LABELS)
def test_named_labels(call):
    scores = np.array([[3.0, 1, 2], [0, 5, 1], [1, 2, 0]])
    assert call(scores, ["z", "a", "z"], classes=["z", "a", "m"]) == call(scores, [0, 1, 0])
    with pytest.raises(ValueError, match="'q' in row 1"):
        call(scores, ["z", "q", "z"], classes=["z", "a", "m"])


@pytest.mark.parametrize("k", [0, 5, 1.5, True, (1, 2, 4, 8)])
def test_k_out_of_range(k):
    for call in (tk.topk_accuracy, tk.cardinality_costs):
        with pytest.raises(ValueError, match="n = 3, not k = "):
            call(np.eye(3), [0, 1, 2], k)


@pytest.mark.parametrize("shape", [(9001, 1001), (3, 300_000), (70_000, 3)])
def test_ranks_over_several_chunks(shape):
    rng = np.random.default_rng(0)
    scores = rng.integers(3 * shape[1], size=shape).astype(np.float32)
    labels = rng.integers(shape[1], size=shape[0])
    order = scores.argsort(1, kind="stable")[:, ::-1]
    assert np.array_equal(tk.label_ranks(scores, labels), (order == labels[:, None]).argmax(1) + 1)
    scores[-1, -1] = np.nan
    with pytest.raises(ValueError, match=f"NaN in row {shape[0] - 1}"):
        tk.label_ranks(scores, labels)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [3, 2048, 5000])
def test_ranks_among_neighbouring_floats_of_any_size(dtype, n):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    powers = [*range(limits.minexp - limits.nmant, limits.minexp + 80), 0, limits.maxexp - 1]
    bits = np.ldexp(dtype(1), powers).astype(dtype).view(f"i{limits.bits // 8}")
    steps = rng.permuted(np.tile(np.arange(n) - n // 2, (len(bits), 1)), axis=1)
    scores = np.abs(bits[:, None] + steps).astype(bits.dtype).view(dtype)
    for signed in (scores, -scores):
        order = signed.argsort(1, kind="stable")[:, ::-1]
        for place in (0, n // 2, n - 1):
            assert (tk.label_ranks(signed, order[:, place].copy()) == place + 1).all()


def test_integer_labels_index_classes_unless_a_class_is_a_number():
    scores = [[3, 2, 1], [3, 2, 1]]
    assert tk.label_ranks(scores, [2, 0], classes=["c", "nan", "a"]).tolist() == [3, 1]
    assert tk.label_ranks(scores, [2, 0], classes=[2, 1, 0]).tolist() == [1, 3]
    with pytest.raises(ValueError, match="not among classes"):
        tk.label_ranks(scores, [2, 0], classes=["2", "b", "0"])
    with pytest.raises(ValueError, match=r"0\.\.2, but row 0 has 3"):
        tk.label_ranks(scores, [3, 0], classes=list("abc"))


def test_classes_may_be_a_dict_either_way():
    for classes in ({2: "c", 0: "a", 1: "b"}, {"c": 2, "a": 0, "b": 1}):
        assert tk.label_ranks([[3, 2, 1]], ["c"], classes=classes).tolist() == [3]
    with pytest.raises(ValueError, match="a column from 0 to 2"):
        tk.label_ranks([[3, 2, 1]], ["c"], classes={"a": 1, "b": 2, "c": 3})


def test_the_columns_of_a_frame_name_the_classes():
    frame = pd.DataFrame([[3, 2, 1]], columns=["cat", "dog", "fox"])
    assert tk.label_ranks(frame, ["fox"]).tolist() == tk.label_ranks(frame, [2]).tolist() == [3]
    assert tk.label_ranks(frame.set_axis(["1", "10", "2"], axis=1), [2]).tolist() == [3]
    assert tk.label_ranks(pd.DataFrame([[3, 2, 1]]), [2], classes=[2, 1, 0]).tolist() == [1]
    assert tk.label_ranks(frame.set_axis(["p_2", "p_0", "p_1"], axis=1), [2]).tolist() == [1]
    assert tk.label_ranks(frame.set_axis(["V1", "V2", "V3"], axis=1), [2]).tolist() == [3]
    assert tk.label_ranks(frame, ["c"], classes=["a", "b", "c"]).tolist() == [3]
    for names in (["p_dog", "p_cat", "p_fox"], ["p_dog", "p_cat", "p_other"]):
        with pytest.raises(ValueError, match="'dog' is column 0 of scores, but entry 1"):
            tk.label_ranks(frame.set_axis(names, axis=1), ["cat"], classes=frame.columns)
    with pytest.raises(ValueError, match="'fox' is column 0 of scores, but entry 2"):
        tk.topk_accuracy(frame[["fox", "dog", "cat"]], ["cat"], 1, classes=frame.columns)
