import math

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
import torch.nn.functional as F

import topklib as tk
from topklib import experiments, multilabel
from topklib.multilabel import REDUCTIONS

each_form = pytest.mark.parametrize(
    "form", [np.array, torch.tensor, scipy.sparse.csr_matrix, scipy.sparse.coo_array]
)


@each_form
def test_metrics_worked_by_hand(form):
    scores, relevant = [[4, 3, 2, 1]] * 2, form([[1, 0, 0, 0], [1, 1, 1, 0]])
    assert tk.precision_at_k(scores, relevant, [2, 4]).tolist() == [0.75, 0.5]
    assert tk.recall_at_k(scores, relevant, 2) == pytest.approx(5 / 6)
    scores, relevant = [[3, 2, 1]] * 2, form([[1, 0, 0], [0, 0, 0]])
    assert tk.precision_at_k(scores, relevant, 1) == 0.5
    assert (
        tk.recall_at_k(scores, relevant, 1),
        tk.recall_at_k(scores, relevant, 1, empty="zero"),
    ) == (1, 0.5)
    assert tk.precision_at_k(np.zeros((1, 4)), form([[1, 1, 0, 1]]), 2) == 0.5


def test_the_columns_of_two_frames_are_matched_by_name():
    relevant = pd.DataFrame([[1, 0, 0], [0, 1, 0]], columns=["cat", "dog", "fox"])
    scores = relevant[["dog", "fox", "cat"]]
    for named in (scores, scores.add_prefix("p_"), pd.DataFrame(relevant.to_numpy())):
        assert tk.precision_at_k(named, relevant, 1) == 1
    assert tk.multilabel_loss(50 * scores, relevant) < 1e-9
    with pytest.raises(ValueError, match="no score column for the class 'fox'"):
        tk.recall_at_k(scores.rename(columns={"fox": "owl"}), relevant, 1)


def test_one_k_for_each_row_is_refused():
    for metric, truth in ((tk.precision_at_k, np.eye(3)), (tk.topk_accuracy, [0, 1, 2])):
        with pytest.raises(ValueError, match="an entry for each row"):
            metric(np.eye(3), truth, np.array([1, 2, 1]))


@pytest.mark.slow
def test_metrics_match_torchmetrics():
    from torchmetrics.functional.retrieval import retrieval_precision, retrieval_recall

    generator = torch.Generator().manual_seed(0)
    scores, relevant = (
        torch.rand(50, 40, generator=generator),
        torch.rand(50, 40, generator=generator) < 0.3,
    )
    for ours, theirs in (
        (tk.precision_at_k, retrieval_precision),
        (tk.recall_at_k, retrieval_recall),
    ):
        expected = [
            np.mean([theirs(s, y, top_k=k) for s, y in zip(scores, relevant, strict=True)])
            for k in (1, 5)
        ]
        assert ours(scores, relevant, [1, 5]).tolist() == pytest.approx(expected)


@each_form
def test_losses_match_torch(form):
    relevant = [[1, 1, 0], [0, 0, 1], [0, 0, 0]]
    scores, y = (
        torch.tensor([[1.0, -2, 0.5], [0, 3, 1], [2, 0, -1]]),
        torch.tensor(relevant).float(),
    )
    for suffix, targets in (("", y), ("_n", y / torch.tensor([[2], [1], [1]]))):
        expected = {
            ("ova", "logistic"): F.binary_cross_entropy_with_logits(
                scores, targets, reduction="none"
            ).sum(1),
            ("ova", "square"): ((scores - targets) ** 2 + targets * (1 - targets)).sum(1),
        }
        for base in tk.LOSSES:
            each = [tk.surrogate_loss(scores, [j] * 3, base, "none") for j in range(3)]
            expected["pal", base] = (targets * torch.stack(each, 1)).sum(1)
        for (method, base), values in expected.items():
            torch.testing.assert_close(
                tk.multilabel_loss(scores, form(relevant), method + suffix, "none", base=base),
                values,
            )


def test_pick_one_label_draws_each_true_label_equally():
    scores, relevant = torch.arange(4.0).repeat(6000, 1), torch.tensor([1, 0, 1, 1]).repeat(6000, 1)

    def draw(generator):
        return tk.multilabel_loss(scores, relevant, "pol", "none", generator=generator)

    values, counts = draw(torch.Generator().manual_seed(0)).unique(return_counts=True)
    torch.testing.assert_close(values, -scores[0].log_softmax(0)[[3, 2, 0]])
    assert counts.tolist() == pytest.approx([2000] * 3, abs=120)
    assert torch.equal(*(draw(torch.Generator().manual_seed(1)) for _ in range(2)))
    assert not torch.equal(draw(None), draw(None))


@pytest.mark.parametrize("method", REDUCTIONS)
def test_empty_rows_masks_and_large_scores_stay_finite(method):
    scores = torch.tensor([[1000.0, 0, -math.inf], [3, 2, 1]], requires_grad=True)
    loss = tk.multilabel_loss(scores, [[0, 1, 0], [0, 0, 0]], method)
    assert loss.isfinite() and torch.autograd.grad(loss, scores)[0].isfinite().all()


@pytest.mark.parametrize(
    "call", [lambda s, y: tk.precision_at_k(s, y, 1), lambda s, y: tk.multilabel_loss(s, y, "ova")]
)
@each_form
def test_bad_input(call, form):
    for scores, relevant, message in [
        (np.eye(2), [[1, 0], [0, 2]], "only 0 and 1.*row 1"),
        (np.eye(2), [[1, 0, 0], [0, 1, 0]], r"\(2, 2\).*\(2, 3\)"),
        ([[0, 1], [np.nan, 0]], [[1, 0], [0, 1]], "NaN in row 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(scores, form(relevant))


def test_bayes_scorers_and_regrets_of_corollary_4():
    known = multilabel.LabelSetDistribution([[1, 1, 0], [0, 0, 1]], [0.6, 0.4])
    pal, pol = (torch.tensor(known.bayes_scores(m)).softmax(0).numpy() for m in ("pal", "pol"))
    assert [*pal, *pol] == pytest.approx([0.375, 0.375, 0.25, 0.3, 0.3, 0.4])
    assert known.bayes_scores("ova", "square").tolist() == [0.6, 0.6, 0.4]
    assert (known.recall_regret(pal, 1), known.precision_regret(pol, 1)) == pytest.approx(
        (0.1, 0.2)
    )
    for method, base in [
        ("ova", "square"),
        ("ova_n", "logistic"),
        *(("pal", b) for b in tk.LOSSES),
    ]:
        assert known.regret(known.bayes_scores(method, base), method, base) < 1e-12
        assert known.regret([0.0, -3, 1], method, base) > 0.01


def test_the_precision_bounds_allow_empty_sets():
    known = multilabel.LabelSetDistribution([[1, 0], [0, 0]], [0.01, 0.99])
    bound = multilabel.reduction_regret_bound(
        known.regret([0, 0], "pal"), "pal", 1, 2, mean_labels=0.01
    )
    assert known.precision_regret([0, 0], 1) == 0.01 == pytest.approx(bound)
    half = multilabel.LabelSetDistribution([[1, 1, 0, 0], [0, 0, 1, 1]], [0.55, 0.45])
    for base, tie in (("logistic", 0), ("square", 0.5)):
        eps = half.regret([tie] * 4, "ova", base)
        assert 0.1 - 1e-9 <= multilabel.reduction_regret_bound(eps, "ova", 2, 4, base=base) < 0.101


def test_sparse_training_densifies_only_a_batch(monkeypatch):
    y = scipy.sparse.random_array((1000, 30), density=0.1, rng=0, format="csr").sign()
    heights, toarray = [], scipy.sparse.csr_array.toarray
    with monkeypatch.context() as patch:
        patch.setattr(
            scipy.sparse.csr_array, "toarray", lambda x: heights.append(x.shape[0]) or toarray(x)
        )
        model = tk.train_multilabel(y, y, "ova", epochs=20, lr=0.1)
    assert max(heights) == 128
    assert tk.recall_at_k(tk.predict_scores(model, y), y, 10) > 0.99


def test_reductions_beat_the_label_frequencies_on_yeast():
    data = tk.load_dataset("yeast")
    table = experiments.compare_reductions(data, [3], steps=100).query("metric == 'precision'")
    constant = tk.precision_at_k(np.tile(data.y_train.mean(0), (917, 1)), data.y_test, 3)
    assert (table.value > constant).all() and table.within_noise[table.value.idxmax()]
