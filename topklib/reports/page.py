"""The report on a user's own scores: the files that it consists of, and its HTML page."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import nbformat
import numpy as np

from topklib import _files, _writing
from topklib._files import PathLike
from topklib.course import notebooks
from topklib.course.settings import Settings
from topklib.data import ScoreFile, load_scores
from topklib.reports.findings import Findings
from topklib.reports.predictions import sets_table
from topklib.sets import Comparison, load

_RESULTS = ("recommended.npz", "sets.csv", "summary.json")
_SIDE_FILES = ("labels", "features")
_READING = (*_SIDE_FILES, "label_column", "group_column", "score_columns", "encoding")
_PAGE = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))

_USAGE = """This line applies the recommended predictor, from the folder where the report was made.
Put the files of your new rows in place of the old ones. If they have no labels or groups, leave out
the options that name those.

"""

_PRINTED = """{headline}

The first two columns are delivered; the last two are for comparison only.
{table}

In {out}: report.html, report.ipynb, summary.json, each row's set in sets.csv,
and the predictor in recommended.npz. For new scores, put their file in place of the old one:

  {predict}"""


def _write_summary(folder: Path, summary: dict[str, Any]) -> None:
    _files.write_text(folder / "summary.json", json.dumps(summary, indent=2) + "\n")


def save_comparison(
    comparison: Comparison,
    data: ScoreFile,
    folder: PathLike,
    *,
    file: PathLike | None = None,
    overwrite: bool = False,
) -> None:
    """Write recommended.npz, sets.csv and summary.json, which names `file` as input."""
    with _writing.output_folder(folder, _RESULTS, overwrite, [file]) as out:
        comparison.recommended.save(out / "recommended.npz")
        table = sets_table(comparison.recommended, data)
        tested = np.isin(np.arange(len(table)), comparison.test_rows)
        table.insert(1, "role", np.where(tested, "test", "fit"))
        _files.write_csv(out / "sets.csv", table, "utf-8-sig")
        _write_summary(out, Findings(comparison, data, file).summary())


def _as_typed(path: PathLike) -> str:
    """A path for a command line: from this folder if it lies inside, and never like an option."""
    full = Path(path).expanduser().absolute()
    text = str(full.relative_to(Path.cwd()) if full.is_relative_to(Path.cwd()) else full)
    return os.path.join(".", text) if text.startswith(("-", "~")) else text


def _predict_line(out: Path, file: PathLike, reading: dict[str, Any]) -> str:
    """The command that applies the recommended predictor to a file like this one."""
    program = ["topklib"] if shutil.which("topklib") else [sys.executable, "-m", "topklib"]
    words = [*program, "predict", _as_typed(out / "recommended.npz"), _as_typed(file)]
    for name, value in reading.items():
        flag, text = "--" + name.replace("_", "-"), value
        if name in _SIDE_FILES:
            text = _as_typed(value)
        elif isinstance(value, list):
            text = ",".join('"' + column.replace('"', '""') + '"' for column in value)
        words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    words += ["--out", _as_typed(out / "new-sets.csv")]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _executed(parameters: dict[str, Any], scratch: Path) -> nbformat.NotebookNode:
    """The lesson without its teaching, after a run that saved its results into `scratch`."""
    notebook = notebooks.read(next(p for p in notebooks.paths() if p.stem.endswith("your_scores")))
    notebook.cells = [cell for cell in notebook.cells if not notebooks.tagged(cell, "course")]
    done = notebooks.run(notebook, "report.ipynb", parameters | {"report": str(scratch)}, 6 * 3600)
    for cell in done.cells:
        if notebooks.tagged(cell, "injected-parameters"):
            cell.source += 'report = ""  # running this copy again writes no files\n'
        if cell.cell_type == "code":  # progress bars
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]
    return done


def report(
    file: PathLike, out: PathLike = "report", *, overwrite: bool = False, **parameters: Any
) -> dict[str, Any]:
    """Run the notebook on your own scores, and write the report into `out`.

    `parameters` are the notebook's: `coverage` or `mean_size`, `per_class`, `probabilities`,
    `label_column`, `group_column`, `score_columns`, `encoding`, `labels`, `features`, `seed` and
    `device`. Returns the summary, with the `text` that the command prints.
    """
    given, folder = vars(Settings(file=file, **parameters)), Path(out).expanduser()
    reading = {name: given[name] for name in _READING if given.get(name)}
    load_scores(file, probabilities=given.get("probabilities"), **reading)  # to fail early
    expected = ["report.html", "report.ipynb", *_RESULTS]
    inputs = [file, *map(given.get, _SIDE_FILES)]
    with _writing.output_folder(folder, expected, overwrite, inputs) as scratch:
        done = _executed(given, scratch)
        if not load(scratch / "recommended.npz").n_features_:
            reading.pop("features", None)
        line = _predict_line(folder, file, reading)
        summary = json.loads((scratch / "summary.json").read_text()) | {"predict": line}
        _write_summary(scratch, summary)
        done.cells.append(nbformat.v4.new_markdown_cell(_USAGE + textwrap.indent(line, "    ")))
        notebooks.write(done, scratch / "report.ipynb")
        body = notebooks.html(
            done, "report", template_name="basic", exclude_input=True, exclude_output_prompt=True
        )
        title = escape(f"topklib report: {summary['file']}")
        _files.write_text(scratch / "report.html", _PAGE.substitute(title=title, body=body))
    return summary | {"text": _PRINTED.format(out=out, **summary)}
