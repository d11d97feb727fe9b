"""Compare a number, a formula or a function with the right one, and with the usual mistakes."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy
import torch

from topklib import _checks as check

Check = Callable[..., str | None]
_POINTS = {"k": (2, 8, 32), "n": (26, 10, 3), "m": (3, 5, 9), "lam": (0.05, 0.1, 0.2)}
_POINTS |= {"p": (0.1, 0.3, 0.8), "g": (0.2, 0.9, 0.5), "q": (0.1, 0.2, 0.4), "c": (0.7, 0.85, 0.9)}


class Wrong(Exception):
    """Says what is wrong with an answer."""


def require(holds: Any, reason: str) -> None:
    if not holds:
        raise Wrong(reason)


def require_answer(parts: Sequence[Any]) -> None:
    if not parts or any(part is ... for part in parts):
        raise NotImplementedError
    require(all(x is not None for x in parts), "it is None. Does it `print`, and not `return`?")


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
    array = check.to_numpy(value)
    return f"[{', '.join(map(shown, array))}]" if array.ndim else f"{array:.4g}"


def _agree(given: Any, right: Any, rtol: float = 1e-3) -> bool:
    return np.shape(given) == np.shape(right) and np.allclose(given, right, rtol, atol=1e-9)


def number(right: Any, mistakes: Mapping[str, float]) -> Check:
    """Within 1%. `mistakes` has a usual wrong value for each remark, which may be rounded."""
    usual = {**mistakes, "give a share, not per cent.": 100 * right}

    def mark(answer: Any) -> None:
        given = float(numbers(answer, "the answer", ()))
        like = (t for t, x in usual.items() if _agree(given, x, 0.01) or given == float(f"{x:.2g}"))
        size = f"{given:.4g} is too {'large' if given > right else 'small'}."
        require(_agree(given, right, 0.01), next(like, size))

    return mark


def called(answer: Any, case: tuple) -> np.ndarray:
    """What the student's function returns."""
    require(callable(answer), "pass the function itself, without calling it.")
    try:
        result = answer(*copy.deepcopy(case))
    except NotImplementedError:
        raise
    except Exception as error:
        inputs = ", ".join(map(shown, case))
        raise Wrong(f"for {inputs} it raises {type(error).__name__}: {error}") from None
    require_answer([result])
    return numbers(result, "its result")


def function(right: Callable, cases: Sequence[tuple], mistakes: Mapping[str, Callable]) -> Check:
    """On every case. `mistakes` has a usual wrong function for each remark."""
    usual = {"The sign is wrong.": lambda *case: -right(*case), **mistakes}

    def mark(answer: Any, say: Callable = lambda case: ", ".join(map(shown, case))) -> None:
        results = [called(answer, case) for case in cases]
        like = (t for t, f in usual.items() if all(map(_agree, results, (f(*c) for c in cases))))
        for case, given in zip(cases, results, strict=True):
            if not _agree(given, wanted := right(*case)):
                facts = f"for {say(case)} it gives {shown(given)}, not {shown(wanted)}."
                raise Wrong(f"{facts} {next(like, '')}".strip())

    return mark


def formula(right: Callable, mistakes: Mapping[str, Callable]) -> Check:
    """In any form. Its symbols count by their names, which are those of the arguments."""
    names = list(inspect.signature(right).parameters)
    compare = function(right, list(zip(*(_POINTS[x] for x in names), strict=True)), mistakes)

    def mark(answer: Any) -> None:
        require(not isinstance(answer, list), "`solve` gives a list: take the formula out of it.")
        require(isinstance(answer, sympy.Expr | int | float), "give a sympy expression.")
        symbols = sympy.sympify(answer).free_symbols
        odd = ", ".join(sorted({symbol.name for symbol in symbols} - set(names)))
        require(not odd, f"it may hold only {' and '.join(names)}, and it holds {odd}.")
        compare(
            lambda *at: sympy.sympify(answer).subs({x: at[names.index(x.name)] for x in symbols}),
            lambda at: ", ".join(map("{} = {:g}".format, names, at)),
        )

    return mark
