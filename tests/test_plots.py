import io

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
