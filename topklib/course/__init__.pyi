from .exercises import Feedback as Feedback
from .exercises import check as check
from .exports import copy_notebooks as copy_notebooks
from .exports import export as export
from .notebooks import NotebookError as NotebookError
from .runner import refresh as refresh
from .runner import reproduce as reproduce
from .settings import Settings as Settings
