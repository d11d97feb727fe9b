"""Compare a number, a formula or a function with the right one, and with the usual mistakes."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy
import torch

from topklib import _checks as check


class Wrong(Exception):
    """Says what is wrong with an answer."""


class Unanswered(Exception):
    pass


def require_answer(parts: Sequence[Any]) -> None:
    if not parts or any(part is None or part is ... for part in parts):
        raise Unanswered


def require(holds: Any, reason: str) -> None:
    if not holds:
        raise Wrong(reason)


def numbers(answer: Any, what: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """An answer as finite floats."""
    try:
        values = np.array(answer.tolist() if torch.is_tensor(answer) else answer, dtype=float)
    except (TypeError, ValueError):
        raise Wrong(f"{what} must be numeric, and {answer!r} is not.") from None
    wanted = "one number" if shape == () else f"{shape and shape[0]} numbers"
    require(shape in (None, values.shape), f"{what} must be {wanted}, not {shown(values)}.")
    require(np.isfinite(values).all(), f"{what} must be finite, not {shown(values)}.")
    return values


def distribution(answer: Any, n: int, what: str = "p") -> np.ndarray:
    p = numbers(answer, what, (n,))
    require(p.min() >= 0, f"{what} has a negative entry.")
    require(abs(p.sum() - 1) < 1e-6, f"{what} must sum to 1, not to {p.sum():.6g}.")
    return p / p.sum()


def shown(value: Any) -> str:
    return str(check.to_numpy(value).round(4).tolist())


def number(answer: Any, right: float, mistakes: Mapping[float, str]) -> None:
    """Within 1%. `mistakes` has a remark for each usual wrong value."""
    given = float(numbers(answer, "the answer", ()))
    if not np.isclose(given, right, rtol=0.01, atol=1e-9):
        known = (text for value, text in mistakes.items() if np.isclose(given, value, rtol=0.02))
        raise Wrong(next(known, f"{given:.4g} is too {'large' if given > right else 'small'}."))


def _agree(given: Any, right: Any) -> bool:
    return np.shape(given) == np.shape(right) and np.allclose(given, right, rtol=1e-4, atol=1e-9)


def function(
    answer: Any, right: Callable, cases: Sequence[tuple], mistakes: Mapping[str, Callable]
) -> None:
    """On every case. `mistakes` has a usual wrong function for each remark."""
    results = [numbers(called(answer, case), "its result") for case in cases]
    for case, given in zip(cases, results, strict=True):
        if not _agree(given, right(*case)):
            like = (
                t for t, f in mistakes.items() if all(map(_agree, results, [f(*c) for c in cases]))
            )
            inputs, wanted = ", ".join(map(shown, case)), shown(right(*case))
            raise Wrong(
                f"for {inputs} it gives {shown(given)}, not {wanted}. {next(like, '')}".strip()
            )


def called(answer: Any, case: tuple) -> Any:
    """What the student's function returns."""
    require(callable(answer), "pass the function itself, without calling it.")
    try:
        result = answer(*copy.deepcopy(case))
    except NotImplementedError:
        raise Unanswered from None
    except Exception as error:
        inputs = ", ".join(map(shown, case))
        raise Wrong(f"for {inputs} it raises {type(error).__name__}: {error}") from None
    require_answer([result])
    return result


def formula(
    answer: Any,
    right: Callable,
    points: Mapping[str, Sequence[float]],
    mistakes: Mapping[str, Callable],
) -> None:
    """In any form, at the `points` of each symbol. Symbols count by their names."""
    require(isinstance(answer, sympy.Expr | int | float), "give a sympy expression.")
    expression = sympy.sympify(answer)
    if odd := {symbol.name for symbol in expression.free_symbols} - set(points):
        raise Wrong(f"it may hold only {' and '.join(points)}, and it holds {min(odd)}.")
    cases = [dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True)]
    results = [expression.subs({s: at[s.name] for s in expression.free_symbols}) for at in cases]
    values = numbers(results, "its values")
    for at, given in zip(cases, values, strict=True):
        if not _agree(given, right(**at)):
            like = (t for t, f in mistakes.items() if _agree(values, [f(**c) for c in cases]))
            where = ", ".join(f"{name} = {value:g}" for name, value in at.items())
            text = f"at {where} it is {given:.4g}, and should be {right(**at):.4g}."
            raise Wrong(f"{text} {next(like, '')}".strip())
