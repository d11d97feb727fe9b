"""Check a student's answer to an exercise, and say what is wrong with it."""

import os
from dataclasses import dataclass
from typing import Any

from topklib import _checks
from topklib.course._answers import CHECKS
from topklib.course._marking import Wrong, require_answer

__all__ = ["Feedback", "check"]


@dataclass(frozen=True)
class Feedback:
    """Whether an answer is `right`, and a `message` for the student. It is true if right."""

    right: bool
    message: str

    def __bool__(self) -> bool:
        return self.right

    def __repr__(self) -> str:
        return self.message


def check(exercise: str, *answer: Any) -> Feedback:
    """Check an answer. Under nbgrader, one that is wrong or missing raises an AssertionError.

    >>> check("1.1", 0.5)
    Not yet: that is how often the worst list misses. Subtract how often the best one does.
    """
    mark = CHECKS[_checks.choice(exercise, "exercise", CHECKS)]
    try:
        require_answer(answer)
        feedback = Feedback(True, f"Right. {mark(*answer) or ''}".strip())
    except NotImplementedError:
        feedback = Feedback(False, "No answer yet: replace the ... above, and run both cells.")
    except Wrong as reason:
        feedback = Feedback(False, f"Not yet: {reason}")
    if not feedback and os.environ.get("NBGRADER_EXECUTION"):
        raise AssertionError(feedback.message)
    return feedback
