#import "style.typ": facts, note, rules
#show: note.with(
  "A note on “Multilabel reductions: what is my loss optimising?”",
  [Aditya Krishna Menon, Ankit Singh Rawat, Sashank J. Reddi and Sanjiv Kumar],
)

We implemented the five reductions of your NeurIPS 2019 paper for a course, and checked the proofs
in its supplement. We believe that equation (15), in the proof of Proposition 10, lacks a factor
that grows with $k$. The conclusion that OVA-N is consistent for recall stands. We had only the
supplement, and would be grateful to hear if we have misread it.

= The statement

There are $L$ labels, and no label set is empty. Write $p'_i = PP(y'_i = 1 | x)$ for the normalised
marginals, and let the scorer $f$ estimate them. Write $t$ for its regret in recall at $k$, $epsilon$
for its OVA-N regret, and $kappa = min(k, L - k)$. The binary loss is $lambda$-strongly proper.

The proof has two steps. The first is equation (15),
$ t <= 2 dot EE_x [max_(i in [L]) abs(f_i (x) - p'_i)]. $
The second bounds that expectation by $sqrt(2 epsilon slash lambda)$. Together they give
$t <= sqrt(8 epsilon slash lambda)$, which we take to be the proposition's second inequality. We use
$lambda = 2$ for the square loss $(y - f)^2$, and $lambda = 4$ for the log loss.

= The smallest counterexamples

Take one input and $L = 2 k$ labels, of which the first $k$ are always the true ones. Then $p'$ is
$1 slash k$ on those, and 0 on the rest. Scores near $1 slash (2 k)$ are close to $p'$ in every
coordinate, yet they can put all $k$ wrong labels first. The recall is then 0, where 1 is possible.

#rules(([Bound], $k$, [Scores $f$], $t$, [The bound on $t$]), facts.examples)

No tie decides the top $k$. No smaller $k$ or $L$ will do, since (15) holds at $kappa = 1$, and the bound
for the square loss holds up to $kappa = 2$. This program checks both lines, and needs only NumPy.

#raw(read("multilabel.py").trim(), lang: "python", block: true)

= The step that fails

The proof takes (15) from Theorem 2 of Wydmuch et al. (2018), with $p'$ in place of the marginals.
As we read it, that is a result for precision. Precision at $k$ has the factor $1 slash k$, as in
your equation (12), so its regret is a _mean_ of $k$ differences. Recall has no such factor, as in
your equation (13), so its regret is their _sum_. The exchange of the marginals therefore bounds
$t slash k$, and not $t$.

= What is true

#let formula(text) = {
  let signs = (
    "recall regret": "t", " E ": " EE ", "ᵢ": "_i ", "′": "'", "√": "sqrt", "/": "slash",
    ", with": "\", with\"", "in place of": "\"in place of\"",
    "; it holds at": "\"; it holds at\"", "; it holds for": "\"; it holds for\"",
  )
  for (old, new) in signs { text = text.replace(old, new) }
  eval(text, mode: "math")
}
#rules(
  ([Proposition 10], [As we read it], [Fails for], [What is true]),
  facts.bounds.map(((name, ..cells)) => (name.split(", ").last(), ..cells.map(formula))),
  gap: 6pt,
)

*Proof.* Fix an input. Let $A$ hold the labels of a best set that the prediction lacks, and $B$
those that it has instead. Both have the same size, which is at most $kappa$. No label of $A$ scores
higher than one of $B$, so
$ t = sum_(i in A) p'_i - sum_(i in B) p'_i <= sum_(i in A) (p'_i - f_i) + sum_(i in B) (f_i - p'_i). $
The right side has at most $2 kappa$ terms. Hence $t <= 2 kappa max_i abs(f_i - p'_i)$, and by
Cauchy–Schwarz $t <= sqrt(2 kappa) norm(f - p')_2$. Your second step starts from
$epsilon >= lambda / 2 norm(f - p')_2^2$, which now gives $t <= 2 sqrt(kappa epsilon slash lambda)$.
Jensen's inequality carries both bounds over to a distribution of inputs. #h(1fr) $square$

For the square loss neither bound can be improved. The examples above approach both, as all scores
go to $1 slash (2 k)$.

= What is not affected

- OVA-N is consistent for recall at every $k$, with the same square-root rate.
- For the log loss, $t <= sqrt(8 epsilon slash lambda)$ is true at every $k$, by another argument.
- We found Lemmas 1, 3, 6 and 11, Corollaries 4, 7 and 8, and Propositions 5 and 9 to hold. The
  precision bound of Proposition 9 needs $C >= 1$, which is so when no label set is empty.

There is one likely misprint. The proofs of Proposition 5 and Corollary 7 call pick-one-label a
stochastic version of PAL. We think that PAL-N is meant: a true label that is drawn uniformly has
the distribution~$p'$.

= What we did not have

We did not have the main text, so each statement above is the one that its proof displays. Your
Proposition 10 may be worded otherwise, and the two values of $lambda$ are ours. Nor did we have the
paper of Wydmuch et al. We made no search of the literature, and a correction may already be known.

This note, our definitions and our proofs were written by a language model, and are not
peer-reviewed. The failures and the corrected bounds are checked in Coq, for distributions on
finitely many inputs. So what most needs your eye is whether our definitions are yours.
