"""Top-k surrogates from the literature, written from their formulas.

In the formulas q is the softmax, v_[i] the i-th largest entry of v, and m_j = 1 + h_j − h_y the
margin violation of a wrong label j. A function here takes (N, n) scores, (N,) labels and k.
"""

import math
from collections.abc import Callable

import sympy
import torch
import torch.nn.functional as F
from torch import Tensor

from topklib._checks import has_float64, has_values
from topklib.losses._loss import Loss, Parameter, U


def _rivals(s: Tensor, y: Tensor, k: int) -> Tensor:
    """The `k` best labels other than the true one, best first."""
    best = s.detach().topk(k + 1).indices
    passed = (best == y[:, None]).cumsum(1)[:, :k] > 0
    return torch.where(passed, best[:, 1:], best[:, :k])


def _violations(s: Tensor, y: Tensor, k: int) -> Tensor:
    """The `k` largest m_j. One gather makes one dense gradient, where two would make two."""
    picked = s.gather(1, torch.cat([y[:, None], _rivals(s, y, k)], 1))
    return 1 + (picked[:, 1:] - picked[:, :1])


def _kth_violation(s: Tensor, y: Tensor, k: int) -> Tensor:
    return _violations(s, y, k)[:, -1].relu()


def _mean_with_own(s: Tensor, y: Tensor, k: int) -> Tensor:
    m = _violations(s, y, k)
    return ((m[:, :-1].sum(1) + m[:, -1].relu()) / k).relu()


def _hinge_beta(s: Tensor, y: Tensor, k: int) -> Tensor:
    return _violations(s, y, k).relu().mean(1)


def _hinge_alpha(s: Tensor, y: Tensor, k: int) -> Tensor:
    return _violations(s, y, k).mean(1).relu()


def _first_left_out(s: Tensor, y: Tensor, k: int) -> Tensor:
    picked = s.gather(1, torch.stack([y, s.detach().topk(k + 1).indices[:, -1]], 1))
    return (1 + (picked[:, 1] - picked[:, 0])).relu()


def _water_level(s: Tensor, y: Tensor, mass: int) -> tuple[Tensor, Tensor, Tensor]:
    """The level τ with Σ (h − τ)₊ = `mass`, the scores above it, and h_y; all less the top score.

    Few scores lie above τ as a rule, so the rows are sorted only as far as is needed.
    """
    n = s.shape[1]
    count = min(n, 16 + 4 * mass) if has_values(s) else n
    while True:
        values, best = s.detach().topk(count)
        if count == n or ((values - values[:, -1:]).nan_to_num(0).sum(1) >= mass).all():
            break
        count = min(n, 4 * count)
    picked = s.gather(1, torch.cat([y[:, None], best], 1)) - values[:, :1]
    levels = (picked[:, 1:].cumsum(1) - mass) / torch.arange(1, count + 1, device=s.device)
    return levels.amax(1), picked[:, 1:], picked[:, 0]


def _polyhedral(s: Tensor, y: Tensor, k: int) -> Tensor:
    """The best i ≤ k is 1, and a better i > k gives 1 + τ."""
    level, best, own = _water_level(s, y, k)
    return torch.maximum(best[:, 0], 1 + level) - own


def _sparsemax(s: Tensor, y: Tensor, k: int) -> Tensor:
    level, best, own = _water_level(s, y, 1)
    return ((best - level[:, None]).relu().square().sum(1) + 1) / 2 + level - own


def _smooth_svm(s: Tensor, y: Tensor, k: int, tau: float) -> Tensor:
    """τ log(1 + e^(1/τ) e_k / (x_y e_(k−1))), for symmetric polynomials e of the others' x.

    Here x = exp(h / kτ). With the k best wrong labels in front, pass j divides by the j-th largest
    x, so nothing overflows. Many passes need the range of float64.
    """
    wide = s.double() if k > 100 and has_float64(s) else s
    z = ((wide - wide.detach().amax(1, keepdim=True)) / (k * tau)).clamp(min=-1e30)
    best = torch.cat([y[:, None], _rivals(z, y, k)], 1)
    own, front = z.gather(1, best).split([1, k], 1)
    others = torch.cat([front, z.scatter(1, best, -math.inf)], 1)
    sums = torch.ones_like(others[:, :1])
    for j in range(k):
        sums = ((others[:, j:] - front[:, j : j + 1]).exp() * sums).cumsum(1)
        growth = sums[:, -1:]  # e_(j+1) over e_j, and over the (j+1)-th largest x
        sums = sums[:, :-1] / growth
    odds = 1 / tau + (front[:, -1:] - own) + growth.log()
    return (tau * F.softplus(odds[:, 0], threshold=40)).to(s.dtype)


def _truncated_entropy(s: Tensor, y: Tensor, k: int) -> Tensor:
    return F.cross_entropy(s.scatter(1, _rivals(s, y, k - 1), -math.inf), y, reduction="none")


def _crammer_singer(s: Tensor, y: Tensor, k: int) -> Tensor:
    return _kth_violation(s, y, 1)


def _weston_watkins(s: Tensor, y: Tensor, k: int) -> Tensor:
    return (s - s.gather(1, y[:, None])).add_(1).relu_().sum(1) - 1


def _signed(s: Tensor, y: Tensor) -> Tensor:
    """The scores, with the sign of the true label's turned."""
    return s.scatter(1, y[:, None], -s.gather(1, y[:, None]))


def _ova_hinge(s: Tensor, y: Tensor, k: int) -> Tensor:
    return _signed(s, y).add_(1).relu_().sum(1)


def _ova_logistic(s: Tensor, y: Tensor, k: int) -> Tensor:
    return F.softplus(_signed(s, y), threshold=40).sum(1)


def _label_smoothing(s: Tensor, y: Tensor, k: int, smoothing: float) -> Tensor:
    logs = s.log_softmax(1)  # cross_entropy's own smoothing fails under vmap
    own = logs.gather(1, y[:, None])[:, 0]
    return -(1 - smoothing) * own - smoothing * logs.mean(1) if smoothing else -own


def _focal(x: Tensor, gamma: float) -> Tensor:
    return (-torch.expm1(-x)).clamp(min=1e-30) ** gamma * x


def _poly1(x: Tensor, epsilon: float) -> Tensor:
    return x - epsilon * torch.expm1(-x)


def _general(
    name: str,
    title: str,
    function: Callable[..., Tensor],
    formula: str,
    source: str,
    *params: Parameter,
    convex: bool = True,
    uses_k: bool = True,
) -> Loss:
    return Loss(name, title, "general", None, function, params, formula, source, convex, uses_k)


_YANG, _LAPIN = "Yang and Koyejo 2020", "Lapin, Hein and Schiele 2015"
_GAMMA = Parameter("gamma", 2.0, slider=(0, 5), strict=False)
_EPSILON = Parameter("epsilon", 1.0, slider=(-1, 5), limits=(-1, math.inf), strict=False)

TABLE = (
    _general("topk_hinge", "top-k hinge ψ₁", _kth_violation, r"(m_{[k]})_+", _YANG, convex=False),
    _general(
        "topk_hinge_mean",
        "top-k hinge ψ₂",
        _mean_with_own,
        r"(\frac1k \sum_{i \le k} (h + 1 - e_y)_{[i]} - h_y)_+",
        _YANG,
    ),
    _general(
        "topk_hinge_beta",
        "top-k hinge β",
        _hinge_beta,
        r"\frac1k \sum_{i \le k} (m_{[i]})_+",
        _LAPIN,
    ),
    _general(
        "topk_hinge_alpha",
        "top-k hinge α",
        _hinge_alpha,
        r"(\frac1k \sum_{i \le k} m_{[i]})_+",
        _LAPIN,
    ),
    _general(
        "topk_hinge_next",
        "top-k hinge ψ₅",
        _first_left_out,
        r"(1 + h_{[k+1]} - h_y)_+",
        _YANG,
        convex=False,
    ),
    _general(
        "polyhedral",
        "polyhedral",
        _polyhedral,
        r"\max_i (\frac1i \sum_{j \le i} h_{[j]} + (1 - k/i)_+) - h_y",
        "Thilagar, Frongillo, Finocchiaro and Goodwill 2022",
    ),
    _general(
        "smooth_topk_svm",
        "smooth top-k SVM",
        _smooth_svm,
        r"\tau \log \sum_{|S| = k} e^{([y \notin S] + \bar h_S)/\tau}"
        r" - \tau \log \sum_{S \ni y} e^{\bar h_S/\tau}",
        "Berrada, Zisserman and Kumar 2018",
        Parameter("tau", 1.0, slider=(0.1, 3)),
        convex=False,
    ),
    _general(
        "truncated_entropy",
        "truncated entropy",
        _truncated_entropy,
        r"\log(1 + \sum_{i \ge k} e^{m_{[i]} - 1})",
        "Lapin, Hein and Schiele 2016",
        convex=False,
    ),
    _general(
        "crammer_singer",
        "Crammer–Singer",
        _crammer_singer,
        r"(m_{[1]})_+",
        "Crammer and Singer 2001",
        uses_k=False,
    ),
    _general(
        "weston_watkins",
        "Weston–Watkins",
        _weston_watkins,
        r"\sum_{j \ne y} (m_j)_+",
        "Weston and Watkins 1999",
        uses_k=False,
    ),
    _general(
        "ova_hinge",
        "one-versus-all hinge",
        _ova_hinge,
        r"(1 - h_y)_+ + \sum_{j \ne y} (1 + h_j)_+",
        "standard",
        uses_k=False,
    ),
    _general(
        "ova_logistic",
        "one-versus-all logistic",
        _ova_logistic,
        r"\log(1 + e^{-h_y}) + \sum_{j \ne y} \log(1 + e^{h_j})",
        "standard",
        uses_k=False,
    ),
    _general(
        "label_smoothing",
        "label smoothing",
        _label_smoothing,
        r"-(1 - \delta) \log q_y - \frac\delta n \sum_j \log q_j",
        "Szegedy et al. 2016",
        Parameter("smoothing", 0.1, slider=(0, 0.9), limits=(0, 1), strict=False),
        uses_k=False,
    ),
    Loss(
        "focal",
        "focal",
        "comp_sum",
        (U / (1 + U)) ** _GAMMA.symbol * sympy.log(1 + U),
        _focal,
        (_GAMMA,),
        r"-(1 - q_y)^\gamma \log q_y",
        "Lin et al. 2017",
    ),
    Loss(
        "poly1",
        "Poly-1",
        "comp_sum",
        sympy.log(1 + U) + _EPSILON.symbol * U / (1 + U),
        _poly1,
        (_EPSILON,),
        r"-\log q_y + \epsilon (1 - q_y)",
        "Leng et al. 2022",
    ),
    _general(
        "sparsemax",
        "sparsemax",
        _sparsemax,
        r"\max_{p \in \Delta} (p \cdot h - \frac12 \|p\|^2) + \frac12 - h_y",
        "Martins and Astudillo 2016",
        uses_k=False,
    ),
)
