"""The notebooks' training cells, on the device that `pytest --device` names.

A GPU runs them as they stand. The simulated device is slow, so there each training makes a few
steps, and the cells' asserts on the results are left out.
"""

import ast
import json
import re
from dataclasses import replace

import pytest

import topklib as tk
from tests.conftest import ROOT
from topklib import _loop
from topklib.experiments import _literal

TRAINS = re.compile(r"run\.device|\bstud(y|ies)\b|\*\*training|\*\*options|\bexplore\(")
DEFINITIONS = ast.FunctionDef | ast.Import | ast.ImportFrom


def code_cells(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def training_cells(path):
    """The cells that train, and the earlier ones that give them a name, as syntax trees."""
    needed, kept = set(), []
    for text in reversed(code_cells(path)):
        cell = ast.parse(text)
        names = [node for node in ast.walk(cell) if isinstance(node, ast.Name)]
        stored = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        defines = kept and any(isinstance(node, DEFINITIONS) for node in cell.body)
        if TRAINS.search(text) or defines or stored & needed:
            needed |= {node.id for node in names}
            kept.insert(0, cell)
    return kept


class WithoutAsserts(ast.NodeTransformer):
    def visit_Assert(self, node):
        return ast.copy_location(ast.Pass(), node)


def shorten_training(monkeypatch):
    fit, pieces = _loop.fit, _loop._pieces

    def short(model, batch_loss, rows, recipe, **options):
        is_read_off = batch_loss.__module__ == _literal.__name__  # after set numbers of epochs
        epochs = min(recipe.epochs, 20) if is_read_off else 2
        fit(model, batch_loss, rows, replace(recipe, epochs=epochs, lr=0.05), **options)

    verdict = tk.analyse_loss("logistic", 2, 4)  # stands in for searches, which use no device
    monkeypatch.setattr(tk, "analyse_loss", lambda loss, **options: verdict)
    monkeypatch.setattr(_loop, "fit", short)
    monkeypatch.setattr(_loop, "_pieces", lambda order, size: pieces(order, size)[:1])


NOTEBOOKS = [path for path in sorted(ROOT.glob("notebooks/*.ipynb")) if training_cells(path)]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_training_cells_train_on_the_device(path, device, trained_on, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    parameters, *cells = training_cells(path)
    if device == "sim":
        shorten_training(monkeypatch)
        cells = [WithoutAsserts().visit(cell) for cell in cells]
    names = {}
    exec(compile(parameters, path.name, "exec"), names)
    names["device"] = device
    for cell in cells:
        exec(compile(cell, path.name, "exec"), names)
    assert trained_on == {device}
