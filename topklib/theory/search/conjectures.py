"""Attack a conjectured bound ε ≥ f(t, k, n). A refutation is confirmed before it is reported."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy
from scipy.special import expit, logit

from topklib import _checks as check
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import arithmetic as num
from topklib.theory import optima
from topklib.theory.bounds import psi, regret_bound
from topklib.theory.records import record
from topklib.theory.regret import topk_regret
from topklib.theory.search import _paths
from topklib.theory.search.calibration import calibration_curve, exact_cases
from topklib.theory.solvers.surface import Regrets, Surface, surface_of

_MOST_DIGITS = 20_000
_BROKEN = 1 - 1e-9
"""A ratio below this refutes. The margin forgives a constant that was typed as a float."""
TOO_SMALL = "the formula is nowhere large enough to be compared with a regret"

Bound = Callable[[Any], Any]


@dataclass(frozen=True)
class Counterexample:
    """`p` and `scores` with the regrets `t` and `eps`, where the bound `claimed` a larger ε.

    The numbers are floats, or mpmath numbers where floats cannot hold them. `digits` is a working
    precision that is enough to see the violation. `printed_bound` is the largest t that the paper
    allows at `eps`, and None for a conjecture of your own.
    """

    p: np.ndarray
    scores: np.ndarray
    t: Any
    eps: Any
    printed_bound: Any
    digits: int
    claimed: Any

    def __repr__(self) -> str:
        """Python that gives the same case back: with fewer digits it may refute nothing."""
        lines = [f"p = {_literal(self.p, self.digits)}"]
        lines.append(f"scores = {_literal(self.scores, self.digits)}")
        return "\n".join([*lines, f"# {violation(self)}"])


def _literal(values: np.ndarray, digits: int) -> str:
    if not num.is_precise(values):
        return str(values.tolist())
    words = [mpmath.nstr(x, digits) for x in values]
    return f"[mpmath.mpf(x, dps={digits}) for x in {words}]"


def _shown(value: Any, digits: int = 3) -> str:
    return mpmath.nstr(mpmath.mpf(value), digits)


def violation(case: Any) -> str:
    """The two sides of the bound, with enough digits to differ."""
    digits = 3 - int(mpmath.log10(1 - case.eps / case.claimed))
    claimed, eps = _shown(case.claimed, digits), _shown(case.eps, digits)
    return f"At t = {_shown(case.t, digits)} the bound claims ε ≥ {claimed}, but ε = {eps}."


@dataclass(frozen=True)
class BoundCheck:
    """The result of `check_bound` or `check_selector_bound`.

    Attributes:
        counterexample: a confirmed violation, or None. For a selector it is a `CostWitness`.
        least_ratio: the least ε / f(t) that was found; near 1, the bound is tight.
        at: the t of that ratio.
        searched: the range of t in which ε and f(t) could be compared.
        rate_gap: g, if the ratio still falls like tᵍ at the lower end of that range; else None.
    """

    counterexample: Any
    least_ratio: float
    at: Any
    searched: tuple[Any, Any]
    rate_gap: float | None = None

    def __str__(self) -> str:
        if self.counterexample:
            return f"False. Here is a counterexample:\n{self.counterexample!r}"
        low, high, at = map(_shown, (*self.searched, self.at))
        none = f"No counterexample for t from {low} to {high}."
        least = f"The least ratio of ε to the bound is {self.least_ratio:.4g}, at t = {at}."
        if self.rate_gap:
            crossing = self.at * mpmath.mpf(self.least_ratio) ** (-1 / self.rate_gap)
            return (
                f"Probably false: the rates differ. {least} It still falls like "
                f"t^{self.rate_gap:.2g}, and so would pass 1 near t = {_shown(crossing, 1)}.\n"
                f"The search reaches only from t = {low} to {high}, and has no counterexample."
            )
        return f"{none} {least}\nA search is evidence, not proof."


class Trial(NamedTuple):
    """A case with its ratio ε / f(t). `slack` is the error that the ratio may have."""

    ratio: Any
    slack: Any
    case: Any

    @property
    def broken(self) -> bool:
        return bool(self.ratio + self.slack < _BROKEN)


def as_function(formula: Any, known: dict[str, float]) -> Bound:
    """f as a function of an mpmath t, with digits added until two evaluations agree."""
    if not isinstance(formula, sympy.Expr | int | float):
        raise TypeError(f"the formula must be a sympy expression, not {type(formula).__name__}")
    formula, t = sympy.sympify(formula), sympy.Symbol("t", positive=True)
    values = {name: sympy.Rational(str(x)) for name, x in known.items()} | {"t": t}
    if unknown := {str(symbol) for symbol in formula.free_symbols} - set(values):
        raise ValueError(f"the formula has the symbol {min(unknown)}: use only {', '.join(values)}")
    formula = formula.xreplace({x: sympy.Rational(str(x)) for x in formula.atoms(sympy.Float)})
    formula = formula.subs({symbol: values[str(symbol)] for symbol in formula.free_symbols})
    evaluate = sympy.lambdify(t, formula, "mpmath")

    @cache
    def bound(at: Any) -> Any:
        at, before = mpmath.mpf(at), None
        digits = 60 + 4 * abs(mpmath.mag(at)) // 3
        for doublings in range(5):
            with mpmath.workdps(digits * 2**doublings):
                try:
                    value = mpmath.mpmathify(evaluate(min(at, 1 - mpmath.mpf(10) ** -50)))
                except ZeroDivisionError:
                    return mpmath.nan
                if not isinstance(value, mpmath.mpf):
                    raise ValueError(f"the formula is not a real number at t = {float(at):g}")
                if before and abs(value / before - 1) < 1e-20:
                    return value
                before = value
        return 0

    return bound


def _digits(claimed: Any, t: Any) -> int:
    """A precision at which a regret of the claimed size shows."""
    return 50 + int(-mpmath.log10(min(claimed, t) if claimed > 0 else t))


def _exact_trial(loss: Loss, k: int, bound: Bound, p: Any, scores: Any) -> Trial | None:
    """A case in mpmath, or None if the bound claims nothing there or needs too many digits."""
    exact = num.precise(p)
    t = topk_regret(exact, scores, k)
    claimed = bound(t) if t > 0 else 0
    if not claimed > 0 or _digits(claimed, t) > _MOST_DIGITS:
        return None
    digits = _digits(claimed, t)
    with mpmath.workdps(digits):
        eps = max(optima.regret(loss, exact / exact.sum(), num.precise(scores)), 0)
    kind = mpmath.mpmathify if num.is_precise(p) else float
    case = Counterexample(p, scores, kind(t), kind(eps), None, digits, kind(claimed))
    return Trial(eps / claimed, 1e-15, case)


def _presentable(loss: Loss, k: int, bound: Bound, trial: Trial) -> Trial:
    """The violation with no tie and no -inf, the likeliest label first, in floats if they do."""
    case = trial.case
    with mpmath.workdps(case.digits):
        order = np.argsort(-case.p, kind="stable")
        chosen = np.isin(order, np.argsort(case.scores, kind="stable")[-k:])
        p, scores = num.precise(case.p[order]), num.precise(case.scores[order])
        nudge = min(mpmath.mpf(case.claimed), 1) * (1 - trial.ratio) / (1000 * len(p))
        floor = min(scores[scores > -np.inf]) + 2 * mpmath.log(nudge)
        scores = np.where(scores > -np.inf, scores, floor)
        apart = _paths.strict(scores, chosen, nudge)
        options = [(p, apart), (p, _paths.strict(scores, chosen, nudge * 1e-12))]
        if all(float(x) == x for x in p):
            options.insert(0, (p.astype(float), _paths.strict(apart.astype(float), chosen)))
        for option in options:
            tidy = _exact_trial(loss, k, bound, *option)
            if tidy and tidy.broken and tidy.ratio < (1 + trial.ratio) / 2:
                return tidy
    return trial


def _towards_zero(loss: Loss, k: int, n: int, bound: Bound) -> Iterator[Trial]:
    """The known worst cases at t = 2⁻², 2⁻³, …, until 2⁻³⁰⁰ and then while a ratio still falls."""
    halvings, ratios, settled = 2, dict[int, Any](), set[int]()
    while True:
        t, falling = mpmath.mpf(2) ** -halvings, set()
        digits = _digits(bound(t), t)
        if digits > _MOST_DIGITS:
            return
        with mpmath.workdps(digits):
            cases = dict(enumerate(exact_cases(loss, k, n, t)))
            trials = {i: _exact_trial(loss, k, bound, *cases[i]) for i in cases if i not in settled}
        for i, trial in trials.items():
            if trial:
                if trial.ratio < ratios.get(i, np.inf) * (1 - 1e-6):
                    falling.add(i)
                ratios[i] = trial.ratio
                yield trial
        if halvings > 300:
            if not falling:
                return
            settled = cases.keys() - falling
        halvings += 1 if halvings < 8 else halvings // 2


def _restarted(land: Surface, trial: Trial, rivals: np.ndarray) -> Trial:
    """The trial against the best scores that restarts find, also from those of other cases."""
    case = trial.case
    best = land.restarted(case.p, np.vstack([case.scores, rivals]))
    eps = max(case.eps, float(land.risk(case.p, case.scores) - land.risk(case.p, best)))
    return trial._replace(ratio=eps / case.claimed, case=replace(case, eps=eps))


def _along_the_curve(loss: Loss, k: int, n: int, bound: Bound, t: Any, seed: int) -> list[Trial]:
    """The cases that a search finds at each t, where the bound claims enough to be compared."""
    if record(loss):
        curve = calibration_curve(loss, k, n, t, seed=seed)
        with mpmath.workdps(60):
            exact = map(partial(_exact_trial, loss, k, bound), curve.p, curve.scores)
            return [trial for trial in exact if trial]
    p, found = _paths.worst_cases(loss, k, n, t, seed)
    return compared(surface_of(loss, n), bound, p, topk_regret(p, found.scores, k), found)


def compared(land: Surface, bound: Bound, p: Any, t: np.ndarray, found: Regrets) -> list[Trial]:
    """The cases that a search found in floats, where the bound claims enough to be compared."""
    trials = []
    for i, regret in enumerate(t):
        claimed, error = float(bound(regret)), 10 * found.resolution[i]
        if claimed > 10 * error:
            case = Counterexample(p[i], found.scores[i], regret, found.eps[i], None, 15, claimed)
            trials.append(Trial(found.eps[i] / claimed, error / claimed + 1e-4, case))
    # An ε is too low if the best risk was missed. One violation that survives is enough.
    rivals = np.vstack([found.scores, found.best])
    kept = [trial for trial in trials if not trial.broken]
    for trial in sorted((trial for trial in trials if trial.broken), key=highest_ratio):
        kept.append(_restarted(land, trial, rivals))
        if kept[-1].broken:
            break
    return kept


def _trials(loss: Loss, k: int, n: int, bound: Bound, seed: int) -> list[Trial]:
    """Cases from all of the range of t, until one breaks the bound."""
    trials = []
    if record(loss):
        for trial in _towards_zero(loss, k, n, bound):
            trials.append(trial)
            if trial.ratio < 0.5:
                break
    small = 10.0 ** -np.arange(2, 4 if record(loss) else 10)
    middling = np.linspace(0.03, 0.97, 24 if n <= 30 else 6)
    t = np.r_[small, middling, 0.99, 1 - 1e-4, 1 - 1e-8, 1]
    for width in (0.5, 0.08, None):
        if any(trial.broken for trial in trials):
            break
        trials += _along_the_curve(loss, k, n, bound, t, seed)
        if not trials:
            raise ValueError(TOO_SMALL)
        # A dip between the values of t is looked for where the ratio is closest to 1.
        closest = _closest(trials)
        if width is None or closest.ratio > 1.2 or not 1e-4 < closest.case.t < 1 - 1e-9:
            break
        t = expit(logit(float(closest.case.t)) + np.linspace(-width, width, 8))
    return trials


def highest_ratio(trial: Trial) -> Any:
    return trial.ratio + trial.slack


def _closest(trials: list[Trial]) -> Trial:
    return min(trials, key=highest_ratio)


def _rate_gap(trials: list[Trial]) -> float | None:
    """The power of t like which the least ratio falls, if it does so evenly down to the last t."""
    rest = [trial for trial in trials if trial.slack < 0.003 * trial.ratio]
    if not rest or _closest(rest).case.t > 2 * min(trial.case.t for trial in rest):
        return None
    ends: list[Trial] = []
    while rest and len(ends) < 3:
        ends.append(_closest(rest))
        rest = [trial for trial in rest if trial.case.t > 5 * ends[-1].case.t]
    if len(ends) < 3 or ends[1].ratio < 1.01 * ends[0].ratio:
        return None
    last, before = (
        mpmath.log(high.ratio / low.ratio, high.case.t / low.case.t) for low, high in pairwise(ends)
    )
    return float(last) if last > 0.8 * before else None


def check_bound(
    formula: Any, loss: AnyLoss, k: int = 2, n: int = 4, *, seed: int = 0, **params: float
) -> BoundCheck:
    """Try to refute the conjecture ε ≥ f(t, k, n) with one distribution and one score vector.

    For the paper's losses it works in mpmath, from t = 1 down to 2⁻³⁰⁰, and further while the ratio
    still falls. For any other it works in float64, down to t = 10⁻⁹ or the rounding error.

    Args:
        formula: f, in sympy symbols called t, k, n, kappa, or like a parameter of the loss.
        loss, **params: anything that `get_loss` takes.
        k, n: the size of the set, and the number of labels: at most 200 for a torch function.

    >>> t = sympy.Symbol("t")
    >>> check_bound(t**2 / 2, "logistic").counterexample is None
    True
    >>> check_bound(0.51 * t**2, "logistic").counterexample is None
    False
    """
    chosen = _paths.searchable(get_loss(loss, **params), k, n)
    k, n = int(k), int(n)
    bound = as_function(formula, {"k": k, "n": n, "kappa": min(k, n - k), **chosen.params})
    trials = _trials(chosen, k, n, bound, seed)
    least = _closest(trials)
    if least.broken and record(chosen):
        least = _presentable(chosen, k, bound, least)
    return summary(trials, least)


def summary(trials: list[Trial], least: Trial) -> BoundCheck:
    """The result of the trials, of which `least` is the closest."""
    searched = [trial.case.t for trial in trials]
    found, gap = (least.case, None) if least.broken else (None, _rate_gap(trials))
    return BoundCheck(found, float(least.ratio), least.case.t, (min(searched), max(searched)), gap)


def find_counterexample(
    loss: AnyLoss, k: int = 2, n: int | None = None, **params: float
) -> Counterexample | None:
    """`check_bound` on the paper's bound for this loss: a confirmed counterexample, or None.

    None proves nothing by itself: see `CLAIMS` for what is proved. `n` is k + 1 by default, and
    at least 3.

    >>> found = find_counterexample("hinge")
    >>> found.t > found.printed_bound, find_counterexample("logistic")
    (True, None)
    """
    chosen = get_loss(loss, **params)
    n = max(3, check.whole(k, "k", 1) + 1) if n is None else n
    formula = psi(sympy.Symbol("t"), chosen, k, n, printed=True)
    if k == n:
        return None
    result = check_bound(formula, chosen, k, n)
    if found := result.counterexample:
        with mpmath.workdps(found.digits):
            return replace(found, printed_bound=regret_bound(found.eps, chosen, k, n, printed=True))
    if result.at < mpmath.mpf(10) ** -(_MOST_DIGITS // 5):
        raise ValueError(
            f"the printed bound looks false here, but a witness needs over {_MOST_DIGITS} digits"
        )
    return None
