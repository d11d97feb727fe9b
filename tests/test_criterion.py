"""A loss that stands where `nn.CrossEntropyLoss()` stands."""

import pytest
import torch
from torch import nn

import topklib as tk


def batch(*places):
    generator = torch.Generator().manual_seed(0)
    scores = torch.randn(*places[:1], 4, *places[1:], generator=generator, requires_grad=True)
    return scores, torch.randint(4, places, generator=generator)


@pytest.mark.parametrize("places", [(), (6,), (6, 4), (2, 3, 5)])
@pytest.mark.parametrize(
    "options", [{}, {"reduction": "none"}, {"ignore_index": 0, "reduction": "sum"}]
)
def test_the_logistic_loss_is_torchs(places, options):
    scores, labels = batch(*places)
    if places:
        labels[1] = options.get("ignore_index", -100)
    expected = nn.CrossEntropyLoss(**options)(scores, labels)
    criterion = tk.get_loss("logistic", **options).to("cpu")
    for value in (criterion(scores, labels), tk.get_loss("logistic")(scores, labels, **options)):
        torch.testing.assert_close(value, expected)
        slopes = (
            torch.autograd.grad(x.sum(), scores, retain_graph=True) for x in (value, expected)
        )
        torch.testing.assert_close(*slopes)
    soft = scores.detach().cos().softmax(min(1, len(places)))
    torch.testing.assert_close(
        tk.get_loss("logistic")(scores, soft), nn.CrossEntropyLoss()(scores, soft)
    )


@pytest.mark.parametrize("name", tk.CATALOGUE)
def test_an_ignored_place_counts_for_nothing_whatever_its_scores(name):
    scores, labels = batch(3, 2)
    expected = tk.surrogate_loss(scores[:, :, 0], labels[:, 0].clone(), name)
    scores.data[:, :, 1], labels[:, 1] = torch.nan, -100
    value = tk.surrogate_loss(scores, labels, name, ignore_index=-100)
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, scores) for x in (value, expected)))


def test_refusals():
    (scores, labels), criterion = batch(6, 3), tk.get_loss("gce", ignore_index=0)
    with pytest.raises(ValueError, match="classes on axis 1"):
        criterion(scores.transpose(1, 2), labels)
    with pytest.raises(ValueError, match="labels must lie in 0..3"):
        criterion(scores, labels - 100)
    with pytest.raises(TypeError, match="ignore_index"):
        tk.train(scores[:, :, 0], labels[:, 0], criterion)


def test_no_label_of_a_narrow_type_passes_for_minus_100():
    labels = torch.tensor([156], dtype=torch.uint8)
    assert tk.get_loss("mae")(torch.zeros(1, 200), labels) == pytest.approx(0.995)
