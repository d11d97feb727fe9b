"""What a program loads when it uses the core, and that every other part loads on first use."""

import json
import subprocess
import sys

from tests.conftest import ROOT

PROGRAM = """
import json, sys
import topklib as tk

before = "torch" in sys.modules
x, y = [[1.0, 0.0, 0.0], [0.0, 2.0, 1.0]], [0, 2]
scores = tk.predict_scores(tk.train(x, y, "gce", epochs=1), x)
tk.surrogate_loss(scores, y), tk.topk_accuracy(scores, y, 2)
tk.cost_sensitive_loss(scores, tk.cardinality_costs(scores, y, [1, 2, 3]))
tk.psi(0.1, "gce", 2, 3), tk.selector_regret_bound(0.1, "mae", 3)
p = [0.5, 0.3, 0.2]
tk.regret_bound(tk.surrogate_regret(p, x[1], "gce"), "gce", 2, 3), tk.topk_regret(p, x[1], 2)
files = {name: getattr(module, "__file__", None) for name, module in list(sys.modules.items())}
print(json.dumps([before, files]))
"""


def test_the_core_is_small_and_needs_no_heavy_library():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True)
    torch_on_import, files = json.loads(done.stdout)
    assert not torch_on_import
    assert not {"pandas", "sklearn", "matplotlib", "ipywidgets"} & set(files)
    ours = [ROOT / file for name, file in files.items() if name.partition(".")[0] == "topklib"]
    assert len(ours) <= 30
    assert sum(len(file.read_bytes().splitlines()) for file in ours) <= 5500


def test_every_subpackage_is_a_name_of_the_package():
    import topklib

    assert {path.parent.name for path in ROOT.glob("topklib/*/__init__.py")} <= set(topklib.__all__)
