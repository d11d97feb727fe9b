import base64
import gc
import html
import io
import json
import math
import random
import re
import weakref
from itertools import product

import ipywidgets
import numpy as np
import pandas as pd
import pytest
import scipy.special
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from PIL import Image

import topklib as tk
from tests.conftest import calibrated
from topklib import sets, theory, ui

SCORES, LABELS = calibrated(600, 8)
NAMES = np.array(["<b>x</b>", "$a_$", *"cdefgh"])


def new_explorer():
    return ui.explore(SCORES, NAMES[LABELS], classes=NAMES, test_rows=range(300), epochs=2)


@pytest.fixture(scope="module")
def shared_explorer():
    return new_explorer()


@pytest.fixture
def explorer(shared_explorer):
    shared_explorer.set(lam=0.05, k_max=4, any_ks="")
    return shared_explorer


PANELS = {
    "comp-sum": lambda: ui.bounds_panel("gce"),
    "constrained": lambda: ui.bounds_panel("hinge"),
    "one input": ui.one_input_panel,
    "gap": ui.gap_panel,
    "corollary 4": ui.precision_recall_panel,
    "bayes": lambda: ui.bayes_selector_panel(theory.softmax_problem(rows=100), ks=[1, 2, 5]),
    "lists": lambda: ui.list_panel(SCORES, SCORES + SCORES[::-1] > 2),
    "explorer": new_explorer,
}


def ends(control):
    if isinstance(control, ipywidgets.Text):
        return ["", "1", "8", "0", "x", "1, 8"]
    if isinstance(control, ipywidgets.Dropdown):
        return [value for _, value in control.options]
    if isinstance(control, ipywidgets.SelectionSlider):
        return [control.options[0], control.options[-1]]
    if isinstance(control, ipywidgets.FloatLogSlider):
        return [10**control.min, 10**control.max]
    return [control.min, 30 if control.description == "k" else control.max]  # k stops at n


def corners(options):
    """All combinations if they are few, and else a seeded sample that has every first option."""
    if math.prod(map(len, options)) <= 100:
        return product(*options)
    rng = random.Random(0)
    firsts = options[0] * (1 if len(options[0]) > 10 else 4)
    return [(first, *map(rng.choice, options[1:])) for first in firsts]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", PANELS)
def test_every_corner_of_the_controls(name):
    panel, pictures = PANELS[name](), set()
    names = sorted(panel.controls, key=lambda each: each == "k")  # n first, since it limits k
    for corner in corners([ends(panel.controls[each]) for each in names]):
        values = panel.set(**dict(zip(names, corner, strict=True)))
        assert not any(x is not None and np.isnan(x).any() for x in values.values()), corner
        pictures.add(hash(bytes(panel.children[1].value)))
    assert len(pictures) > 1


@pytest.mark.parametrize("loss", ["gce", "hinge"])
def test_no_surrogate_regret_is_enough_when_every_label_is_predicted(loss):
    values = ui.bounds_panel(loss, k=4, n=4).values
    assert values["found"] == values["proved"] == np.inf and None not in values.values()


def test_k_can_reach_n_and_follows_it_down():
    panel = ui.bounds_panel("gce")
    assert panel.set(k=2)["broken"] and not panel.set(alpha=0.4)["broken"]
    panel.set(n=30, k=30)
    panel.set(n=2)
    assert panel.controls["k"].value == 2 and "regret is 0" in panel.children[2].value


def test_the_panels_show_the_worked_examples():
    by_hand = ui.one_input_panel("mae").set(h_a=10, h_b=0, h_c=1)
    assert by_hand == {"t": pytest.approx(0.3), "eps": pytest.approx(5.389482e-5), "broken": True}
    assert ui.gap_panel().set(limit=3) == pytest.approx({"M": 0.101749, "A": 0.101749}, abs=1e-4)
    corollary = ui.precision_recall_panel()
    assert [corollary.set(p=p)["agree"] for p in (0.49, 0.51, 0.66, 0.67)] == [1, 0, 0, 1]


def test_the_explorer_follows_any_lambda_and_k_without_training(explorer, monkeypatch):
    panel = explorer
    monkeypatch.setattr("topklib._loop.fit", None)
    shown = panel.set(lam=0.037, any_ks="3, 1 7")
    sizes = sets.plug_in_k(SCORES[:300], [1, 3, 7], 0.037)
    assert shown["plug_in_size"] == sizes.mean()
    assert shown["plug_in_accuracy"] == np.mean(tk.label_ranks(SCORES, LABELS)[:300] <= sizes)
    assert panel.set(k_max=1)["trained_accuracy"] == tk.topk_accuracy(SCORES[:300], LABELS[:300], 1)
    panel.set(any_ks="8")
    assert "&lt;b&gt;x" in panel.children[2].value and "<b>" not in panel.children[2].value
    panel.set(any_ks="9")
    assert "from 1 to 8" in panel.children[2].value


@pytest.mark.parametrize("name", ["gap", "explorer"])
def test_a_closed_panel_leaves_nothing_behind(name):
    before = set(ipywidgets.widgets.widget._instances)
    panel = PANELS[name]()
    figure = weakref.ref(panel._canvas.figure)
    panel.close()
    panel.close()
    gc.collect()
    assert figure() is None and set(ipywidgets.widgets.widget._instances) == before


def test_the_explorer_takes_numbered_labels_and_the_columns_of_a_frame():
    names = np.array(["cat, black", *"bcdefgh"])
    frame, options = pd.DataFrame(SCORES, columns=names), {"test_rows": range(300), "epochs": 1}
    top1 = np.mean((SCORES.argmax(1) == LABELS)[:300])
    for panel in (
        ui.explore(SCORES, LABELS, classes=names, **options),
        ui.explore(frame[names[::-1]], names[LABELS], **options),
    ):
        assert panel.set(k_max=1)["plug_in_accuracy"] == top1
        panel.set(any_ks="8")
        assert '"cat, black"' in html.unescape(panel.children[2].value)
    with pytest.raises(ValueError, match="order of classes"):
        ui.explore(frame[names[::-1]], LABELS, classes=names)


def test_the_explorer_reads_probabilities_as_such():
    p, options = scipy.special.softmax(SCORES, 1), {"test_rows": range(300), "epochs": 1}
    expected = sets.plug_in_k(SCORES[:300]).mean()
    assert ui.explore(p, LABELS, **options).values["plug_in_size"] == expected
    assert ui.explore(p, LABELS, probabilities=False, **options).values["plug_in_size"] == 4


@pytest.mark.parametrize("by_number", [True, False])
def test_the_explorer_takes_classes_as_a_dict(by_number, explorer):
    pairs = reversed(list(enumerate(NAMES)))
    classes = dict(pair if by_number else pair[::-1] for pair in pairs)
    panel = ui.explore(SCORES, LABELS, classes=classes, test_rows=range(300), epochs=1)
    assert panel.lines[1] == explorer.lines[1]
    assert panel.lines[-2].split("selector")[0] == explorer.lines[-2].split("selector")[0]


def test_a_typed_k_gets_a_tick(explorer):
    axes = explorer._canvas.figure.axes[1]
    empty = explorer._empty_axes().copy()
    explorer.set(any_ks="1, 7")
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["1", "2", "4", "7"]
    assert not np.array_equal(explorer._empty_axes(), empty)
    explorer.set(any_ks="")
    assert axes.get_xticks().tolist() == [1, 2, 4]


def test_a_slider_redraws_only_what_moves(explorer, monkeypatch):
    for panel, move in [(explorer, {"lam": 0.3}), (ui.one_input_panel(), {"loss": "hinge"})]:
        monkeypatch.setattr(panel._canvas, "draw", None)
        before = panel._picture.value
        panel.set(**move)
        assert panel._picture.value != before


def test_the_explorer_keeps_a_group_on_one_side(monkeypatch):
    groups, seen = np.arange(600) // 5, {}

    def spy(*args, **options):
        seen.update(options)
        return sets.selector_grid(*args, **options)

    monkeypatch.setattr("topklib.ui.explorer.selector_grid", spy)
    ui.explore(SCORES, LABELS, groups[:, None], groups=groups, epochs=1)
    fitted, tested = (set(seen[name].ravel()) for name in ("features", "test_features"))
    assert len(fitted) == len(tested) == 60 and not fitted & tested
    with pytest.raises(ValueError, match="cut a group"):
        ui.explore(SCORES, LABELS, groups=groups, test_rows=range(7))


def test_the_explorer_says_what_it_tests_on_and_each_k(explorer):
    assert "the given part of the data: 300 rows" in explorer.lines[-1]
    panel = ui.explore(SCORES, LABELS, epochs=1)
    assert "a random half of the data: 300 rows" in panel.children[2].value
    panel.set(any_ks="3", k_max=1)
    assert "rule takes k = 3," in panel.lines[-2] and "λ has no effect" in panel.lines[2]


def test_the_explorer_shows_the_text_of_each_example():
    texts = pd.Series([f"<i>row {i}\n$x$" for i in range(600)], index=range(600, 0, -1))
    panel = ui.explore(SCORES, LABELS, texts=texts, test_rows=range(300, 600), epochs=1)
    shown = re.findall(r"“<i>row (\d+) \$x\$”, truly (\d)", " ".join(panel.lines))
    rows, labels = np.array(shown, dtype=int).T
    sureness = scipy.special.softmax(SCORES[rows], 1).max(1)
    assert len(rows) == 3 and rows.min() >= 300 and np.array_equal(LABELS[rows], labels)
    assert sureness[0] > sureness[1] > sureness[2] and "<i>" not in panel.children[2].value
    with pytest.raises(ValueError, match=r"texts has shape \(599,\)"):
        ui.explore(SCORES, LABELS, texts=texts[1:])


def test_the_sliders_work_with_two_classes():
    panel = ui.explore(*calibrated(600, 2), epochs=1)
    cheap, dear = (panel.set(lam=lam) for lam in (0.01, 1))
    for key in ("plug_in_size", "trained_size"):
        assert cheap[key] > 1.5 and dear[key] == 1


def test_neither_marker_hides_the_other(explorer):
    panel = explorer
    panel.set(k_max=1)
    circle, pixels = panel._moving[0], np.asarray(panel._canvas.buffer_rgba())[::-1]
    x, y = circle.axes.transData.transform(circle.get_xydata())[0].astype(int)
    around = pixels[y - 15 : y + 15, max(x - 15, 0) : x + 15] / 255
    for marker in panel._moving[:2]:
        assert np.isclose(around, to_rgba(marker.get_color()), atol=0.01).all(-1).sum() > 35


def test_the_bounds_panel_says_what_is_true_and_what_was_printed():
    panel = ui.bounds_panel("mae", k=3, n=6)
    assert "up to 0.667 can cost nothing" in panel.lines[0]
    assert "Theorem 7 is false here: at t = 0.1 it claims ε ≥ 0.00556, but ε = 0 " in panel.lines[1]
    _, proved, _, exact, _ = panel._moving
    for line in proved, exact:  # both leave the dead zone at its end, and have 1/6 at t = 1
        eps, t = line.get_data()
        assert t[eps > 1e-12].min() == pytest.approx(2 / 3) and eps[-1] == pytest.approx(1 / 6)
    panel.set(loss="gce")
    assert "numerical step" in panel.lines[0]
    for alpha, k, verdict in [(0.5, 2, "holds"), (0.52, 2, "is false"), (0.9, 1, "holds")]:
        panel.set(alpha=alpha, k=k)
        assert f"Theorem 8 {verdict}" in panel.lines[1]


@pytest.mark.parametrize(("n", "in_sight"), [(3, True), (10, False)])
def test_the_bounds_panel_quotes_a_point_that_breaks_the_theorem(n, in_sight):
    panel = ui.bounds_panel("constrained_exp", n=n)
    t, claimed, eps = map(float, re.findall(r"[=≥] ([\d.e-]+\d)", panel.lines[1]))
    assert eps < claimed == pytest.approx(t**2 / 16, rel=0.01, abs=0)
    assert eps == pytest.approx(t ** (2 + 1 / n) / 4, rel=0.01, abs=0)
    assert panel.values["broken"] == in_sight


def test_a_box_names_its_range_and_its_arrows_find_the_next_stop():
    panel = ui.one_input_panel()
    panel._holders["h_a"].value = 20
    assert panel.lines[0] == "score of a goes from -10 to 10, so it is 10."
    panel.set(h_a=1, p_a=1, p_b=1e-5, p_c=0)
    assert len(panel.lines) == 2 and "t = 1e-05" in panel.lines[0]
    box = ui.bayes_selector_panel(theory.softmax_problem(rows=50), ks=[1, 2])._holders["lam"]
    box.value = 0.01
    for sign, stop in [(1, 0.013), (-1, 0.01), (-1, 0.0079)]:
        box.value += sign * box.step
        assert box.value == stop


def test_a_typed_value_survives_the_browsers_snapping():
    panel = ui.one_input_panel("hinge")
    shown = dict(panel.set(h_a=2.03, h_b=-1.02, h_c=-1.01))
    assert shown["t"] == pytest.approx(0.3) and shown["eps"] == pytest.approx(0.015)
    for name, snapped in [("h_a", 2.0), ("h_b", -1.0), ("h_c", -1.0)]:
        panel.controls[name].value = snapped
    assert panel.values == shown
    assert "Printed: ε ≥ 0.15, so Theorem 18 is broken here" in panel.lines[1]
    panel.controls["h_b"].value = -0.9
    assert panel.values["t"] == 0 and panel.lines[1] == "The list is a best one."
    panel.set(h_a=2.2, h_b=-1.2, h_c=-1, loss="rho_margin")
    assert "ε = 0" in panel.lines[0]


def test_the_lambda_shown_is_the_one_used_and_an_idle_one_is_off():
    problem = theory.softmax_problem(n=10, rows=500)
    panel = ui.bayes_selector_panel(problem, ks=[1, 3, 10])
    panel.controls["lam"].value = 10**-1.9
    sizes = sets.plug_in_k(problem.p, [1, 3, 10], 0.013, probabilities=True)
    assert "λ = 0.013:" in panel.lines[0] and panel.values["size"] == sizes.mean()
    assert panel._canvas.figure.axes[1].get_xticks().tolist() == [1, 3, 10]
    assert not panel.controls["lam"].disabled
    panel.set(k_max=1)
    assert panel.controls["lam"].disabled


def test_a_frame_is_the_panels_own_picture_and_words():
    panel = ui.bounds_panel("hinge")
    panel._grid = {"loss": ["hinge", "rho_margin"], "rho": [0.5, 1.0], "n": [3, 5], "k": [1, 4]}
    before, made = panel._move({}), json.loads(panel._frames())
    assert panel._move({}) == before and len(made["index"]) == 2 * 2 * 2 * 3
    assert len(made["frames"]) == 3 * 2 * 3  # the hinge has no ρ
    frame = made["frames"][np.reshape(made["index"], (2, 2, 2, 3))[1, 0, 0, 2]]
    assert frame["shown"] == ["ρ-margin", "0.5", "3", "3"]  # k stops at n
    panel.set(loss="rho_margin", rho=0.5, n=3, k=3)
    background, layer = (
        Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGBA")
        for address in (made["background"], frame["layer"][0])
    )
    corner = np.multiply(frame["layer"][1:3], background.size).round().astype(int)
    background.alpha_composite(layer, tuple(corner))
    assert np.array_equal(background, panel._draw()[0]) and frame["lines"] == panel.lines


def test_a_phone_gets_two_plots_and_their_legend_as_pieces():
    panel = ui.gap_panel()
    panel._grid = {}
    made = json.loads(panel._frames())
    (_, _, cut, low), (start, _, rest, _), (_, legend_top, _, _) = made["pieces"]
    left, right = (axes.bbox for axes in panel._canvas.figure.axes)
    assert left.x1 < cut == start < right.x0 and start + rest == pytest.approx(made["size"][0])
    assert made["size"][1] - left.y0 < low == legend_top


def test_a_panel_of_ones_own_gets_a_grid_of_bounded_size():
    controls = {name: ipywidgets.FloatSlider(0.33, min=0, max=1, step=0.01) for name in "ab"}
    panel = ui.Panel(controls, Figure((1, 1)), [], lambda a, b: ({}, [f"{a + b:.2f}"]))
    made = json.loads(panel._frames())
    assert 100 < len(made["frames"]) < 500 and made["frames"][-1]["lines"] == ["2.00"]
    assert all(each["options"][each["start"]] == "0.33" for each in made["controls"])


def test_an_error_takes_the_place_of_the_picture_and_the_numbers():
    figure, control = Figure((1, 1)), ipywidgets.IntSlider(1)
    (mark,) = figure.add_subplot().plot([0], [0], "o", color="red", markersize=20)
    panel = ui.Panel({"x": control}, figure, [mark], lambda x: ({"y": 1 / x}, [f"y = {1 / x}"]))

    def has_mark():
        red, green, _ = np.asarray(Image.open(io.BytesIO(panel._picture.value)), dtype=int).T
        return (red - green > 200).any()

    for move in (lambda: panel.set(x=0), lambda: setattr(control, "value", 0)):
        assert panel.set(x=2) == {"y": 0.5} and has_mark()
        with pytest.raises(ZeroDivisionError):
            move()
        assert "ZeroDivisionError: division by zero" in panel._text.value
        assert "y =" not in panel._text.value and panel.values == {} and not has_mark()


def test_what_nbval_compares_of_a_panel_holds_its_words_but_no_id_or_pixels(monkeypatch):
    shown = []
    monkeypatch.setattr("topklib.ui.panel.display", lambda bundle, raw: shown.append(bundle))
    for size in (1, 2):
        ui.Panel({}, Figure((size, 1)), [], lambda: ({}, ["words"]))._ipython_display_()
    texts = [{key: x for key, x in each.items() if key.startswith("text/")} for each in shown]
    assert texts[:3] == texts[3:] and "words" in texts[2]["text/html"]
    assert not texts[0]  # a stored notebook lacks the widget
    assert shown[1]["image/png"] != shown[4]["image/png"]
