"""The `topklib` command. Each command imports what it needs, so that `--help` is quick.

A command gets only the options that were typed, so the defaults are those of the function it calls.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from topklib._version import __version__

__all__ = ["main"]

_Add = Callable[..., None]


def _reproduce(out: str = "results", parameter: Sequence[Any] = (), **options: Any) -> None:
    from topklib import course

    names = {"only", "notebooks", "solutions", "timeout", "jobs", "overwrite"}
    running = {name: options.pop(name) for name in names & options.keys()}
    if "parts" in options:
        running.setdefault("only", ["experiments"])
    course.reproduce(out, dict(parameter) | options, **running)
    figures, executed = Path(out, "figures"), Path(out, "executed")
    print(f"Figures and tables are in {figures}, and notebooks in {executed}.")


def _folder_and_options(words: list[str]) -> tuple[str, list[str]]:
    """The folder is the first word that is neither one of JupyterLab's options nor its value."""
    from jupyterlab.labapp import LabApp

    is_value = False
    for i, word in enumerate(words):
        is_option = word.startswith("-")
        if not (is_option or is_value):
            return word, words[:i] + words[i + 1 :]
        is_value = is_option and "=" not in word and word.lstrip("-") not in LabApp.flags
    return "notebooks", words


def _lab(words: list[str]) -> None:
    """Open the first lesson. In a clone, serve the folder above, which has the pages it cites."""
    from topklib.course import copy_notebooks, notebooks

    name, options = _folder_and_options(words)
    folder = Path(name).expanduser().absolute()
    if copy_notebooks(folder):
        print(f"Copied the course to {name}.", flush=True)
    is_clone = (folder.parent / "docs" / "proofs.md").exists() and not (folder / "docs").exists()
    root = folder.parent if is_clone else folder
    command = [sys.executable, "-m", "jupyterlab", str(root)]
    if not any("default_url" in option for option in options):
        lesson = notebooks.paths(folder)[0].relative_to(root)
        command.append(f"--LabApp.default_url=/lab/tree/{quote(lesson.as_posix())}")
    if os.name != "posix":
        raise SystemExit(subprocess.call(command + options))
    if os.geteuid() == 0:
        command.append("--allow-root")
    os.execv(sys.executable, command + options)


def _report(as_json: bool = False, **options: Any) -> None:
    from topklib import reports

    summary = reports.report(**options)
    for warning in summary["warnings"]:
        print(f"warning: {warning}\n", file=sys.stderr)
    text = summary.pop("text")
    print(json.dumps(summary, indent=2) if as_json else text)


def _predict(**options: Any) -> None:
    from topklib import reports

    print(reports.predict(**options)["text"])


def _audit(
    source: str, out: str | None = None, parameter: Any = (), m: str | None = None, **sizes: str
) -> None:
    from topklib._audit import PAGE_NAME, audit

    print(audit(source, out, sizes | dict(parameter), m))
    print(f"Wrote {out or PAGE_NAME}.")


def _features(**options: Any) -> None:
    from topklib.data.images import extract_features

    written = extract_features(**options)
    print(f"Wrote {written}. Next: topklib reproduce --data {written}")


def _sweep(out: str = "sweep", ks: Sequence[str | None] = (None,), **options: Any) -> None:
    from topklib import course, experiments

    table = experiments.sweep(out, choices=[course.Settings(ks=k).ks for k in ks], **options)
    print(f"Wrote {len(table)} lines to {Path(out, 'sweep.csv')}.")


def _refresh(**options: Any) -> None:
    from topklib import course

    course.refresh(**options)


def _export(**options: Any) -> None:
    from topklib import course

    kinds = [kind for kind in ("student", "slides") if kind in options]
    options.setdefault("out", kinds[0] if kinds else "site")
    course.export(**options)


def _command(commands: Any, run: Callable, summary: str) -> _Add:
    """Add the command that is named after `run`. Returns a function that adds an argument."""
    settings = {"allow_abbrev": False, "argument_default": argparse.SUPPRESS}
    name = run.__name__.removeprefix("_")
    parser = commands.add_parser(name, help=summary, description=summary, **settings)
    parser.set_defaults(run=run)
    exclusive: dict[str, Any] = {}

    def add(usage: str, text: str, group: str = "", **more: Any) -> None:
        """`usage` is "name WORD" for an operand, "--name WORD" for an option, or "--flag"."""
        names, _, word = usage.partition(" ")
        kind = {"metavar": word} if word else {"action": "store_true"}
        if group and group not in exclusive:
            exclusive[group] = parser.add_mutually_exclusive_group()
        exclusive.get(group, parser).add_argument(*names.split(","), help=text, **kind | more)

    return add


_PAIRS = {"nargs": 2, "action": "append", "metavar": ("NAME", "VALUE")}
_DEVICE = "--device NAME", "auto (the default), cpu, cuda or mps"
_LABEL_COLUMN = "--label-column NAME", "the column of true labels in a table"
_ENCODING = "--encoding NAME", "of a table that is not UTF-8, such as gbk or cp1250"
_OVERWRITE = "--overwrite", "also replace files in --out that are not as topklib left them"
_ONLY = "--only NOTEBOOK", "such as experiments; may be repeated"


def _add_reading(add: _Add) -> None:
    kind = partial(add, group="kind", dest="probabilities")
    kind("--probabilities", "the scores are probabilities (by default, if each row sums to 1)")
    kind("--logits", "the scores are logits", action="store_false")
    add(*_LABEL_COLUMN)
    add("--score-columns NAMES", "the classes' columns: cat,dog or 'logit_*'")
    add(*_ENCODING)


def _add_score_file(add: _Add) -> None:
    add("file FILE", "the scores: .npz, .npy, CSV, TSV or Parquet")
    _add_reading(add)
    add("--group-column NAME", "the column that names each row's subject or source")
    add("--labels FILE", "the labels as .npy")
    add("--features FILE", "features as .npy, a row for each row of scores")


def _parser() -> argparse.ArgumentParser:
    about = "Top-k losses, bounds and prediction sets."
    parser = argparse.ArgumentParser("topklib", description=about, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=__version__)
    command = partial(_command, parser.add_subparsers(required=True, metavar="COMMAND"))

    add = command(_reproduce, "run the notebooks and write their figures")
    add("--data NAME_OR_FILE", "a data set; may be repeated", action="append")
    add("--test-data FILE", "a table of test rows (a random 30%% of --data)")
    add("--base linear|mlp|FILE", "the base model (linear), or its stored scores")
    _add_reading(add)
    add("--parts PARTS", "run only these of the experiment: choices,figure1,causes,lambda,losses")
    add("--full", "more seeds and epochs")
    add("--lam LAM", "lambda, the price of a set's size (0.05)")
    add("--ks KS", "K, such as 1,2,4 (doubling up to 64)")
    add("--loss LOSS", "the selector's loss (logistic)")
    add("--seed SEED", "the first seed (0)")
    add(*_DEVICE)
    add("-p,--parameter NAME VALUE", "any notebook parameter", **_PAIRS)
    add(*_ONLY, action="append")
    add("--notebooks DIR", "run your own copy of the notebooks")
    add("--solutions", "run the exercises' solutions too")
    add("--jobs N", "notebooks at once (one for each core, up to 4)", type=int)
    add("--timeout SECONDS", "for each cell (6 hours)", type=int)
    add("--out DIR", "default: results")
    add(*_OVERWRITE)

    add = command(_lab, "open the course in JupyterLab, which gets any further options")
    add("folder DIR", "gets a copy of the course if it has no notebooks (notebooks)", nargs="?")

    add = command(_report, "find the shortest sets for your own model's scores")
    add("--coverage SHARE", "how often the set must hold the label (0.95)", group="need")
    add("--mean-size SIZE", "how many labels a set may hold on average", group="need")
    add("--per-class", "give the coverage to each class, not only on average")
    _add_score_file(add)
    add("--seed SEED", "for the split and the training (0)")
    add(*_DEVICE)
    add("--json", "print the summary as JSON", dest="as_json")
    add("--out DIR", "default: report")
    add(*_OVERWRITE)

    add = command(_predict, "apply a saved model to new scores")
    add("model MODEL", "such as report/recommended.npz")
    _add_score_file(add)
    add("--out FILE", "default: sets.csv")

    add = command(_audit, "search whether a loss is calibrated, for top-k or for a selector")
    add("source NAME|FILE.py:FUNCTION", "a built-in loss, or yours; the file is run")
    add("--k K", "the size of the set (2), or several: 1,2,3")
    add("--n N", "the number of labels (4), or several")
    add("--m M", "judge it as a selector's loss on M options, or several (3 for a cost_loss)")
    add(
        "-p,--parameter NAME VALUE",
        "a parameter of the loss: alpha 0.9, or alpha 0.5,0.9",
        **_PAIRS,
    )
    add("--out FILE", "default: audit.html")

    add = command(_features, "turn images into a data set (needs the vision extra)")
    add("source DATASET_OR_FOLDER", "cifar10, cifar100, svhn, imagenet, or a folder of classes")
    add("--model NAME", "a model of timm (ResNet-18; CLIP for imagenet)")
    add("--size PIXELS", "the images' side (160 for ResNet-18, else the model's own)", type=int)
    add("--root DIR", "where the official files are or go (images)")
    add("--no-download", "use only what --root holds", dest="download", action="store_false")
    add("--random-weights", "for a dry run", dest="pretrained", action="store_false")
    add("--batch-size N", "images at once (64)", type=int)
    add("--workers N", "processes that decode images (0)", type=int)
    add(*_DEVICE)
    add("--out FILE", "default: the source's name with .npz")

    add = command(_sweep, "train selectors for data × loss × lambda × K × seed")
    axis = partial(add, nargs="+", action="extend")
    axis("--data NAME_OR_FILE", "default: letter")
    axis("--loss LOSS", "default: logistic", dest="losses")
    axis("--lam LAM", "default: 0.05", dest="lams", type=float)
    axis("--ks K", "sets such as 1,2 1,2,4 (doubling up to 64)")
    axis("--seed SEED", "default: 0", dest="seeds", type=int)
    axis("--recipe RECIPE", "literal, features, scores (the default) or linear", dest="recipes")
    add(*_LABEL_COLUMN)
    add(*_ENCODING)
    add("--epochs N", "of each selector", type=int)
    add(*_DEVICE)
    add("--jobs N", "local processes (one for each core, up to 8)", type=int)
    add("--scheduler ADDRESS", "a Dask scheduler (needs the cluster extra)")
    add("--out DIR", "default: sweep")
    add(*_OVERWRITE)

    add = command(_refresh, "run notebooks and store their outputs in them")
    add("folder DIR", "default: notebooks", nargs="?")
    add(*_ONLY, action="append")

    add = command(_export, "write the course as a book with sliders (needs the book extra)")
    add("--student", "write notebooks without solutions instead")
    add("--slides", "write a deck for each notebook instead")
    add("--notebooks DIR", "default: ./notebooks if it has any, else the course")
    add("--solutions", "show the solutions in the book or the decks")
    add("--include NAME", "a file or folder to take along; may be repeated", action="append")
    add("--no-manual", "leave out topklib's manual", dest="manual", action="store_false")
    add("--no-sliders", "still pictures; runs no cell", dest="sliders", action="store_false")
    add("--reveal DIR", "another copy of reveal.js for the decks")
    add("--out DIR", "default: site, student or slides")
    add(*_OVERWRITE)
    return parser


def _plain_warning(message: Warning | str, *where: Any, **more: Any) -> str:
    return f"warning: {message}\n"


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, 1 after an error, or 130 after an interruption."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, in any encoding
    parser, words = _parser(), list(sys.argv[1:] if argv is None else argv)
    arguments, rest = parser.parse_known_args(words)
    options = vars(arguments)
    run = options.pop("run")
    if run is _lab:
        options = {"words": words[words.index("lab") + 1 :]}
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    usual, warnings.formatwarning = warnings.formatwarning, _plain_warning
    try:
        run(**options)
    except (ValueError, TypeError, OSError, ImportError, RuntimeError) as error:
        print(f"topklib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("topklib: interrupted; what was saved before is whole", file=sys.stderr)
        return 130
    finally:
        warnings.formatwarning = usual
    return 0
