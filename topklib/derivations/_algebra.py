"""Rewriting that keeps sympy's results short, and in the form that a reader would write."""

import sympy

from topklib.derivations._symbols import alpha, r, rho


def unclipped(expression: sympy.Expr) -> sympy.Expr:
    """The sloping piece of a function that is cut off at constants."""
    return expression.replace(
        lambda part: isinstance(part, sympy.Max | sympy.Min),
        lambda part: next(each for each in part.args if each.free_symbols),
    )


def with_r(expression: sympy.Expr) -> sympy.Expr:
    """Write GCE's exponents with r = 1 / (1 − α), or with α where that is shorter."""

    def shortest(power: sympy.Expr) -> sympy.Expr:
        forms = power.subs(r, 1 / (1 - alpha)), power.subs(alpha, 1 - 1 / r)
        return min((sympy.expand(sympy.cancel(form)) for form in forms), key=sympy.count_ops)

    return sympy.powsimp(expression, combine="exp", deep=True).replace(
        lambda part: part.is_Pow and part.exp.has(alpha, r),
        lambda part: part.base ** shortest(part.exp),
    )


def solve_power(left: sympy.Expr, right: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    """The positive x with left = right, where their ratio is a power of x."""
    factor, power = sympy.powsimp(sympy.cancel(left / right)).as_independent(x)
    return with_r(sympy.expand_power_base(factor ** (-1 / power.as_base_exp()[1])))


def _factor_roots(expression: sympy.Expr) -> sympy.Expr:
    """Factor, also where that needs the square roots of symbols."""
    under = {part.base for part in expression.atoms(sympy.Pow) if part.exp == sympy.S.Half}
    roots = {x: sympy.Symbol(f"{x}'", positive=True) for x in under if x.is_Symbol}
    factored = sympy.factor(expression.subs({x: root**2 for x, root in roots.items()}))
    return factored.subs({root: sympy.sqrt(x) for x, root in roots.items()})


def _is_sum_of_logarithms(part: sympy.Expr) -> bool:
    return part.is_Add and all(each.as_coeff_Mul()[1].func == sympy.log for each in part.args)


def _factor_outside(zero: sympy.Expr, x: sympy.Expr) -> sympy.Expr:
    factors = sympy.Mul.make_args(sympy.factor(x))
    outside = sympy.Mul(*(each for each in factors if each.is_positive and not each.has(rho)))
    return outside * sympy.Max(zero, x if outside == 1 else sympy.cancel(x / outside))


def tidy(expression: sympy.Expr) -> sympy.Expr:
    """A short form of a sum of logarithms, of powers, or of positive parts."""
    if expression.has(sympy.log):
        joined = expression.replace(_is_sum_of_logarithms, sympy.logcombine)
        return joined.replace(sympy.log, lambda x: sympy.log(sympy.factor(x)))
    if expression.has(alpha, r):
        terms = with_r(sympy.expand_mul(sympy.expand_power_base(sympy.powdenest(expression))))
        norms = [part for part in terms.atoms(sympy.Pow) if part.base.is_Add]
        gathered = sympy.collect(terms, norms, sympy.factor_terms, exact=True)
        return sympy.factor_terms(with_r(gathered))
    return _factor_roots(expression.replace(sympy.Max, _factor_outside))


def one_root(expression: sympy.Expr) -> sympy.Expr:
    """Multiply out the square of a difference of roots. What is under them is not negative."""
    if not any(part.exp == sympy.S.Half for part in expression.atoms(sympy.Pow)):
        return expression
    terms = (each.as_coeff_Mul() for each in sympy.Add.make_args(sympy.expand(expression)))
    return sum(c * (sympy.sqrt(sympy.expand(x**2)) if x.is_Mul else x) for c, x in terms)


def taylor(expression: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    """The Taylor polynomial of degree 3 at x = 0."""
    terms = (expression.diff(x, j).subs(x, 0) * x**j / sympy.factorial(j) for j in range(4))
    return sympy.Add(*map(sympy.simplify, terms))
