import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager

import topklib as tk
from tests.conftest import calibrated
from topklib import ui
from topklib.ui import style

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["installed fonts", "no font for them"])
def has_fonts(request, monkeypatch):
    if request.param == "no font for them":
        fonts = font_manager.fontManager.ttflist
        own = [font for font in fonts if font.name.startswith(("DejaVu", "Last Resort"))]
        monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    style._font_with.cache_clear()
    yield request.param == "installed fonts"
    style._font_with.cache_clear()


def explained(names):
    scores, labels = calibrated(200, 3)
    model = tk.AdaptiveTopK(0.9).fit(scores, np.array(names)[labels], classes=names)
    figure = ui.plot_explanation(model.explain([3, 2, 1]))
    figure.savefig(io.BytesIO())
    (axes,) = figure.axes
    low, high = axes.get_xlim()
    return [t.get_text() for t in axes.get_xticklabels() if low < t.get_position()[0] < high]


@pytest.mark.parametrize("names", [["猫", "いぬ", "トリ"], ["बिल्ली", "कुत्ता", "पक्षी"]])
def test_names_in_other_scripts_are_drawn_or_give_way_to_ranks(names, has_fonts, caplog):
    shown = explained(names)
    assert shown == (names if has_fonts and style.drawable("".join(names)) else ["1", "2", "3"])
    runs = {"data": names[0], "recipe": "scores", "ks": "1 2", "counts": ["3 4"]}
    ui.plot_chosen_k(pd.DataFrame(runs)).savefig(io.BytesIO())
    assert not caplog.records


def test_names_stay_text_and_stay_apart():
    assert explained(["$10-$20", "a\tb", "Ünï"]) == [r"\$10-\$20", "a b", "Ünï"]
    assert explained([f"a very long class name {i}" for i in "abc"]) == ["1", "2", "3"]


def looks(figure):
    """The colour, marker and dashes of each line in the legend."""
    lines = [line for line in figure.axes[0].lines if not line.get_label().startswith("_")]
    return [(x.get_color(), x.get_marker(), x._unscaled_dash_pattern[1]) for x in lines]


def all_differ(figure, count):
    return len(looks(figure)) == len(set(map(str, looks(figure)))) == count


@pytest.mark.parametrize("names", [list(tk.CATALOGUE), [f"mine {i}" for i in range(24)]])
def test_every_loss_is_drawn_with_a_look_of_its_own(names):
    table = pd.DataFrame({"loss": names, "k": 1, "accuracy": 0.5, "low": 0.4, "high": 0.6})
    assert all_differ(ui.plot_loss_comparison(table), len(names))
    curves = dict.fromkeys(names[:20], [0, 1])
    assert all_differ(ui.plot_curves([0, 1], curves, "x", "y"), 20)


def test_every_method_and_every_run_is_drawn_with_a_look_of_its_own():
    methods, best = list("abcdefghi"), SimpleNamespace(mean_size=2, coverage=0.9)
    comparison = SimpleNamespace(
        frontier=pd.DataFrame(2.0, [0.8, 0.9], methods),
        table=pd.DataFrame(vars(best), methods),
        matched_coverage=0.9,
        recommended_evaluation=best,
        recommended_name="a",
    )
    assert all_differ(ui.plot_comparison(comparison), len(methods) + 1)
    runs = {"data": "d", "recipe": "scores", "lam": range(12), "ks": "1 2", **vars(best)}
    table = pd.DataFrame(runs | {"fixed_size": 3, "threshold_size": 2})
    assert all_differ(ui.plot_accuracy_cardinality(table), 12 + 2)
    assert all_differ(ui.plot_losses([tk.get_loss("gce", alpha=x) for x in (0.2, 0.7)]), 2)


def test_the_ranks_in_a_set_are_shaded_even_if_they_are_no_prefix():
    ranks = pd.RangeIndex(1, 21, name="rank")
    table = pd.DataFrame({"label": ranks, "from scores": 0.5**ranks}, ranks)
    (axes,) = ui.plot_explanation(table.assign(**{"in set": ranks.isin([1, 9])})).axes
    assert [bar.get_center()[0] for bar in axes.patches] == [1, 9] and axes.get_title() == "k = 2"
    assert axes.lines[0].get_xdata().tolist() == list(range(1, 13))
