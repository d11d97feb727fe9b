"""What the sliders for λ and K choose from."""

from collections.abc import Sequence

import numpy as np
import torch

from topklib.costs import cheapest_k, sorted_ks
from topklib.sets.nested import Rows


def offered_ks(ks: Sequence[int] | None, n: int) -> list[int]:
    """K. With two classes the paper's has one size, which would leave nothing to explore."""
    return sorted_ks([1, 2] if ks is None and n == 2 else ks, n)


class PlugIn:
    """`plug_in_k` on rows that are sorted once. `covered` is the probability of each top-k set."""

    def __init__(self, rows: Rows) -> None:
        self.covered = np.asfortranarray(np.exp(rows.log_probabilities(ordered=True)).cumsum(1))

    def sizes(self, ks: Sequence[int], lam: float) -> np.ndarray:
        """Each row's k."""
        return cheapest_k(torch.from_numpy(self.covered), ks, lam, "log").cpu().numpy()
