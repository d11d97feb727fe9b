"""The risk of any loss as a surface over the scores, and its lowest points, in float64.

Nothing is assumed of the loss. Its scale, the scale of its scores, its rounding error and its
symmetry are measured. Every risk that is found is an upper bound on the best one.
"""

import copy
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from topklib import _checks as check
from topklib import _loop
from topklib.losses import Loss
from topklib.theory import arithmetic as num
from topklib.theory.solvers import descent

_WALL = 1e5
"""Scores stay within this many units."""
_MOST_LABELS = 1000
"""One risk of n labels takes n rows of n scores, and a descent needs thousands of risks."""


class Regrets(NamedTuple):
    """For each problem: the cheapest wrong `scores`, the `best` ones, and their difference in risk.

    An `eps` at or below its `resolution` cannot be told from 0.
    """

    eps: np.ndarray
    resolution: np.ndarray
    scores: np.ndarray
    best: np.ndarray

    @property
    def hints(self) -> np.ndarray:
        """All the scores that were found in each row, as starts for another search."""
        return np.hstack([self.scores, self.best])

    def take(self, index: Any) -> "Regrets":
        return Regrets(*(part[index] for part in self))


def arranged(scores: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """The same scores, dealt out in the order of the keys. The last key comes first."""
    scores, *ordered = np.broadcast_arrays(scores, *keys)
    return np.take_along_axis(np.sort(scores), np.lexsort(ordered).argsort(), -1)


def leads(scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """How far the lowest chosen score is above the highest other one."""
    return np.where(chosen, scores, np.inf).min(-1) - np.where(chosen, -np.inf, scores).max(-1)


class Surface:
    """A loss on `n` labels. Scores of the size `unit` change it by about `scale`.

    A problem `p` is a distribution of the label. `mixtures.CostSurface` has other problems.
    """

    @_loop.torch_defaults()
    def __init__(self, loss: Loss, n: int) -> None:
        if n > _MOST_LABELS:
            raise ValueError(
                f"the best scores of the {loss.title} loss are found by a search, which is limited "
                f"to n = {_MOST_LABELS}, not {n}"
            )
        self.loss, self.n = loss, n
        self.sizes: np.ndarray = np.ones(n)
        self._per_row: Callable[..., torch.Tensor] = self._at_labels
        rng = np.random.default_rng(0)
        probes, p = rng.normal(size=(64, n)), self._some_problems()
        for bad, what in zip(self._risk(p, probes), ("value", "gradient"), strict=True):
            if np.isnan(bad).any():
                row = np.argwhere(np.isnan(bad))[0, 0]
                raise ValueError(
                    f"the {what} of the {loss.title} loss is NaN at the scores "
                    f"{probes[row].round(2).tolist()} and {self._in_words(p[row])}"
                )
        self._require_rows_alone(p, probes)
        self.unit = self._unit(p, probes)
        probes *= self.unit
        losses = self.losses(probes)
        self.scale = float(np.subtract(*np.quantile(losses, [0.9, 0.1])))
        if not (self.scale > 0 and self._risk(p, probes)[1].any()):
            raise ValueError(f"the {loss.title} loss has no gradient: it is flat in the scores")
        # A fourth difference over a short step leaves nothing but rounding error.
        line = probes + 1e-4 * self.unit * np.arange(5)[:, None, None] * rng.normal(size=(64, n))
        rough = np.quantile(abs(np.diff(self.losses(line), 4, axis=0)), 0.75) / 8
        self.noise = float(max(rough, 2e-16 * (self.scale + np.median(abs(losses)))))
        self._require_true_gradient(p, probes, rng.normal(size=(64, n)))
        # The loss is symmetric if renaming the labels changes nothing, at scores of many sizes.
        probes *= 2.0 ** rng.integers(-2, 5, size=(64, 1))
        order = rng.permuted(np.tile(np.arange(n), (64, 1)), axis=1)
        before = np.take_along_axis(self.losses(probes), order, 1)
        after = self.losses(np.take_along_axis(probes, order, 1))
        self.symmetric = np.allclose(before, after, 1e4 * self.noise / self.scale, 1e4 * self.noise)

    def _at_labels(self, s: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return self.loss.per_row(s, y)

    def _some_problems(self) -> np.ndarray:
        return np.eye(self.n)[np.arange(64) % self.n]

    def _in_words(self, p: np.ndarray) -> str:
        return f"the label {p.argmax()}"

    def merit(self, p: np.ndarray) -> np.ndarray:
        """(..., n) numbers in the order that the scores should have."""
        return p

    def _every_risk(self, p: np.ndarray, pool: np.ndarray) -> np.ndarray:
        """(F, R, P): the risk of each of a row's P scores, for each of its R problems."""
        return (p * self.sizes) @ self.losses(pool).swapaxes(1, 2)

    def _require_rows_alone(self, p: np.ndarray, probes: np.ndarray) -> None:
        """Refuse a loss whose values change when the batch is cut into easy and hard rows."""
        together = self._risk(p, probes)[0]
        for rows in np.split(together.argsort(), 4):
            apart = self._risk(p[rows], probes[rows])[0]
            if not np.allclose(apart, together[rows], 1e-9, 1e-9 * np.median(abs(together))):
                raise ValueError(
                    f"a row's {self.loss.title} loss depends on the other rows of its batch, or on "
                    "chance: a risk needs a function of one row's scores and label"
                )

    def _require_true_gradient(self, p: np.ndarray, probes: np.ndarray, ways: np.ndarray) -> None:
        """Refuse coarse values, and slopes that differ from theirs at more than a few kinks."""
        if self.noise > 1e-9 * self.scale:
            raise ValueError(
                f"the {self.loss.title} loss has a rounding error of {self.noise:.0e}, which would "
                "hide a regret: compute it with torch, and without a huge constant"
            )
        step = 1e-5 * self.unit * ways
        rise = (self._risk(p, probes + step)[0] - self._risk(p, probes - step)[0]) / 2
        predicted = (self._risk(p, probes)[1] * step).sum(1)
        if np.isclose(rise, predicted, 1e-4, 1e3 * self.noise).mean() < 0.85:
            raise ValueError(
                f"the gradient of the {self.loss.title} loss is not that of its value, so training "
                "does not minimise it: write it without detach or no_grad"
            )

    @cached_property
    @_loop.torch_defaults()
    def harshness(self) -> np.ndarray:
        """Each label's loss at the same scores, as seen from that label."""
        probe = self.unit * np.random.default_rng(0).normal(size=self.n)
        turned = np.array([np.roll(probe, label) for label in range(self.n)])
        return self._risk(np.eye(self.n), turned)[0]

    def folded(self, groups: np.ndarray) -> "Surface":
        """The surface on which a group's labels share a score, and its first stands for all."""
        small = copy.copy(self)
        _, firsts, small.sizes = np.unique(groups, return_index=True, return_counts=True)
        small.n = len(firsts)
        spread, labels = num.tensor(np.eye(small.n)[:, groups]), num.tensor(firsts)
        small._per_row = lambda s, group: self.loss.per_row(s @ spread, labels[group])
        return small

    @np.errstate(all="ignore")
    def _unit(self, p: np.ndarray, probes: np.ndarray) -> float:
        """The least size of scores at which the gradient has changed by a good part."""
        sizes = 2.0 ** np.arange(-24, 25)
        gradients = np.stack([self._risk(p, size * probes)[1] for size in sizes])
        change = np.linalg.norm(gradients - gradients[0], axis=-1)
        bent = (change > 0.3 * np.linalg.norm(gradients[0], axis=-1)).mean(1) > 0.3
        return float(sizes[bent.argmax()]) if bent.argmax() > 4 else 1.0

    def _risk(self, p: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The risks of (B, n) scores, and their gradients."""
        rows, labels = p.nonzero()
        weights = p[rows, labels] * self.sizes[labels]
        with torch.enable_grad():
            s = torch.tensor(scores, requires_grad=True)
            values = self._per_row(s[torch.from_numpy(rows)], torch.from_numpy(labels)).double()
            (gradient,) = torch.autograd.grad(values, s, torch.from_numpy(weights))
        return np.bincount(rows, weights * values.detach().numpy(), len(p)), gradient.numpy()

    @_loop.torch_defaults()
    def losses(self, scores: np.ndarray) -> np.ndarray:
        """The loss of each label, in the shape of the scores. 1e300 stands for inf or NaN."""
        flat, parts = scores.reshape(-1, self.n), []
        for rows in check.row_chunks(len(flat), self.n * int(self.sizes.sum())):
            s = torch.tensor(flat[rows]).repeat_interleave(self.n, 0)
            with torch.no_grad():
                parts.append(self._per_row(s, torch.arange(len(s)) % self.n).double())
        return torch.cat(parts).nan_to_num(1e300, 1e300, 1e300).numpy().reshape(scores.shape)

    def risk(self, p: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return (p * self.sizes * self.losses(scores)).sum(-1)

    @_loop.torch_defaults()
    def _descend(self, p: np.ndarray, start: np.ndarray, side: np.ndarray) -> np.ndarray:
        """Local minima of (B, n) problems. Labels whose `side` is 1 stay above those with −1.

        The scores are level + side · x², so a tie is within reach. With sides of 0 they are free.
        """
        free, s = side == 0, start / self.unit
        level = np.where(free[:, 0], 0, np.where(side > 0, s, np.inf).min(1) - 1e-4)[:, None]
        first = np.hstack([np.where(free, s, np.sqrt(abs(s - level))), level])

        def scores(rows: np.ndarray | slice, x: np.ndarray) -> np.ndarray:
            return np.where(free[rows], x[:, :-1], x[:, -1:] + side[rows] * x[:, :-1] ** 2)

        def objective(rows: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            s = scores(rows, x)
            inside = abs(s).max(1) < _WALL
            value, slope = self._risk(p[rows], self.unit * np.where(inside[:, None], s, 0))
            inside &= np.isfinite(value) & np.isfinite(slope).all(1)
            slope = np.where(inside[:, None], slope * (self.unit / self.scale), 0)
            along = np.where(free[rows], slope, 2 * side[rows] * x[:, :-1] * slope)
            gradient = np.column_stack([along, np.where(free[rows], 0, slope).sum(1)])
            return np.where(inside, value / self.scale, np.inf), gradient

        steps = 150 + 60 * min(self.n, 30)
        found = descent.minimise(objective, first, 4 * self.noise / self.scale, steps)
        return self.unit * scores(slice(None), found)

    def _random(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        """Scores of many sizes, of which half have clusters of near-ties."""
        s = rng.normal(size=(*shape, self.n))
        s = np.where(rng.random((*shape, 1)) < 0.5, s, s.round() + 0.01 * s)
        return self.unit * s * 2.0 ** rng.integers(-1, 3, size=(*shape, 1))

    def _simple(self) -> np.ndarray:
        """Scores of two levels, with one, k or all but one at the top. A descent can miss them."""
        tops = {1, min(self.loss.k or 2, self.n - 1), self.n - 1}
        steps = [np.arange(self.n) < top for top in sorted(tops)]
        shapes = [step - low for step in steps for low in (0, 0.5)]
        return self.unit * np.array([size * x for x in shapes for size in 8.0 ** np.arange(5)])

    def _or_simple(self, p: np.ndarray, side: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """For each problem its `scores`, or simple ones that are clearly better."""
        least = self.risk(p, scores) - 500 * self.noise
        ranks = np.lexsort((self.merit(p), side)).argsort()
        for simple in np.sort(self._simple()):
            risk = self.risk(p, simple[ranks])
            scores = np.where((risk < least)[..., None], simple[ranks], scores)
            least = np.minimum(least, risk - 500 * self.noise)
        return scores

    def restarted(self, p: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        """The best scores for one p, after descents from simple scores and from the `rivals`.

        Both are also tried in the order of p. With many labels, only the lowest few descend.
        """
        merit = self.merit(p)
        simple = np.vstack([arranged(self._simple(), order) for order in (merit, rivals[0])])
        starts = []
        for pool in (simple, np.vstack([rivals, arranged(rivals, merit)])):
            pool = np.unique(pool, axis=0)
            starts.append(pool[self.risk(p, pool).argsort()[: max(3, 2**12 // self.n**2)]])
        plain = np.vstack(starts)
        jolted = plain + 1e-3 * self.unit * np.random.default_rng(0).normal(size=plain.shape)
        reached = self._descend(np.tile(p, (len(plain), 1)), jolted, 0 * plain)
        found = np.vstack([plain, reached])
        return found[self.risk(p, found).argmin()]

    def _lowest(
        self, p: np.ndarray, side: np.ndarray, rounds: int, hints: np.ndarray | None
    ) -> np.ndarray:
        """The best scores for (F, R, n) problems. Those of one row F lend each other their finds.

        Each round descends from the best scores met so far, and from new random ones.
        """
        rng, shape, merit = np.random.default_rng(rounds), p.shape[:2], self.merit(p)
        pool = [self._random(rng, len(p), 32), arranged(self._random(rng, *shape), merit, side)]
        if hints is not None:
            pool.append(hints)

        def pick(pool: np.ndarray) -> np.ndarray:
            allowed = leads(pool[:, None], side[:, :, None] >= 0) >= 0
            risks = np.where(allowed, self._every_risk(p, pool), np.inf)
            return np.take_along_axis(pool, risks.argmin(-1)[..., None], 1)

        best = pick(np.hstack(pool))
        own = [np.tile(key, (1, 3, 1)) for key in (merit, side)]
        opposite = [np.roll(key, shape[1] // 2, axis=1) for key in own]
        for turn in range(rounds):
            fresh = self._random(rng, *shape)
            like_p = rng.random((*shape, 1)) < 0.7
            fresh = arranged(fresh, np.where(like_p, merit, fresh), side)
            # A jolt frees a start that sits exactly on a kink.
            starts = np.stack([best + 1e-3 * self.unit * rng.normal(size=best.shape), fresh])
            doubled = np.stack([p, p]), starts, np.stack([side, side])
            flat = (x.reshape(-1, x.shape[-1]) for x in doubled)
            found = np.hstack([best, *self._descend(*flat).reshape(starts.shape)])
            # Each find is also tried in its problem's own order, and in that of the other half.
            best = pick(np.hstack([found, arranged(found, *opposite), arranged(found, *own)]))
            if turn == 0:  # as starts they would do harm, since they often lie on a plateau
                best = self._or_simple(p, side, best)
        return best

    def best_scores(self, w: np.ndarray) -> np.ndarray:
        """Scores of least risk for (..., n) weights."""
        flat = w.reshape(-1, 1, w.shape[-1])
        parts = [flat[rows] for rows in check.row_chunks(len(flat), self.n**2, 2**20)]
        found = [self._lowest(x, 0 * self.merit(x), 3, None) for x in parts]
        return np.vstack(found).reshape(*w.shape[:-1], self.n)

    def regrets(
        self, p: np.ndarray, chosen: np.ndarray, rounds: int, hints: np.ndarray | None
    ) -> Regrets:
        """The least regret of scores with the `chosen` (F, n) labels first, for (F, R, n) `p`."""
        side = np.broadcast_to(np.where(chosen, 1, -1)[:, None], (*p.shape[:2], self.n))
        both = self._lowest(np.hstack([p, p]), np.hstack([side, 0 * side]), rounds, hints)
        return self.compared(p, *np.split(both, 2, axis=1))

    def compared(self, p: np.ndarray, scores: np.ndarray, best: np.ndarray) -> Regrets:
        """Both risks, with their rounding, and with what larger scores might still gain."""
        risks, resolution = [], np.full(p.shape[:-1], 500 * self.noise)
        for s in (scores, best):
            risks.append(self.risk(p, s))
            far = abs(s).max(-1) / self.unit
            resolution = resolution + 1e-14 * abs(risks[-1]) + 2e-15 * far * self.scale
            resolution += np.where(far > 300, 10 * (risks[-1] - self.risk(p, 2 * s)).clip(min=0), 0)
        return Regrets(np.maximum(risks[0] - risks[1], 0), resolution, scores, best)


_remembered = lru_cache(maxsize=32)(Surface)


def surface_of(loss: Loss, n: int) -> Surface:
    """The loss's surface. A user's function is measured anew, since it may read changing state."""
    return _remembered(loss, n) if loss.source else Surface(loss, n)
