"""nbgrader's settings for topklib's lessons. Put this file in the folder where you run nbgrader."""

from nbformat.v4 import new_notebook
from nbgrader import preprocessors as steps
from nbgrader.utils import is_solution

from topklib import course


class ClearAnswers(steps.NbGraderPreprocessor):
    """Unlike nbgrader's own step, this keeps the code that an exercise gives to start from."""

    def preprocess_cell(self, cell, resources, index):
        if is_solution(cell):
            for kept in course.without_solutions(new_notebook(cells=[cell])).cells:
                cell.source = kept.source
        return cell, resources


class Filter(steps.NbGraderPreprocessor):
    """The filter of `topklib export --student`."""

    def preprocess(self, notebook, resources):
        return course.without_solutions(notebook), resources


c = get_config()  # noqa: F821
c.GenerateAssignment.preprocessors = [
    steps.IncludeHeaderFooter,
    steps.InstantiateTests,
    steps.LockCells,
    steps.ClearOutput,
    ClearAnswers,
    steps.CheckCellMetadata,
    steps.ComputeChecksums,
    steps.SaveCells,
    steps.ClearHiddenTests,
    steps.ClearMarkScheme,
    Filter,
    steps.ComputeChecksums,
    steps.CheckCellMetadata,
]
