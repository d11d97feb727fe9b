"""A derivation as a table of steps, and the checks that make it fail when it is wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import sympy
from sympy.printing.latex import LatexPrinter

from topklib.derivations._symbols import alpha, constants, r, t
from topklib.losses import Loss

AT_LEAST = r"\varepsilon \ge"


class Step(NamedTuple):
    """`left` is TeX. `proof` is the section of docs/proofs.md for what sympy cannot do."""

    reason: str
    left: str
    right: sympy.Expr
    proof: str = ""


Argument = tuple[tuple[Step, ...], sympy.Expr]
"""Steps, and their result."""


def _is_difference(x: sympy.Expr) -> bool:
    return x.is_Add and any(each.could_extract_minus_sign() for each in x.args)


class _Printer(LatexPrinter):
    """Writes 1 − t for −t + 1, b − a for −(a − b), 1 / n^α for n^−α, and (x)₊ for max(0, x)."""

    def _as_ordered_terms(self, expr: sympy.Expr, order: Any = None) -> list[sympy.Expr]:
        terms = expr.as_ordered_terms()
        return sorted(terms, key=lambda x: (x.could_extract_minus_sign(), not x.is_Number))

    def _print_Mul(self, expr: sympy.Mul) -> str:
        number, factors = expr.as_coeff_mul()
        differences = [x for x in factors if _is_difference(x) or _is_difference(1 / x)]
        if number < 0 and differences:
            turned = differences[0]
            flipped = -turned if turned.is_Add else 1 / -turned.base
            expr = -number * sympy.Mul(*(flipped if x is turned else x for x in factors))
        top, bottom = sympy.fraction(expr)
        if bottom.has(alpha, r) and expr.as_coeff_mul()[0] > 0:
            return rf"\frac{{{self._print(top)}}}{{{self._print(bottom)}}}"
        return self._print(expr) if expr.is_Add else super()._print_Mul(expr)

    def _print_Max(self, expr: sympy.Max, exp: str | None = None) -> str:
        if expr.args[0] != 0:
            return super()._print_Max(expr, exp)
        positive_part = rf"\left({self._print(expr.args[1])}\right)_+"
        return positive_part if exp is None else f"{positive_part}^{{{exp}}}"


def tex(expression: sympy.Expr) -> str:
    return _Printer({"ln_notation": True}).doprint(expression)


@dataclass(frozen=True)
class Derivation:
    """A checked formula, and the steps to it. A notebook shows them as a typeset table."""

    title: str
    result: sympy.Expr
    steps: tuple[Step, ...]

    def __repr__(self) -> str:
        return f"{self.title}: {self.result}"

    def _repr_markdown_(self) -> str:
        rows = [f"| {self.title} | | Done by |", "|:--|:--|:--|"]
        in_a_copy = Path("docs/proofs.md").exists() and any(Path().glob("*.ipynb"))
        page = "docs/proofs.md" if in_a_copy else "../docs/proofs.md"
        for reason, left, right, proof in self.steps:
            by = f"[prose]({page}#{proof}), checked numerically" if proof else "sympy"
            rows.append(rf"| {reason} | $\displaystyle {left} {tex(right)}$ | {by} |")
        return "\n".join(rows)


def require(holds: Any, claim: str) -> None:
    if not holds:
        raise AssertionError(f"the derivation fails: it is not true that {claim}")


def require_equal(
    derived: sympy.Expr, library: Callable[[Any], Any], loss: Loss, sizes: dict[Any, int]
) -> None:
    """Compare a function of t with the library's: its formula to 30 digits, and its floats."""
    ours, formula = derived.subs(constants(loss) | sizes), library(t)
    for point in (sympy.Rational(1, 50), sympy.Rational(3, 7), sympy.Rational(9, 10)):
        value, stated = (sympy.sympify(each).subs(t, point).evalf(40) for each in (ours, formula))
        require(
            abs(value - stated) <= 1e-30 * abs(value)
            and abs(value - library(float(point))) <= 1e-9 * abs(value),
            f"{ours} is the library's bound {formula} for the {loss.title} loss, at t = {point}",
        )
