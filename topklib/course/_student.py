"""The one filter before anything is published. It removes what is marked as the manual says, and
refuses what looks marked in any other way."""

import copy
import re
import sys
from urllib.parse import unquote

from nbformat import NotebookNode

from topklib import _files
from topklib.course.notebooks import tagged

_REGION = r"(?ms)^([ \t]*)#* ?BEGIN {0}[ \t#]*\n((?:(?!BEGIN {0}).)*?)^[ \t]*#* ?END {0}[ \t#]*$"
_COLLAPSED = re.compile(r"(?i)<details[^>]*>\s*<summary>(?:<\w+>|[\s*])*Solution")
_STUB = re.compile(r"(?i)#* *YOUR (?:CODE|ANSWER) HERE")
_BLANK = re.compile(r"(return |[\w, ]+= *)?\.\.\.|pass|raise NotImplementedError(\(\))?|")
_TAGS = re.compile("solution|answer|remove-(cell|input|output|stdout|stderr)")
_TESTS = r"(?i:hid(den|e)[ _-]*test|mark(ing)?[ _-]*scheme)"
_WORD = r"(?i:((my|model|sample|reference|worked) )?(solution|answer)s?(?![a-z]))"
_NEVER_TAG = "hid(den|e.?test)|remove|scheme|private|secret|instructor|teacher"
_NEVER = rf"(#|<!--|==|^\W*(?i:begin|end)).*{_TESTS}|#\W*HID(E|DEN)\b|tags.*remove"
_LIKE_A_SOLUTION = (
    rf"(^|#|<!--)\W*(?i:begin|start|end)[ _-]*{_WORD}|\bSOLUTIONS?\b",
    rf"((?<!\S)#|<(b|strong|h\d)>|^[> ]*[*_](?! ))[^\w\n]*{_WORD}|(?<!\S)\*\*{_WORD}",
    rf"^[> ]*(?=[A-Z]){_WORD}[ \d.]*(:|$)|^#.*[:(–—-] *{_WORD}\W*$",
    rf"(<summary|<!--|<\w+ [^>]*(class|id)=|(```|:::)\{{|\btags\W*\[).*{_WORD}",
    r"(?i:<details(?![^>]*>\s*<summary[^>]*>(<\w+>|\W)*Hint))",
)


def _without_collapsed(text: str) -> str:
    """Remove each collapsed solution, with whatever is nested in it."""
    while start := _COLLAPSED.search(text):
        depth = 0
        for tag in re.finditer(r"(?i)<(/?)details[^>]*>", text[start.start() :]):
            depth += -1 if tag[1] else 1
            if not depth:
                break
        else:
            raise ValueError(f"{start[0]!r} has no </details> in its cell")
        text = text[: start.start()] + text[start.start() + tag.end() :]
    return text


def cleared(text: str, is_code: bool, solutions: bool = False) -> str:
    """The text of a cell or a file without hidden tests, and without solutions unless asked."""
    text = re.sub(_REGION.format("HIDDEN TESTS"), "", text)
    if solutions:
        rest = text = re.sub(_REGION.format("SOLUTION"), r"\2", text)
    else:
        stub = r"\1# YOUR CODE HERE\n\1..." if is_code else r"\1YOUR ANSWER HERE"
        text = text if is_code else _without_collapsed(text)
        rest = re.sub(_REGION.format("SOLUTION"), "", text)
        text = re.sub(_REGION.format("SOLUTION"), stub, text)
    rest = rest if is_code else re.sub(r"(?<!`)`[^`\n]+`", "code", rest)  # a marker that is quoted
    for pattern in [_NEVER, *(() if solutions else _LIKE_A_SOLUTION)]:
        if found := re.search(pattern, rest, re.M):
            line = rest.split("\n")[rest.count("\n", 0, found.end())].strip()
            raise ValueError(f"{line!r} looks like a marker, but is not one of ours or has no pair")
    if not solutions and (first := _STUB.search(rest)):
        for line in _STUB.sub("", rest[rest.rfind("\n", 0, first.start()) + 1 :]).splitlines():
            if not _BLANK.fullmatch(line.strip()):
                raise ValueError(f"{line.strip()!r} after {first[0]!r} looks like a typed answer")
    return text


def _is_answer(cell: NotebookNode) -> bool:
    return tagged(cell, "answer") or cell.metadata.get("nbgrader", {}).get("solution", False)


def _source(cell: NotebookNode, solutions: bool) -> str:
    """What may be shown of a cell's source."""
    if tagged(cell, "remove-cell") or (tagged(cell, "solution") and not solutions):
        return ""
    words = _NEVER_TAG if solutions else f"{_NEVER_TAG}|solution|answer"
    unknown = [tag for tag in cell.metadata.get("tags", ()) if not _TAGS.fullmatch(tag)]
    for name in [*unknown, *cell.metadata]:
        if re.search(words, name, re.I):
            raise ValueError(f"the tag or key {name!r} looks like a marker, but is not one of ours")
    source = cleared(cell.source, cell.cell_type == "code", solutions)
    if _is_answer(cell) and not solutions and not _STUB.search(source):
        if cell.cell_type != "code":
            return "YOUR ANSWER HERE"
        raise ValueError(f"{source[:60]!r} lacks '# YOUR CODE HERE', like a typed answer")
    return "" if tagged(cell, "remove-input") else source


def without_solutions(notebook: NotebookNode, solutions: bool = False) -> NotebookNode:
    """A copy that students may see. With `solutions` it keeps those, but still no hidden test.

    An output goes if its cell stands or ran after a solution or an answer, since it could tell.
    A marker that the manual does not list, or a typed answer, raises a ValueError.
    """
    result = copy.deepcopy(notebook)
    cells, result.cells = result.cells, []
    telling = [
        (place, cell.execution_count)
        for place, cell in enumerate(cells, 1)
        if cell.cell_type == "code" and not solutions
        if _is_answer(cell)
        or tagged(cell, "solution")
        or re.search(f"{_STUB.pattern}|BEGIN SOLUTION", cell.source)
    ]
    for place, cell in enumerate(cells, 1):
        is_test = cell.metadata.get("nbgrader", {}).get("grade") or "BEGIN HIDDEN" in cell.source
        with _files.naming(f"cell {place}"):
            source = _source(cell, solutions)
        count = cell.get("execution_count") or 0
        tells = any(place >= other or (ran and count > ran) for other, ran in telling)
        if cell.get("outputs") and tells and source and not (is_test or _is_answer(cell)):
            print(f"The output of {source[:40]!r} could tell an answer: left out.", file=sys.stderr)
        is_removed = tagged(cell, "remove-cell") or tagged(cell, "remove-output")
        if cell.cell_type == "code" and (tells or is_test or is_removed):
            cell.outputs, cell.execution_count = [], None
        elif cell.cell_type == "code":
            cell.outputs = [o for o in cell.outputs if not tagged(cell, f"remove-{o.get('name')}")]
        for name in list(cell.get("attachments", ())):
            if not re.search(rf"attachment:{re.escape(name)}(?![\w.-])", unquote(source)):
                del cell.attachments[name]
        if source.strip() or cell.get("outputs") or source == cell.source:
            cell.source = source if source == cell.source else source.strip("\n")
            result.cells.append(cell)
    kept = ("kernelspec", "language_info", "rise")  # other tools keep tests or outputs there
    result.metadata = {key: value for key, value in result.metadata.items() if key in kept}
    return result
