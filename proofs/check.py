"""`make proofs`: compile the proofs, audit their axioms, and tie them to the library.

Everything is built afresh in a temporary folder. See docs/machine-checked.md.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from proofs.samples import goals
from topklib.claims.checked import CHECKED

SOURCES = Path(__file__).parent
INSTALL = "apt-get install --no-install-recommends coq libcoq-coquelicot libcoq-interval"
ALLOWED_AXIOMS = {
    "Classical_Prop.classic",
    "ClassicalDedekindReals.sig_forall_dec",
    "ClassicalDedekindReals.sig_not_dec",
    "FunctionalExtensionality.functional_extensionality_dep",
}


class Rejected(Exception):
    """The proofs do not stand, or cannot be checked here."""


def theorems(statements: str) -> list[str]:
    """The theorems of the statements page, which must include those that the claims cite."""
    stated = re.findall(r"^Theorem (\w+)", statements, re.M)
    for claim, checked in CHECKED.items():
        for name in checked.theorems:
            if name not in stated:
                raise Rejected(f"{claim} cites {name}, which is no theorem of Statements.v")
    return stated


def refuse_unproved(name: str, source: str) -> None:
    """Coq's audit sees only what the theorems use. This covers the rest."""
    if found := re.search(r"\b(Admitted|Axioms?|Parameters?|Conjectures?)\b", source):
        line = source.count("\n", 0, found.start()) + 1
        raise Rejected(f"{name}, line {line}: {found[0]} is not allowed")


def refuse_axioms(report: str) -> None:
    """`report` is the output of `Print Assumptions`, where each entry starts a line."""
    entries = set(re.findall(r"^\S+", report, re.M))
    if "Axioms:" not in entries:
        raise Rejected(f"Coq's list of axioms is not as expected:\n{report}")
    if extra := entries - ALLOWED_AXIOMS - {"Axioms:"}:
        raise Rejected(f"the theorems rest on {', '.join(sorted(extra))}")


def run(build: Path, program: str, *arguments: str) -> str:
    command = [program, "-Q", ".", "Topk", *arguments]
    done = subprocess.run(command, cwd=build, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise Rejected(done.stderr.strip())
    return done.stdout


def compile_file(build: Path, name: str, lines: list[str] | None = None) -> str:
    """Compile a file that is in `build`, or that is made of `lines`."""
    if lines:
        (build / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return run(build, "coqc", "-w", "-ambiguous-paths", name)


def require_coq(build: Path) -> None:
    advice = f"On Debian 12, run: {INSTALL}"
    if not shutil.which("coqc"):
        raise Rejected(f"Coq is not installed. {advice}")
    try:
        compile_file(build, "Libraries.v", ["Require Coquelicot.Lub Interval.Tactic."])
    except Rejected as error:
        raise Rejected(f"{error}\nCoq needs Coquelicot and Interval. {advice}") from None


def audit(build: Path, names: list[str]) -> None:
    together = ", ".join(f"@Statements.{name}" for name in names)
    lines = ["From Topk Require Statements.", f"Definition all := ({together})."]
    refuse_axioms(compile_file(build, "Audit.v", [*lines, "Print Assumptions all."]))


def tie(build: Path, samples: list[str]) -> None:
    lines = ["From Topk Require Import Evaluate.", *samples]
    try:
        compile_file(build, "Samples.v", lines)
    except Rejected as error:
        where = re.search(r"line (\d+)", str(error))
        goal = lines[int(where[1]) - 1] if where else ""
        raise Rejected(f"Coq does not confirm the library's value in\n{goal}\n{error}") from None


def check(build: Path) -> None:
    require_coq(build)
    sources = {path.name: path.read_text(encoding="utf-8") for path in SOURCES.rglob("*.v")}
    names = theorems(sources["Statements.v"])
    for name, source in sources.items():
        refuse_unproved(name, source)
        (build / name).write_text(source, encoding="utf-8")
    for name in run(build, "coqdep", "-sort", *sorted(sources)).split():
        print("Compiling", Path(name).name, flush=True)
        compile_file(build, name)
    audit(build, names)
    print(f"{len(names)} theorems rest on the allowed axioms alone, and cover", end=" ")
    print(f"{len(CHECKED)} claims.", flush=True)
    samples = goals()
    tie(build, samples)
    print(f"Coq confirms {len(samples)} values of the library.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        try:
            check(Path(folder))
        except Rejected as error:
            sys.exit(f"error: {error}")
