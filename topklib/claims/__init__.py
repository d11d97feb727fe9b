"""Every numbered result of the two papers, with a check that computes its verdict."""

import pandas as pd

from topklib import _checks as check
from topklib.claims import _multilabel, _topk
from topklib.claims._claim import Claim, Finding
from topklib.claims._topk import theorem_on as theorem_on

__all__ = ["CLAIMS", "Claim", "Finding", "claims_table"]

CLAIMS: tuple[Claim, ...] = (*_topk.CLAIMS, *_multilabel.CLAIMS)
"""The claims of the papers "top-k" and "multilabel". Those of the second come from its supplement
alone, so a claim is the formula that its proof displays."""


def claims_table(paper: str = "top-k", names: list[str] | None = None) -> pd.DataFrame:
    """Run the checks of one paper's claims, or of those in `names`, and tabulate the findings."""
    check.choice(paper, "paper", ("top-k", "multilabel"))
    claims = {claim.name: claim for claim in CLAIMS if claim.paper == paper}
    lines = {}
    for name in claims if names is None else names:
        claim = claims[check.choice(name, "claim", claims)]
        verdict, evidence = claim.check()
        lines[name] = claim.printed, verdict, claim.scope, claim.corrected, claim.standing, evidence
    columns = ["printed", "verdict", "scope", "corrected", "standing", "evidence"]
    return pd.DataFrame.from_dict(lines, orient="index", columns=columns).rename_axis("result")
