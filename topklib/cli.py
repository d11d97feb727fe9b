"""The `topklib` command. Each command imports what it needs, so that `--help` is quick."""

import argparse
import io
import json
import os
import subprocess
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from topklib._version import __version__

__all__ = ["main"]


def _reproduce(args: argparse.Namespace) -> None:
    from topklib import course

    parameters = dict(args.parameter)
    data = ("data", "label_column", "test_data", "encoding", "base")
    for name in (*data, "parts", "full", "lam", "ks", "loss", "seed", "device"):
        if getattr(args, name) is not None:
            parameters[name] = getattr(args, name)
    course.reproduce(
        args.out,
        parameters,
        only=args.only or ["experiments"] * bool(args.parts),
        notebooks=args.notebooks,
        solutions=args.solutions,
        timeout=args.timeout,
        jobs=args.jobs,
    )
    print(
        f"Figures and tables are in {Path(args.out, 'figures')}, "
        f"and notebooks in {Path(args.out, 'executed')}."
    )


def _folder_and_options(words: list[str]) -> tuple[str, list[str]]:
    """The folder is the first word that is neither one of JupyterLab's options nor its value."""
    from jupyterlab.labapp import LabApp

    flags = {"", *LabApp.flags}
    for i, (before, word) in enumerate(zip(["", *words], words)):
        is_value = before.startswith("-") and "=" not in before and before.lstrip("-") not in flags
        if not (is_value or word.startswith("-")):
            return word, words[:i] + words[i + 1 :]
    return "notebooks", words


def _lab_start(folder: Path, options: str) -> list[str]:
    """Open the first lesson. In a clone, serve the folder above, which has the pages it cites."""
    from topklib.course.notebooks import paths

    is_clone = (folder.parent / "docs" / "proofs.md").exists() and not (folder / "docs").exists()
    root = folder.parent if is_clone else folder
    lesson = quote(paths(folder)[0].relative_to(root).as_posix())
    return [str(root)] + [f"--LabApp.default_url=/lab/tree/{lesson}"] * (
        "default_url" not in options
    )


def _lab(args: argparse.Namespace) -> None:
    from topklib import course

    folder, options = _folder_and_options(args.jupyter)
    folder = os.path.expanduser(folder)
    if course.copy_notebooks(folder):
        print(f"Copied the course to {folder}.", flush=True)
    as_root = ["--allow-root"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    start = _lab_start(Path(folder).absolute(), " ".join(options))
    command = [sys.executable, "-m", "jupyterlab", *start, *as_root, *options]
    if os.name == "posix":
        os.execv(sys.executable, command)
    raise SystemExit(subprocess.call(command))


def _options(args: argparse.Namespace, *omitted: str) -> dict[str, Any]:
    """The arguments that were given or have a default, under their own names."""
    skip = ("run", *omitted)
    return {
        name: value for name, value in vars(args).items() if name not in skip and value is not None
    }


def _warn(notes: list[str]) -> None:
    """Print warnings, in bold red on a terminal that shows colour."""
    coloured = sys.stderr.isatty() and os.name == "posix" and not os.environ.get("NO_COLOR")
    start, end = ("\033[1;31m", "\033[0m") if coloured else ("", "")
    for note in notes:
        print(f"{start}warning: {note}{end}\n", file=sys.stderr)


def _report(args: argparse.Namespace) -> None:
    from topklib import reports

    summary = reports.report(**_options(args, "json"))
    _warn(summary["warnings"])
    headline, table = summary.pop("headline"), summary.pop("table")
    if args.json:
        print(json.dumps(summary, indent=2))
        return
    print(
        f"{headline}\n\n"
        f"The first two columns are delivered; the last two are for comparison only.\n{table}\n\n"
        f"In {args.out}: report.html, report.ipynb, summary.json, each row's sets in sets.csv,\n"
        f"recommended.npz ({summary['recommended']['name']}) and model.npz (AdaptiveTopK).\n"
        f"For new scores, put their file in place of the old one:\n\n  {summary['predict']}"
    )


def _predict(args: argparse.Namespace) -> None:
    from topklib import reports

    result = reports.predict(**_options(args))
    _warn(result["notes"])
    rows, size, coverage = result["rows"], result["mean_size"], result["coverage"]
    print(f"Wrote {rows} sets to {args.out}, with {size:.2f} labels on average.")
    if coverage is not None:
        print(f"Their coverage of the file's labels is {coverage:.1%}.")


def _features(args: argparse.Namespace) -> None:
    from topklib.data.images import extract_features

    args.out = args.out or f"{Path(args.source).absolute().name}.npz"
    extract_features(**_options(args))
    print(f"Wrote {args.out}. Next: topklib reproduce --data {args.out}")


def _sweep(args: argparse.Namespace) -> None:
    from topklib import course
    from topklib.experiments import sweep

    args.choices = [course.Settings(ks=ks).ks for ks in args.choices or [None]]
    table = sweep(**_options(args))
    print(f"Wrote {len(table)} lines to {Path(args.out, 'sweep.csv')}.")


def _refresh(args: argparse.Namespace) -> None:
    from topklib import course

    course.refresh(**_options(args))


def _export(args: argparse.Namespace) -> None:
    from topklib import course

    args.out = args.out or ("student" if args.student else "slides" if args.slides else "site")
    course.export(**_options(args))


def _add_score_file(add: Any) -> None:
    add("file", metavar="FILE", help="the scores: .npz, .npy, CSV, TSV or Parquet")
    add("--label-column", metavar="NAME", help="the column of true labels in a table")
    add("--group-column", metavar="NAME", help="the column that names each row's subject or source")
    add("--score-columns", metavar="NAMES", help="the classes' columns: cat,dog or 'logit_*'")
    add("--encoding", metavar="NAME", help="of a table that is not UTF-8, such as gbk or cp1250")
    add("--labels", metavar="FILE", help="the labels as .npy")
    add("--features", metavar="FILE", help="features as .npy, a row for each row of scores")


def _audit(args: argparse.Namespace) -> None:
    from topklib._audit import audit

    params = {name: float(value) for name, value in args.parameter}
    print(audit(args.loss, args.k, args.n, args.out, params))
    print(f"The curve is in {args.out}.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "topklib", description="Top-k losses, bounds and prediction sets.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, summary: str, trains: bool = True) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        sub.set_defaults(run=run)
        if trains:
            sub.add_argument("--device", help="auto (the default), cpu, cuda or mps")
        return sub

    pairs = {"nargs": 2, "action": "append", "default": [], "metavar": ("NAME", "VALUE")}
    add = command("reproduce", _reproduce, "run the notebooks and write their figures").add_argument
    add("--data", action="append", metavar="NAME_OR_FILE", help="a data set; may be repeated")
    add("--label-column", metavar="NAME", help="the column of labels in a table (label)")
    add("--test-data", metavar="FILE", help="a table of test rows (a random 30%% of --data)")
    add("--encoding", metavar="NAME", help="of a table that is not UTF-8, such as gbk or cp1250")
    add("--base", metavar="linear|mlp|FILE", help="the base model (linear), or its stored scores")
    add("--parts", help="run only these of the experiment: figure1,causes,lambda,losses")
    add("--full", action="store_true", default=None, help="more seeds and epochs")
    add("--out", default="results", metavar="DIR", help="default: results")
    add("--lam", help="lambda, the price of a set's size (0.05)")
    add("--ks", help="K, such as 1,2,4 (doubling up to 64)")
    add("--loss", help="the selector's loss (logistic)")
    add("--seed", help="the first seed (0)")
    add("-p", "--parameter", **pairs, help="any notebook parameter")
    add(
        "--only",
        action="append",
        default=[],
        metavar="NOTEBOOK",
        help="such as experiments; may be repeated",
    )
    add("--notebooks", metavar="DIR", help="run your own copy of the notebooks")
    add("--solutions", action="store_true", help="run the exercises' solutions too")
    add("--jobs", type=int, help="notebooks at once (one for each core, up to 4)")
    add("--timeout", type=int, default=6 * 3600, metavar="SECONDS", help="for each cell (6 hours)")

    add = command(
        "lab", _lab, "open the course in JupyterLab, which gets any further options", False
    ).add_argument
    add(
        "folder",
        nargs="?",
        default="notebooks",
        metavar="DIR",
        help="gets a copy of the course if it has no notebooks",
    )

    report = command("report", _report, "find the shortest sets for your own model's scores")
    add, need = report.add_argument, report.add_mutually_exclusive_group().add_argument
    need("--coverage", help="how often the set must hold the label (0.95)")
    need("--mean-size", help="how many labels a set may hold on average")
    add("--probabilities", action="store_true", help="the scores are probabilities, not logits")
    _add_score_file(add)
    add("--seed", help="for the split and the training (0)")
    add("--out", default="report", metavar="DIR", help="default: report")
    add("--json", action="store_true", help="print the summary as JSON")

    add = command("predict", _predict, "apply a saved model to new scores", False).add_argument
    add("model", metavar="MODEL", help="such as report/recommended.npz")
    _add_score_file(add)
    add("--out", default="sets.csv", metavar="FILE", help="default: sets.csv")

    add = command("audit", _audit, "search whether a loss is top-k calibrated", False).add_argument
    add("loss", metavar="NAME|FILE.py:FUNCTION", help="a built-in loss, or yours; the file is run")
    add("--k", type=int, default=2, help="the size of the set (2)")
    add("--n", type=int, default=4, help="the number of labels (4)")
    add("-p", "--parameter", **pairs, help="a parameter of the loss, such as alpha 0.9")
    add("--out", default="audit.html", metavar="FILE", help="default: audit.html")

    add = command(
        "features", _features, "turn images into a data set (needs the vision extra)"
    ).add_argument
    add(
        "source",
        metavar="DATASET_OR_FOLDER",
        help="cifar10, cifar100, svhn, imagenet, or a folder of class folders",
    )
    add("--model", metavar="NAME", help="a model of timm (ResNet-18; CLIP for imagenet)")
    add("--out", metavar="FILE", help="default: the source's name with .npz")
    add(
        "--size",
        type=int,
        help="the images' side in pixels (160 for ResNet-18, else the model's own)",
    )
    add("--root", metavar="DIR", help="where the official files are or go (images)")
    add("--no-download", dest="download", action="store_false", help="use only what --root holds")
    add("--random-weights", dest="pretrained", action="store_false", help="for a dry run")
    add("--batch-size", type=int, help="images at once (64)")
    add("--workers", type=int, help="processes that decode images (0)")

    add = command(
        "sweep", _sweep, "train selectors for data × loss × lambda × K × seed"
    ).add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--data", **many, metavar="NAME_OR_FILE", help="default: letter")
    add("--label-column", metavar="NAME", help="the column of labels in a table (label)")
    add("--loss", **many, dest="losses", metavar="LOSS", help="default: logistic")
    add("--lam", **many, dest="lams", metavar="LAM", type=float, help="default: 0.05")
    add(
        "--ks",
        **many,
        dest="choices",
        metavar="K",
        help="sets such as 1,2 1,2,4 (doubling up to 64)",
    )
    add("--seed", **many, dest="seeds", metavar="SEED", type=int, help="default: 0")
    add(
        "--recipe",
        **many,
        dest="recipes",
        metavar="RECIPE",
        help="literal, features, scores (the default) or linear",
    )
    add("--epochs", type=int, help="of each selector")
    add("--jobs", type=int, help="local processes (one for each core, up to 8)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler (needs the cluster extra)")
    add("--out", default="sweep", metavar="DIR", help="default: sweep")

    only = {"action": "append", "default": [], "metavar": "NOTEBOOK"}
    add = command(
        "refresh", _refresh, "run notebooks and store their outputs in them", False
    ).add_argument
    add("folder", nargs="?", default="notebooks", metavar="DIR", help="default: notebooks")
    add("--only", **only, help="may be repeated")

    add = command("export", _export, "write the course as a site with sliders", False).add_argument
    add("--student", action="store_true", help="write notebooks without solutions instead")
    add("--slides", action="store_true", help="write a deck for each notebook instead")
    add("--out", metavar="DIR", help="default: site, student or slides")
    add("--notebooks", metavar="DIR", help="default: ./notebooks if it has any, else the course")
    add("--no-sliders", dest="sliders", action="store_false", help="still pictures; runs no cell")
    add("--reveal", metavar="DIR", help="a copy of reveal.js, to put beside the decks")
    return parser


def _plain_warning(message: Warning | str, *where: Any, **more: Any) -> str:
    return f"warning: {message}\n"


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, 1 after an error, or 130 after an interruption."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, in any encoding
    parser, words = _parser(), list(sys.argv[1:] if argv is None else argv)
    args, rest = parser.parse_known_args(words)
    if args.run is _lab:
        args.jupyter = words[words.index("lab") + 1 :]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    usual, warnings.formatwarning = warnings.formatwarning, _plain_warning
    try:
        args.run(args)
    except (ValueError, TypeError, OSError, ImportError, RuntimeError) as error:
        print(f"topklib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("topklib: interrupted; what was saved before is whole", file=sys.stderr)
        return 130
    finally:
        warnings.formatwarning = usual
    return 0
