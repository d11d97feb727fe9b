#import "style.typ": facts, note, rules, words
#show: note.with(
  "A note on “Top-k Classification and Cardinality-Aware Prediction”",
  [Anqi Mao, Mehryar Mohri and Yutao Zhong],
)

We implemented your paper (arXiv 2403.19625, *version 1*) for a course, and learned much from it. We
believe that six of its bounds hold at $k = 1$, but fail for every $k$ with $2 <= k < n$. The
guarantees of the cardinality-aware method are not affected. We would be grateful to hear if we have
misread you, and we have a few questions on the settings of Section 6.

= The statements

Write $t$ for the top-$k$ estimation error and $epsilon$ for that of the surrogate, each with its
minimizability gap. There are $n$ labels, and $psi_alpha$ is the function $psi$ of Theorem 8. For a
symmetric and complete hypothesis set and every $1 <= k <= n$, the paper states:

#let formula(printed) = eval(
  printed.replace("ψ_α⁻¹", "psi_alpha^(-1)").replace("√ε", "sqrt(epsilon)"), mode: "math",
)
#rules(([Result], [Loss], [Bound]), facts.bounds.map(((name, loss, printed, _)) => (
  words(name), words(loss), formula(printed),
)))

= The smallest counterexamples

Take one input, all score vectors as the hypothesis set, $n = 3$ and $k = 2$. In each line the
scores put the third label just above the second, though the second is likelier. No scores are tied,
and those of a constrained loss sum to zero. We take $alpha = 0.7$ and $rho = 1$.

#rules(
  ([Theorem], [Distribution $p$], [Scores $h$], $t$, $epsilon$, [The bound needs $epsilon >=$]),
  facts.examples,
)

The last line is the plainest. The $rho$-margin loss is least whenever the first label has the only
score above $-rho$. It is then indifferent to the order of the other two, but the top-2 loss is not.

= The step that fails

For each $i <= k$, the proofs change the scores of the $i$-th predicted label and of the $i$-th
likeliest one, and bound the gain from below. Appendices B.3 and B.4 then use a softmax value of at
least $1 slash n$. As we read them, the optimisations over $h$ in D.1 to D.4 need a predicted label's
score to be at least 0. The first predicted label has both properties, but the second need not. In
the example for Theorem 7, its softmax value is about $0.0001$.

#pagebreak()
= A check in NumPy

This program checks all six lines. Each `best` is the exact infimum of the conditional risk.

#raw(read("top-k.py").trim(), lang: "python", block: true)

= What is true

Let $kappa = min(k, n - k)$, $kappa' = min(k - 1, n - k)$ and $r = 1 slash (1 - alpha)$. For
$2 <= k < n$:

#show table.cell: it => { show math.equation.where(block: true): set align(left); it }
#rules(([In place of], [Loss], [Bound]), facts.bounds.map(((name, loss, _, proved)) => (
  words(name), words(loss), eval("$ epsilon >= " + proved.replace("/", " slash ") + " $"),
)), gap: 4pt)

So GCE, the constrained exponential loss and the squared hinge are still consistent for top-$k$, at
slower rates. The bounds for MAE, the hinge and the $rho$-margin loss have a dead zone: they are 0
up to $t = kappa' slash (kappa' + 1)$. They are the best that are true, so for these three losses no
bound on $t$ vanishes with $epsilon$.

*Not affected.* Lemmas 4 and 20 and Theorems 12, 15 and 16 hold. Theorems 5 and 6 are true, and so
is Theorem 8 for $alpha <= 1 slash 2$; all three can be sharpened. Their printed proofs have a gap
for $i >= 2$, where the likelier label of a pair may itself be predicted at an earlier place.
Pairing only labels that were swapped closes it.

*A likely misprint.* In our copy, the remark after Theorem 8 has
$k psi_alpha^(-1)(epsilon) approx k sqrt(2 n^alpha) thin epsilon$. We find
$k sqrt(2 (1 - alpha) n^alpha epsilon)$.

= Questions on the experiment

We followed Section 6 on other features than yours: those of a ResNet-18 that was trained on ImageNet,
unless another source is named. We found no training lengths, widths or scaling in the paper. So we
tried 32 and 128 hidden units, bases of 5 and 20 epochs, raw and standardised features, and selectors
of up to 10 epochs (20 on the two small sets). Held-out training rows chose one setting. The table has
the selector's mean cardinality over that of top-$k$ at the same test accuracy, for the largest
$cal(K)$, as a mean over three seeds.

#let titles = (
  letter: "Letter (16 measurements)", banking77: "Banking77 (tf-idf)", cifar10: "CIFAR-10",
  cifar100: "CIFAR-100", cifar100-dinov2: "CIFAR-100 (DINOv2)", tiny-imagenet: "Tiny ImageNet",
)
#rules(
  ([Data], [Best setting], [Chosen (accuracy)], [Worst setting]),
  facts.measured.pairs().map(((name, cells)) => (titles.at(name), ..cells)),
)

The settings matter a great deal, and our features are not yours, so this does not contradict your
Figure~1. We do reach about a half on Letter. We also reach it on Banking77 and with DINOv2 features,
if the selector reads the sorted scores, takes its costs out of fold, and pays $lambda k$.

We would be glad to know these settings, so that our course can report your result rightly:

+ For how long were the base and the selector trained, and how wide was the selector?
+ Which ResNet gave the features, was it trained on the same data, and were the features scaled?
+ Did the selector read those features, and did its costs come from the base's own training rows?
+ How were the costs normalised?
+ Which sample is $S$ in Figure 1?

= What we did not have

We had neither your code nor your features, and did not run SVHN or ImageNet. We have not seen later
versions of the paper. Of the follow-up by Cortes, Mao, Mohri, Mohri and Zhong (NeurIPS 2024, arXiv
2407.07140) we could read only the abstract. We claim nothing about its theorems, and it may already
settle these points. We made no search of the literature.

This note, our definitions and our proofs were written by a language model, and are not
peer-reviewed. The failures and the corrected bounds are checked in Coq, for distributions on
finitely many inputs. So what most needs your eye is whether our definitions are yours.
