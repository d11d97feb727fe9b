"""Match labels, and a model's classes, to the names of score columns."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_WHOLE = re.compile(r"[-+]?\d{1,15}([.,]0*)?|[-+]?\d\.\d+e\+\d\d")


class Family(NamedTuple):
    """Columns whose names share a prefix and a suffix, and the class names between the two."""

    prefix: str
    suffix: str
    stems: dict[int, str]
    found: dict[str, int]
    """The column of each name that was looked for and is there."""


class Labels(NamedTuple):
    """Each label's column, and the classes as the labels spell them."""

    columns: np.ndarray
    classes: list[str]
    notes: list[str]
    counted: bool = False
    """Whether the labels are column numbers, and not names."""


def tidy(text: str) -> str:
    """Text without the spaces around it, and with each accent spelled one way."""
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")


def texts(array: np.ndarray) -> np.ndarray:
    """Names or numbers of any type as a flat array of tidy text."""
    array = np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array
    spell = plain if array.dtype.kind == "f" else tidy
    return np.array([spell(str(item)) for item in array.ravel().tolist()])


def key(name: str) -> str:
    """A column's name without case or punctuation."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return ", ".join(repr(str(name)) for name in names[:6]) + more


def plain(text: str) -> str:
    """One spelling of a whole number: `3` for `03`, `3.0` and `3.000e+00`."""
    if _WHOLE.fullmatch(text) and (value := float(text.replace(",", "."))).is_integer():
        return str(int(value))
    return text


def _family(prefix: str, suffix: str, wanted: Sequence[str], names: Sequence[str]) -> Family:
    stems = {
        j: name[len(prefix) : len(name) - len(suffix)]
        for j, name in enumerate(names)
        if name.startswith(prefix) and name[len(prefix) :].endswith(suffix)
    }
    found: dict[str, int] = {}
    spellings: tuple[Callable[[str], str], ...] = (str, plain, str.casefold)
    for spell in spellings:
        columns: dict[str, list[int]] = {}
        for j, stem in stems.items():
            columns.setdefault(spell(stem), []).append(j)
        for name in wanted:
            fitting = columns.get(spell(name), []) if name else []
            if len({stems[j] for j in fitting}) == 1:
                found.setdefault(name, fitting[0])
    return Family(prefix, suffix, stems, found)


def families(wanted: Sequence[str], names: Sequence[str]) -> list[Family]:
    """The families in which the most of `wanted` are found. Whole names come first."""
    affixes = {("", ""): None}
    for name in filter(None, map(plain, wanted[:5])):
        number = rf"(?<!\d)(?<!\d\.)0*{name}(\.0+)?(?!\.?\d)"
        pattern = re.compile(number if name.isdecimal() else re.escape(name), re.IGNORECASE)
        for column in names:
            affixes |= {
                (column[: m.start()], column[m.end() :]): None for m in pattern.finditer(column)
            }
    every = [_family(prefix, suffix, wanted, names) for prefix, suffix in affixes]
    every = [each for each in every if len(each.stems) > 1] or every[:1]
    most = max(len(each.found) for each in every)
    best = sorted((each for each in every if len(each.found) == most), key=lambda f: -len(f.stems))
    return best if most > 1 else best[:1]


def only_family(wanted: Sequence[str], names: Sequence[str]) -> Family:
    """The family that holds most of `wanted`. Two that hold all of it are ambiguous."""
    first, *others = families(wanted, names)
    if others and len(first.found) == len(wanted):
        one, other = (names[each.found[wanted[0]]] for each in (first, others[0]))
        pattern = f"{others[0].prefix}*{others[0].suffix}"
        raise ValueError(
            f"both {one!r} and {other!r} could be the score of the class {wanted[0]!r}: choose "
            f"with --score-columns, such as --score-columns {pattern!r}"
        )
    return first


def stems(names: Sequence[str]) -> list[str]:
    """The names without the prefix and the suffix that all share. No word or number is cut."""
    prefix = os.path.commonprefix(list(names))
    prefix = re.sub(r"[^\W_]*$", "", prefix) or re.sub(r"\d*$", "", prefix)
    suffix = os.path.commonprefix([name[len(prefix) :][::-1] for name in names])[::-1]
    suffix = re.sub(r"^[^\W_]*", "", suffix)
    return [name[len(prefix) : len(name) - len(suffix)] for name in names]


def numbers_in(names: Sequence[str]) -> list[int] | None:
    """The number in each name, if each has its own."""
    found = [re.findall(r"\d{1,15}", stem) for stem in stems(names)]
    numbers = [int(each[0]) for each in found if len(each) == 1]
    return numbers if len(set(numbers)) == len(names) else None


def is_top(scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether the given column has the highest score of each row."""
    return scores[np.arange(len(scores)), columns] >= scores.max(1)


def clearly_more(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether `a` holds in more rows than `b`, by four standard errors of a sign test."""
    wins, losses = int((a & ~b).sum()), int((b & ~a).sum())
    return wins - losses > 4 * (wins + losses) ** 0.5


def positions(labels: Sequence[str], n: int) -> dict[str, int]:
    """Those labels that are column numbers below `n`."""
    whole = {label: plain(label) for label in labels}
    return {label: int(text) for label, text in whole.items() if text.isdecimal() and int(text) < n}


def label_columns(
    labels: np.ndarray, names: Sequence[str], scores: np.ndarray, rows: Sequence[int], strict: bool
) -> Labels:
    """Match labels by name, by the numbers in the names, or as column numbers.

    With `strict`, labels that are found among names that are bare numbers are never positions.
    """
    unique, inverse = np.unique(labels, return_inverse=True)
    wanted, n = unique.tolist(), len(names)
    family, by_position = only_family(wanted, names), positions(wanted, n)
    by_name, numbers = family.found, numbers_in(names)
    classes = [family.stems.get(j, name) for j, name in enumerate(names)]
    if len(by_name) < len(wanted) and numbers and sorted(numbers) == list(range(n)):
        by_name, classes = {label: numbers.index(j) for label, j in by_position.items()}, [*names]
    named, counted = (
        np.array([found.get(label, -1) for label in wanted])[inverse]
        for found in (by_name, by_position)
    )
    as_positions = (
        f"The labels were read as column numbers from 0, not as the numbers in the names: the "
        f"label 0 is {names[0]!r}."
    )
    if named.min() >= 0:
        if counted.min() < 0 or (named == counted).all():
            return Labels(named, classes, [])
        if clearly_more(is_top(scores, counted), is_top(scores, named)):
            return Labels(counted, classes, [f"{as_positions} The scores fit that better."], True)
        if clearly_more(is_top(scores, named), is_top(scores, counted)):
            return Labels(named, classes, [])
        note = "The labels were matched to the numbers in the names, not read as column numbers."
        return Labels(named, classes, [note])
    if strict and by_name and all(name.isdigit() for name in names):
        counted = named
    if counted.min() >= 0:
        suggested = by_name or set(numbers or ()) & set(by_position.values())
        return Labels(counted, list(names), [as_positions] if suggested else [], True)
    row = int(max(named, counted, key=lambda found: (found >= 0).sum()).argmin())
    problem = f"the label {str(labels[row])!r}" if labels[row] else "no label"
    raise ValueError(
        f"row {rows[row]} has {problem}: a label must name a score column ({listed(names)}) or "
        f"be a column number in 0..{n - 1}"
    )


def model_columns(classes: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """The column of each of a model's classes, or None if the names say nothing about them."""
    if list(classes) == list(names):
        return list(range(len(names)))
    if len(set(classes) & set(names)) == len(classes) and not numbers_in(classes):
        column = {name: j for j, name in enumerate(names)}
        return [column[name] for name in classes]
    tries = []
    for wanted in (list(classes), stems(classes)):
        family = only_family(wanted, names)
        tries.append([family.found.get(name, -1) for name in wanted])
        if -1 not in tries[-1] and len(set(tries[-1])) == len(classes):
            numbered = [j for j, stem in family.stems.items() if stem.isdecimal()]
            extra = [names[j] for j in sorted(set(numbered) - set(tries[-1]))]
            if extra and set(tries[-1]) <= set(numbered):
                raise ValueError(
                    f"the model has {len(classes)} classes, and none for {listed(extra)}"
                )
            return tries[-1]
    best = min(tries, key=lambda columns: columns.count(-1))
    if list(classes) == [str(j) for j in range(len(classes))]:
        shifted = [str(j + 1) for j in range(len(classes))]
        from_one = best[0] < 0 and len(families(shifted, names)[0].found) == len(shifted)
        if from_one or len(classes) - best.count(-1) < 2:
            return None
    missing = [name for name, j in zip(classes, best) if j < 0 or best.count(j) > 1]
    raise ValueError(
        f"it has no score column for the model's class {listed(missing)}; its columns are "
        f"{listed(names)}"
    )
