"""Goals for Coq which say that the library's values are those of the definitions and theorems.

Each goal is one line, with its proof. The tactics are in lemmas/Evaluate.v.
"""

import runpy
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import SupportsFloat

import numpy as np

import topklib as tk

TOLERANCE = 1e-9
NOTE = Path(__file__).parent.parent / "notes" / "top-k.py"

# GCE has one formula on each side of α = 1/2.
LOSSES = [tk.get_loss(name) for name in tk.LOSSES if name not in ("gce", "rho_margin")]
LOSSES += [tk.get_loss("gce", alpha=0.3), tk.get_loss("gce", alpha=0.7)]
LOSSES += [tk.get_loss("rho_margin", rho=0.8)]
NUMBERS = {"logistic": 5, "sum_exp": 6, "mae": 7, "gce": 8, "constrained_exp": 13}
NUMBERS |= {"squared_hinge": 14, "hinge": 18, "rho_margin": 19}

# (k, n, t). They have k = 1 with few and many labels, κ = k, 1 < κ < k, and small and large t.
POINTS = [(1, 2, 0.9), (1, 40, 0.05), (2, 7, 0.6), (3, 5, 0.02), (3, 5, 1.0)]


def real(x: float) -> str:
    exact = Fraction(repr(float(x)))
    return f"({exact})"


def vec(values: Sequence[float]) -> str:
    return f"(vec [{'; '.join(map(real, values))}])"


def surrogate(loss: tk.Loss) -> str:
    return f"({' '.join([loss.name, *map(real, loss.params.values())])})"


def around(value: float, floor: float = 0) -> tuple[str, str]:
    margin = abs(value) * TOLERANCE + floor
    return real(value - margin), real(value + margin)


def value_goal(expression: str, value: SupportsFloat, tactic: str = "evaluate") -> str:
    low, high = around(float(value), floor=1e-12)
    return f"Goal {low} <= {expression} <= {high}. Proof. {tactic}. Qed."


def theorem_goal(theorem: str, kind: str, t: float, eps: float) -> str:
    """The inequality inside the theorem becomes an equality at (t, ε)."""
    turns = "turns_false" if theorem.endswith("_fails") else "turns_true"
    claim = f"{kind} claim /\\ {turns} claim {real(t)} {' '.join(around(float(eps)))}"
    return f"Goal exists claim, {claim}. Proof. turning {theorem}. Qed."


def best_goal(theorem: str, kind: str, t: float, eps: float) -> str:
    """The theorem's best bound has the value ε at t."""
    low, high = around(float(eps), floor=1e-12)
    claim = f"best_bound ({kind}) ψ /\\ {low} <= ψ {real(t)} <= {high}"
    return f"Goal exists ψ, {claim}. Proof. best {theorem}. Qed."


def printed_theorem(loss: tk.Loss, k: int) -> str:
    number = NUMBERS[loss.name]
    if number in (5, 6) or number == 8 and (k == 1 or loss.params["alpha"] <= 0.5):
        return f"theorem_{number}"
    return "theorems_at_1" if k == 1 else f"theorem_{number}_fails"


def default_goal(loss: tk.Loss, k: int, n: int, t: float) -> str:
    number, eps = NUMBERS[loss.name], tk.psi(t, loss, k, n)
    if number in (7, 18, 19) and k > 1:
        return best_goal("dead_zone", f"bound {n} {k} {surrogate(loss)}", t, eps)
    theorem = f"corrected_{number}"
    if k == 1 and number in (7, 18, 19):
        theorem = "theorems_at_1"
    elif k == 1 and number == 8:
        theorem = "corrected_8_at_1"
    elif number == 8 and loss.params["alpha"] < 0.5:
        theorem = "(fun n k α K A => proj1 (corrected_8 n k α K A))"
    elif number in (13, 14):
        theorem = f"(fun K => proj{1 if k == 1 else 2} ({theorem} {n} {k} K))"
    return theorem_goal(theorem, f"bound {n} {k} {surrogate(loss)}", t, eps)


def topk_bounds() -> Iterator[str]:
    for loss, (k, n, t) in product(LOSSES, POINTS):
        yield default_goal(loss, k, n, t)
        theorem = printed_theorem(loss, k)
        kind = "some_input" if theorem.endswith("_fails") else "bound"
        eps = tk.psi(t, loss, k, n, printed=True)
        yield theorem_goal(theorem, f"{kind} {n} {k} {surrogate(loss)}", t, eps)


def selector_bounds() -> Iterator[str]:
    for loss, (m, n, t), printed in product(LOSSES, [(3, 7, 0.4), (5, 6, 0.9)], (False, True)):
        sharper = not printed and loss.name in ("mae", "gce", "squared_hinge")
        theorem = f"{'corrected' if sharper else 'theorem'}_{16 if loss.constrained else 15}"
        eps = tk.theory.selector_psi(t, loss, m, printed, n=n)
        yield theorem_goal(theorem, f"selector_bound {n} {m} {surrogate(loss)}", t, eps)


def exact_bounds() -> Iterator[str]:
    # Beyond the dead zone, where κ′ is k − 1 and where it is n − k.
    for name, (k, n, t) in product(("mae", "hinge", "rho_margin"), [(3, 7, 0.8), (5, 7, 0.9)]):
        loss = tk.get_loss(name)
        eps = tk.psi(t, loss, k, n, exact=True)
        yield best_goal("dead_zone", f"bound {n} {k} {surrogate(loss)}", t, eps)
    for loss, (m, n, t) in product(LOSSES, [(3, 7, 0.4), (5, 6, 0.9)]):
        theorem = f"exact_{16 if loss.constrained else 15}"
        eps = tk.theory.selector_psi(t, loss, m, exact=True)
        yield best_goal(theorem, f"selector_bound {n} {m} {surrogate(loss)}", t, eps)


def target_regret(p: list[float], scores: list[float]) -> str:
    expression = f"topk_regret {len(p)} 2 logistic {vec(p)} {vec(scores)}"
    return value_goal(expression, tk.topk_regret(p, scores, 2), "target")


def surrogate_regret(loss: tk.Loss, p: list[float], scores: list[float]) -> str:
    expression = f"surrogate_regret {len(p)} {surrogate(loss)} {vec(p)} {vec(scores)}"
    return value_goal(expression, tk.surrogate_regret(p, scores, loss), "surrogate")


def losses_and_regrets() -> Iterator[str]:
    # The scores sum to 0, tie at the second place, and lie on every piece of the hinges.
    p, scores, costs = [0.4, 0.3, 0.2, 0.1], [-1.5, -0.25, 2.0, -0.25], [0.9, 0.1, 0.5, 0.3]
    h, c = np.array([scores]), f"(fun j _ => {vec(costs)} j)"
    for loss in LOSSES:
        name = surrogate(loss)
        for y in (0, 2):
            yield value_goal(f"loss 4 {name} {vec(scores)} {y}", tk.surrogate_loss(h, [y], loss))
        value = tk.cost_sensitive_loss(h, np.array([costs]), loss)
        yield value_goal(f"cost_sensitive_loss 4 {name} {c} {vec(scores)} 0", value)
        yield surrogate_regret(loss, p, scores)
    yield target_regret(p, scores)
    tied = [1, 0, 1, -2]
    expression = f"selector_regret 4 4 logistic {vec(p)} {c} {vec(tied)}"
    yield value_goal(expression, tk.theory.selector_regret(costs, tied), "selector 1%nat 2%nat")
    names = {number: name for name, number in NUMBERS.items()}
    for theorem, (p, scores) in runpy.run_path(str(NOTE))["cases"].items():
        yield target_regret(p, scores)
        yield surrogate_regret(tk.get_loss(names[theorem]), p, scores)


def multilabel() -> Iterator[str]:
    sets, chances, f = [[1, 1, 0], [0, 1, 1], [0, 0, 1]], [0.5, 0.3, 0.2], [0.7, 0.2, 0.4]
    known = tk.multilabel.LabelSetDistribution(sets, chances)
    members = str([[bool(y) for y in row] for row in sets]).lower().replace(",", ";")
    law = f"(law [{'; '.join(map(real, chances))}] {members})"
    yield value_goal(f"precision 3 2 {law} {vec(f)}", known.precision(f, 2))
    yield value_goal(f"recall 3 2 {law} {vec(f)}", known.recall(f, 2))
    for method in ("pal", "pal_n"):
        yield value_goal(
            f"expect {law} ({method} 3 (loss 3 logistic) {vec(f)})", known.risk(f, method)
        )
    for base, name in (("square", "square"), ("logistic", "log")):
        for method in ("ova", "ova_n"):
            risk = known.risk(f, method, base)
            yield value_goal(f"expect {law} ({method} 3 {name}_loss {vec(f)})", risk)
        for k, n in ((2, 7), (5, 8)):
            t = tk.multilabel.reduction_regret_bound(0.03, "ova_n", k, n, base=base)
            kind = f"recall_bound {n} {k} (ova_n_regret {n} {name}_loss)"
            yield theorem_goal(f"(fun K => proj1 (proposition_10_{name} {n} {k} K))", kind, t, 0.03)


def goals() -> list[str]:
    bounds = [*topk_bounds(), *selector_bounds(), *exact_bounds()]
    return [*bounds, *losses_and_regrets(), *multilabel()]
