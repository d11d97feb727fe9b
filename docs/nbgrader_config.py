"""nbgrader's settings for topklib's lessons. Put this file in the folder where you run nbgrader."""

from nbformat.v4 import new_notebook
from nbgrader import preprocessors as steps
from nbgrader.utils import is_solution

from topklib import course


class FilterAnswers(steps.NbGraderPreprocessor):
    """The filter of `topklib export --student`. It keeps the code to start from."""

    answers = True

    def preprocess(self, notebook, resources):
        cells, notebook.cells = notebook.cells, []
        for cell in cells:
            alone = new_notebook(cells=[cell])
            if is_solution(cell) == self.answers:
                alone = course.without_solutions(alone)
            notebook.cells += alone.cells
        return notebook, resources


class FilterTheRest(FilterAnswers):
    """The same for the other cells, once the gradebook has their tests."""

    answers = False


c = get_config()  # noqa: F821
c.GenerateAssignment.preprocessors = [
    steps.IncludeHeaderFooter,
    steps.InstantiateTests,
    steps.LockCells,
    steps.ClearOutput,
    FilterAnswers,
    steps.CheckCellMetadata,
    steps.ComputeChecksums,
    steps.SaveCells,
    steps.ClearHiddenTests,
    steps.ClearMarkScheme,
    FilterTheRest,
    steps.ComputeChecksums,
    steps.CheckCellMetadata,
]
