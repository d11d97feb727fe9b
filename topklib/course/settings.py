"""The notebooks' parameters: checked, and converted where papermill has injected a string."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import pandas as pd

from topklib import _checks as check
from topklib import _files, _loop
from topklib.data import Dataset, load_dataset
from topklib.data.datasets import portable_source
from topklib.experiments import BASES, Experiment
from topklib.losses import CATALOGUE
from topklib.ui import save_pdf

__all__ = ["Settings"]

_Result = TypeVar("_Result")
_PARTS = ("choices", "figure1", "causes", "lambda", "losses")


def _number(value: Any, name: str, kind: type = float) -> Any:
    try:
        return kind(value) if isinstance(value, str) else value
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise ValueError(f"{name} must be {wanted}, not {value!r}") from None


def _flag(value: Any, name: str) -> bool:
    return check.choice(str(value).lower(), name, ("true", "false")) == "true"


def _several(value: Any, name: str) -> list:
    values = list(value) if check.is_many(value) else [value]
    if not values:
        raise ValueError(f"{name} is empty")
    return values


def _ks(value: Any, name: str) -> list[int]:
    if isinstance(value, str):
        value = [_number(word, "each k", int) for word in re.findall(r"[^\s,\[\]{}()]+", value)]
    return sorted({check.whole(k, "each k", 1) for k in _several(value, name)})


def _device(value: Any, name: str) -> str:
    _loop.pick_device(value)
    return str(value)


def _sources(value: Any, name: str) -> list[str]:
    return [portable_source(each) for each in _several(value, name)]


def _text(value: Any, name: str) -> str | list[str]:
    """A list stays one, since a name may hold a comma."""
    return [str(each) for each in value] if check.is_many(value) else str(value)


def _path(value: Any, name: str) -> str:
    return str(Path(str(value)).expanduser().absolute())


def _base(value: Any, name: str) -> str:
    if value not in BASES and not Path(str(value)).expanduser().is_file():
        raise ValueError(f"base must be {', '.join(BASES)} or a file of scores, not {value!r}")
    return value if value in BASES else _path(value, name)


def _parts(value: Any, name: str) -> list[str]:
    words = _several(re.findall(r"\w+", str(_text(value, name))), name)
    chosen = {check.choice(word, "part", ("all", *_PARTS)) for word in words}
    return [part for part in _PARTS if part in chosen or "all" in chosen]


_TEXTS = ("label_column", "group_column", "score_columns", "encoding")
_PATHS = ("out", "sweep", "file", "labels", "features", "report", "test_data", "checkpoints")
_OPTIONAL = {"ks", "coverage", "mean_size", "probabilities", *_TEXTS, *_PATHS}
_CONVERTERS: dict[str, Callable[[Any, str], Any]] = {
    "data": _sources,
    "multilabel_data": _sources,
    "lam": lambda value, name: check.number(_number(value, name), name),
    "ks": _ks,
    "loss": lambda value, name: check.choice(value, name, CATALOGUE),
    "seed": lambda value, name: check.whole(_number(value, name, int), name, 0),
    "device": _device,
    "full": _flag,
    "coverage": lambda value, name: check.number(_number(value, name), name, 0, 1, strict=True),
    "mean_size": lambda value, name: check.number(_number(value, name), name, 1),
    "probabilities": _flag,
    "per_class": _flag,
    "base": _base,
    "parts": _parts,
    **dict.fromkeys(_TEXTS, _text),
    **dict.fromkeys(_PATHS, _path),
}


def _own(value: Any, name: str, default: str) -> Any:
    """The value for a parameter that a user's notebook adds, in the manner of its default."""
    if not isinstance(value, str) or default.lstrip("rf").startswith(("'", '"')):
        return value
    if default in ("True", "False"):
        return _flag(value, name)
    try:
        return ast.literal_eval(value)
    except (ValueError, SyntaxError):
        is_number = re.fullmatch(r"[-+]?[\d.][\d._e+-]*", default)
        return _number(value, name) if is_number else value


def converted(name: str, value: Any, defaults: Mapping[str, str]) -> Any:
    """The checked value of one of the course's parameters, or of one of the `defaults`."""
    check.choice(name, "parameter", [*_CONVERTERS, *defaults])
    if name not in _CONVERTERS:
        return _own(value, name, defaults[name])
    if name in _OPTIONAL and str(value) in ("", "None"):
        return None
    return _CONVERTERS[name](value, name)


def _significant(cell: Any) -> Any:
    return float(f"{cell:.6g}") if isinstance(cell, float) else cell


class Settings(SimpleNamespace):
    """A notebook's parameters as attributes.

    >>> run = Settings(lam="1e-3", ks="[1,2]", full="false")
    >>> run.lam, run.ks, run.full
    (0.001, [1, 2], False)
    """

    def __init__(self, **parameters: Any) -> None:
        for name, value in parameters.items():
            setattr(self, name, converted(name, value, {}))

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def dataset(self, source: str) -> Dataset:
        """One of `data`, read with `label_column`, `test_data` and `encoding`."""
        test = getattr(self, "test_data", None)
        return load_dataset(source, test=test, **self._given("label_column", "encoding"))

    def studies(self, seeds: Sequence[int], **more: Any) -> list[Experiment]:
        """An experiment on each of `data`, or one on the stored scores that `base` names."""
        base = getattr(self, "base", "linear")
        more = self._given("ks", "lam", "loss", "device", "coverage", "checkpoints") | more
        if base in BASES:
            return [Experiment(self.dataset(each), seeds, base=base, **more) for each in self.data]
        reading = self._given("probabilities", "label_column", "score_columns", "encoding")
        return [Experiment.from_scores(base, seeds, **reading, **more)]

    def save(self, result: _Result, name: str) -> _Result:
        """Return a figure or a table, and write it into `out`/figures if `out` is set.

        A table becomes CSV with six significant digits, and a figure PNG and PDF.
        """
        if not getattr(self, "out", None):
            return result
        folder = Path(self.out) / "figures"
        if isinstance(result, pd.DataFrame):
            _files.write_csv(folder / f"{name}.csv", result.map(_significant))
        else:
            with _files.atomic(folder / f"{name}.png") as temporary:
                result.savefig(temporary, format="png", dpi=120)  # type: ignore[attr-defined]
            save_pdf(result, folder / f"{name}.pdf")  # type: ignore[arg-type]
        return result
