(** * Statements

    t is the target regret and ε the surrogate regret. "theorem_7" is the paper's statement, and
    "corrected_7" is what the library returns by default. The lines that begin with "Proof" need no
    reading. [%nat] marks a statement about whole numbers. *)

From Topk Require Assembled. (* Not imported: it cannot change what a name below means. *)
From Topk Require Import Definitions.

Definition κ n k : R := Nat.min k (n - k).
Definition κ' n k : R := Nat.min (k - 1) (n - k).

(* The functions ψ of Theorems 5, 6 and 8. In Coq, 0 * ln 0 is 0. *)
Definition ψ_log t := (1 - t) / 2 * ln (1 - t) + (1 + t) / 2 * ln (1 + t).
Definition ψ_exp t := 1 - sqrt (1 - t ^ 2).
Definition ψ_gce α (n : nat) t := let r := 1 / (1 - α) in
  1 / (α * n ** α) * ((((1 + t) ** r + (1 - t) ** r) / 2) ** (1 - α) - 1).

(* The library's sharpening of ψ_log. *)
Definition ψ_β β t :=
  if Rlt_dec t 1 then
    let u := (t * (1 - β) + sqrt (t ^ 2 * (1 - β) ^ 2 + β ^ 2 * (1 - t ^ 2))) / (β * (1 - t)) in
    t * ln u - ln (1 - β + β * (u + 1 / u) / 2)
  else ln (2 / β).

(** ** The top-k paper: what holds as printed *)

Theorem lemma_4 n k H p h : (1 <= k <= n)%nat -> regular n k H -> distribution n p ->
  let mass (g : vector) := ∑ y < n, p y * ⟦top n k g y⟧ in
  inf H (risk n p (topk_loss n k)) = 1 - mass p /\
  regret H (risk n p (topk_loss n k)) h = mass p - mass h.
Proof. apply TopK.lemma_4. Qed.

Theorem theorem_5 n k : (1 <= k <= n)%nat ->
  bound n k logistic (fun t ε => t <= k * inverse ψ_log ε).
Proof. exact (Logistic.theorem_5 n k). Qed.

Theorem theorem_6 n k : (1 <= k <= n)%nat ->
  bound n k sum_exp (fun t ε => t <= k * inverse ψ_exp ε).
Proof. exact (SumExp.theorem_6 n k). Qed.

Theorem theorem_8 n k α : (1 <= k <= n)%nat -> 0 < α < 1 -> α <= 1 / 2 \/ k = 1%nat ->
  bound n k (gce α) (fun t ε => t <= k * inverse (ψ_gce α n) ε).
Proof. exact (Assembled.theorem_8 n k α). Qed.

(* Definition 11, for a sequence of models. [Un_cv u 0] says that u(i) tends to 0. *)
Theorem theorem_12 n N q p H ℓ (h : nat -> model) :
  one_of_four ℓ -> joint n N q p -> closed_under_scaling H -> realizable n N q p H ->
  Un_cv (fun i => regret H (mean_risk n N q p (loss n ℓ)) (h i)) 0 ->
  Un_cv (fun i => regret H (mean_risk n N q p (topk_loss n 1)) (h i)) 0.
Proof. intros. now apply (Models.theorem_12 n N q p H ℓ). Qed.

Theorem theorems_at_1 n : (1 <= n)%nat ->
  (* 7 *)  bound n 1 mae (fun t ε => t <= n * ε) /\
  (* 13 *) bound n 1 constrained_exp (fun t ε => t <= 2 * sqrt ε) /\
  (* 14 *) bound n 1 squared_hinge (fun t ε => t <= 2 * sqrt ε) /\
  (* 18 *) bound n 1 hinge (fun t ε => t <= ε) /\
  (* 19 *) forall ρ, 0 < ρ -> bound n 1 (rho_margin ρ) (fun t ε => t <= ε).
Proof. exact (Assembled.theorems_at_1 n). Qed.

Theorem theorem_15 n m : (1 <= m <= n)%nat ->
  selector_bound n m logistic (fun t ε => t <= 2 * sqrt ε) /\
  selector_bound n m sum_exp (fun t ε => t <= 2 * sqrt ε) /\
  selector_bound n m mae (fun t ε => t <= n * ε) /\
  forall α, 0 < α < 1 -> selector_bound n m (gce α) (fun t ε => t <= 2 * sqrt (n ** α * ε)).
Proof. exact (Selector.theorem_15 n m). Qed.

Theorem theorem_16 n m : (1 <= m)%nat ->
  selector_bound n m constrained_exp (fun t ε => t <= 2 * sqrt ε) /\
  selector_bound n m squared_hinge (fun t ε => t <= 2 * sqrt ε) /\
  selector_bound n m hinge (fun t ε => t <= ε) /\
  forall ρ, 0 < ρ -> selector_bound n m (rho_margin ρ) (fun t ε => t <= ε).
Proof. exact (Selector.theorem_16 n m). Qed.

Theorem lemma_20 n m ℓ p c r best chosen : (best < m)%nat -> (chosen < m)%nat ->
  let cost j := ∑ y < n, p y * c j y in
  (forall j, (j < m)%nat -> cost best <= cost j) -> top m 1 r chosen = true ->
  inf (complete m ℓ) (risk n p (selector_loss m c)) = cost best /\
  selector_regret n m ℓ p c r = cost chosen - cost best.
Proof. apply Selector.lemma_20. Qed.

(* The second half of each top-k theorem holds or fails with its first half. *)
Theorem without_gaps n k ℓ Γ : one_of_eight ℓ ->
  bound n k ℓ (fun t ε => t <= Γ ε) <-> estimation_bound n k ℓ (fun t ε => t <= Γ ε).
Proof. apply Models.without_gaps. Qed.

(* The second halves of Theorems 15 and 16: for all models, t and ε are the excess errors. *)
Theorem selector_without_gaps n m ℓ N q p c r : one_of_eight ℓ -> joint n N q p ->
  (forall x j y, 0 <= c x j y <= 1) -> all_models N m ℓ r ->
  let excess loss := regret (all_models N m ℓ) (mean N q (fun x => risk n (p x) (loss (c x)))) r in
  excess (selector_loss m) = ∑ x < N, q x * selector_regret n m ℓ (p x) (c x) (r x) /\
  excess (cost_sensitive_loss m ℓ) = ∑ x < N, q x * cost_sensitive_regret n m ℓ (p x) (c x) (r x).
Proof. apply Models.selector_without_gaps. Qed.

(** ** What fails *)

Theorem theorem_7_fails n k : (2 <= k < n)%nat -> some_input n k mae (fun t ε => t > k * n * ε).
Proof. exact (Failures.theorem_7_fails n k). Qed.

Theorem theorem_8_fails n k α : (2 <= k < n)%nat -> 1 / 2 < α < 1 ->
  some_input n k (gce α) (fun t ε => t > k * inverse (ψ_gce α n) ε).
Proof. exact (fun K => Failures.theorem_8_fails n k K α). Qed.

Theorem theorem_13_fails n k : (2 <= k < n)%nat ->
  some_input n k constrained_exp (fun t ε => t > 2 * k * sqrt ε).
Proof. exact (Failures.theorem_13_fails n k). Qed.

Theorem theorem_14_fails n k : (2 <= k < n)%nat ->
  some_input n k squared_hinge (fun t ε => t > 2 * k * sqrt ε).
Proof. exact (Failures.theorem_14_fails n k). Qed.

Theorem theorem_18_fails n k : (2 <= k < n)%nat -> some_input n k hinge (fun t ε => t > k * ε).
Proof. exact (Failures.theorem_18_fails n k). Qed.

Theorem theorem_19_fails n k ρ : (2 <= k < n)%nat -> 0 < ρ ->
  some_input n k (rho_margin ρ) (fun t ε => t > k * ε).
Proof. exact (fun K => Failures.theorem_19_fails n k K ρ). Qed.

Theorem not_calibrated n k : (2 <= k < n)%nat ->
  (forall δ, 0 < δ -> some_input n k mae (fun t ε => t = 1 / 3 /\ ε <= δ)) /\
  some_input n k hinge (fun t ε => t = 1 / 3 /\ ε = 0) /\
  forall ρ, 0 < ρ -> some_input n k (rho_margin ρ) (fun t ε => t = 1 / 3 /\ ε = 0).
Proof. exact (Failures.not_calibrated n k). Qed.

Theorem no_bound_goes_to_0 n k ℓ Γ : (2 <= k < n)%nat ->
  ℓ = mae \/ ℓ = hinge \/ (exists ρ, 0 < ρ /\ ℓ = rho_margin ρ) ->
  bound n k ℓ (fun t ε => t <= Γ ε) -> forall δ, 0 < δ -> exists ε, 0 <= ε <= δ /\ 1 / 3 <= Γ ε.
Proof. apply Failures.no_bound_goes_to_0. Qed.

(* What is true, and then the printed form, with its ε outside the root and inside. *)
Theorem remark_after_theorem_8 n k α : (1 <= k <= n)%nat -> 0 < α < 1 ->
  let Γ ε := k * inverse (ψ_gce α n) ε in
  roughly Γ (fun ε => k * sqrt (2 * (1 - α) * n ** α * ε)) /\
  ~ roughly Γ (fun ε => k * sqrt (2 * n ** α) * ε) /\
  ~ roughly Γ (fun ε => k * sqrt (2 * n ** α * ε)).
Proof. exact (Asymptotic.remark_after_theorem_8 n k α). Qed.

(** ** What is true instead, or as well *)

(* In place of Theorems 7, 18 and 19. *)
Theorem dead_zone n k : (2 <= k < n)%nat ->
  let excess t := Rmax 0 ((κ' n k + 1) * t - κ' n k) in
  let τ := k / (κ n k * (k + κ n k)) in
  best_bound (bound n k mae) (fun t => τ * excess t) /\
  best_bound (bound n k hinge) (fun t => n * τ * excess t) /\
  forall ρ, 0 < ρ -> best_bound (bound n k (rho_margin ρ)) (fun t => 1 / κ n k * excess t).
Proof. exact (DeadZone.dead_zone n k). Qed.

Theorem corrected_5 n k : (1 <= k < n)%nat ->
  bound n k logistic (fun t ε => ψ_β (2 * κ n k / (k + κ n k)) t <= ε).
Proof. exact (Logistic.logistic_bound n k). Qed.

Theorem theorem_5_without_k n k : (1 <= k <= n)%nat ->
  bound n k logistic (fun t ε => ψ_log t <= ε).
Proof. exact (Logistic.logistic_psi n k). Qed.

Theorem corrected_6 n k : (1 <= k <= n)%nat -> bound n k sum_exp (fun t ε => k * ψ_exp t <= ε).
Proof. exact (SumExp.sum_exp_bound n k). Qed.

Theorem corrected_8 n k α : (1 <= k < n)%nat -> 0 < α < 1 -> let r := 1 / (1 - α) in
  (α <= 1 / 2 -> bound n k (gce α) (fun t ε => r * 2 ** (- r) * κ n k ** (1 - r) * t ^ 2 <= ε)) /\
  (α >= 1 / 2 ->
   bound n k (gce α) (fun t ε => (1 - 2 ** (1 - r)) * κ n k * (t / κ n k) ** r / (r - 1) <= ε)).
Proof. exact (Assembled.corrected_8 n k α). Qed.

Theorem corrected_8_at_1 n α : (2 <= n)%nat -> 0 < α < 1 -> let r := 1 / (1 - α) in
  let c := if Rlt_dec α (1 / 2) then r * 2 ** (- r) else (1 - 2 ** (1 - r)) / (r - 1) in
  bound n 1 (gce α) (fun t ε => Rmax (c * t ^ 2) (ψ_gce α n t) <= ε).
Proof. exact (Assembled.corrected_8_at_1 n α). Qed.

Theorem corrected_13 n k : (1 <= k < n)%nat ->
  bound n 1 constrained_exp (fun t ε => t ^ 2 / 4 <= ε) /\
  bound n k constrained_exp (fun t ε => t ^ 2 * (t / 4) ** (1 / n) / (4 * κ n k) <= ε).
Proof. exact (Assembled.corrected_13 n k). Qed.

Theorem corrected_14 n k : (1 <= k < n)%nat ->
  bound n 1 squared_hinge (fun t ε => t ^ 2 / 2 <= ε) /\
  bound n k squared_hinge (fun t ε => n ^ 2 * t ^ 4 / (2 * κ n k * (1 + (n + 2) * t) ^ 2) <= ε).
Proof. exact (Assembled.corrected_14 n k). Qed.

Theorem corrected_15 n m : (1 <= m)%nat ->
  selector_bound n m mae (fun t ε => t / m <= ε) /\
  forall α, 0 < α < 1 ->
  selector_bound n m (gce α) (fun t ε => t ^ 2 / (4 * m ** α / (1 + α)) <= ε).
Proof. exact (Selector.corrected_15 n m). Qed.

Theorem corrected_16 n m : (1 <= m)%nat ->
  selector_bound n m squared_hinge (fun t ε => t ^ 2 / 2 <= ε).
Proof. exact (Selector.selector_squared_hinge n m). Qed.

(* The selector's exact curves. *)
Theorem exact_15 n m : (1 <= n)%nat -> (2 <= m)%nat ->
  best_bound (selector_bound n m logistic) (fun t => (2 - t) * ψ_log (t / (2 - t))) /\
  best_bound (selector_bound n m sum_exp) (fun t => (1 - sqrt (1 - t)) ^ 2) /\
  best_bound (selector_bound n m mae) (fun t => t / m) /\
  forall α, 0 < α < 1 ->
  best_bound (selector_bound n m (gce α)) (fun t => (2 - t) * ψ_gce α m (t / (2 - t))).
Proof. exact (Exact.exact_15 n m). Qed.

Theorem exact_16 n m : (1 <= n)%nat -> (2 <= m)%nat ->
  best_bound (selector_bound n m constrained_exp) (fun t => (1 - sqrt (1 - t)) ^ 2) /\
  best_bound (selector_bound n m squared_hinge) (fun t => t ^ 2 / (2 - t)) /\
  best_bound (selector_bound n m hinge) (fun t => t) /\
  forall ρ, 0 < ρ -> best_bound (selector_bound n m (rho_margin ρ)) (fun t => t).
Proof. exact (Exact.exact_16 n m). Qed.

(* The printed Theorems 5, 6 and 8 ask less of ε than the corrected ones. *)
Theorem are_loose n k t : (2 <= k < n)%nat -> 0 < t <= 1 ->
  ψ_log (t / k) < ψ_log t /\ ψ_exp (t / k) < k * ψ_exp t /\
  forall α, 0 < α <= 1 / 2 -> let r := 1 / (1 - α) in
  ψ_gce α n (t / k) < r * 2 ** (- r) * κ n k ** (1 - r) * t ^ 2.
Proof. exact (Assembled.are_loose n k t). Qed.

(* So do the printed Theorems 15 and 16. *)
Theorem selectors_are_loose n m t : (1 <= m <= n)%nat -> 0 < t <= 1 ->
  (* MAE *) ((m < n)%nat -> t / n < t / m) /\
  (* GCE *) (forall α, 0 < α < 1 -> t ^ 2 / (4 * n ** α) < t ^ 2 / (4 * m ** α / (1 + α))) /\
  (* squared hinge *) t ^ 2 / 4 < t ^ 2 / 2.
Proof. apply Exact.selectors_are_loose. Qed.

Theorem no_regret_at_n n ℓ : (1 <= n)%nat -> bound n n ℓ (fun t _ => t = 0).
Proof. exact (Lift.all_labels n ℓ). Qed.

(** ** The multilabel paper: identities at one input *)

Theorem lemma_1 n k D f : precision n k D f = (∑ i < n, marginal D i * ⟦top n k f i⟧) / k.
Proof. apply Multilabel.lemma_1. Qed.

Theorem lemma_3 n k D f : recall n k D f = ∑ i < n, normalised n D i * ⟦top n k f i⟧.
Proof. apply Multilabel.lemma_3. Qed.

(* [given f] is the mean of f, given that label i is true. *)
Theorem equation_14 n D i : distribution (cases D) (chance D) -> (i < n)%nat ->
  let given f := expect D (fun y => ⟦y i⟧ * f y) / marginal D i in
  normalised n D i = marginal D i * given (fun y => 1 / (1 + sum_except n i (fun j => ⟦y j⟧))).
Proof. apply Proper.equation_14. Qed.

Theorem corollary_4 :
  (forall n k D f, (1 <= k <= n)%nat -> recall n k D f <= recall n k D (normalised n D)) /\
  exists D, never_empty 3 D /\ recall 3 1 D (marginal D) < recall 3 1 D (normalised 3 D).
Proof. exact (conj Multilabel.corollary_4 Multilabel.orders_differ). Qed.

Theorem proposition_5 n D b ℓ f : never_empty n D ->
  let binary (p : vector) := ∑ i < n, (p i * b true (f i) + (1 - p i) * b false (f i)) in
  expect D (ova n b f) = binary (marginal D) /\
  expect D (ova_n n b f) = binary (normalised n D) /\
  expect D (pal n ℓ f) = risk n (marginal D) ℓ f /\
  expect D (pal_n n ℓ f) = risk n (normalised n D) ℓ f.
Proof. apply Multilabel.proposition_5. Qed.

(* POL has the risk of PAL-N. It can order two labels the other way round from PAL. *)
Theorem remark_on_pol :
  (forall n D ℓ f, expect D (pol n ℓ f) = expect D (pal_n n ℓ f)) /\
  exists D f g, never_empty 3 D /\
    bayes D (pal 3 (loss 3 logistic)) f /\ f 2%nat < f 0%nat /\
    bayes D (pol 3 (loss 3 logistic)) g /\ g 0%nat < g 2%nat /\
    ~ bayes D (pol 3 (loss 3 logistic)) f.
Proof. exact (conj Proper.pol_risk Proper.pol_is_not_pal). Qed.

Theorem lemma_6 n D b f : distribution (cases D) (chance D) ->
  let ℓ (f : vector) i := b true (f i) + sum_except n i (fun j => b false (f j)) in
  expect D (pal n ℓ f) = expect D (ova n b f) + (expect D (size n) - 1) * (∑ j < n, b false (f j)).
Proof. apply Multilabel.lemma_6. Qed.

Theorem corollary_7_binary n D b link f : never_empty n D -> proper_binary b link ->
  let estimates (p : vector) := forall i, (i < n)%nat -> link (f i) = p i in
  (bayes D (ova n b) f <-> estimates (marginal D)) /\
  (bayes D (ova_n n b) f <-> estimates (normalised n D)).
Proof. apply Proper.corollary_7_binary. Qed.

Theorem corollary_7_multiclass n D ℓ link f : never_empty n D -> proper_multiclass n ℓ link ->
  let estimates (p : vector) := forall i, (i < n)%nat -> link f i = p i in
  (bayes D (pal n ℓ) f <-> estimates (fun i => marginal D i / expect D (size n))) /\
  (bayes D (pal_n n ℓ) f <-> estimates (normalised n D)) /\
  (bayes D (pol n ℓ) f <-> estimates (normalised n D)).
Proof. apply Proper.corollary_7_multiclass. Qed.

Theorem corollary_8 n k D f : (1 <= k)%nat -> never_empty n D ->
  k * precision n k D f = expect D (size n) - expect D (pal n (topk_loss n k) f) /\
  recall n k D f = 1 - expect D (pal_n n (topk_loss n k) f).
Proof. apply Multilabel.corollary_8. Qed.

Theorem lemma_11 n k D f : let z i := marginal D i / expect D (size n) in
  risk n z (topk_loss n k) f = ∑ i < n, ⟦negb (top n k f i)⟧ * z i.
Proof. apply Multilabel.lemma_11. Qed.

(** ** Its Proposition 9 *)

(* The sharper bound, and then the printed one. Label sets may be empty. *)
Theorem proposition_9_precision n k ℓ Ψ N q D f : (1 <= k <= n)%nat -> multiclass_bound n k ℓ Ψ ->
  distribution N q -> (forall x, (x < N)%nat -> distribution (cases (D x)) (chance (D x))) ->
  let C := ∑ x < N, q x * expect (D x) (size n) in
  let t := ∑ x < N, q x * precision_regret n k (D x) (f x) in
  let ε := ∑ x < N, q x * reduction_regret (pal n ℓ) (D x) (f x) in
  (0 < C -> t <= C / k * Ψ (ε / C)) /\
  (1 <= C -> (forall a b, 0 <= a <= b -> Ψ a <= Ψ b) -> t <= C / k * Ψ ε).
Proof. apply Transfer.proposition_9_precision. Qed.

Theorem proposition_9_recall n k ℓ Ψ : (1 <= k <= n)%nat -> multiclass_bound n k ℓ Ψ ->
  recall_bound n k (reduction_regret (pal_n n ℓ)) (fun t ε => t <= Ψ ε).
Proof. apply Transfer.proposition_9_recall. Qed.

(* The softmax loss meets the hypotheses, and its printed bound is loose if C > 1. *)
Theorem proposition_9_softmax n k : (1 <= k <= n)%nat -> let Ψ := inverse ψ_log in
  multiclass_bound n k (loss n logistic) Ψ /\ (forall a b, 0 <= a <= b -> Ψ a <= Ψ b) /\
  forall C t, 1 < C -> 0 < t < 1 -> Ψ (ψ_log t / C) < Ψ (ψ_log t).
Proof. exact (Transfer.proposition_9_softmax n k). Qed.

(* So C ≥ 1 if no label set is empty. *)
Theorem at_least_one_label n D : never_empty n D -> 1 <= expect D (size n).
Proof. apply Proper.at_least_one_label. Qed.

(** ** Its Proposition 10: the corrected bound, where the printed one holds, and where it fails *)

Theorem equation_15 n k : (1 <= k < n)%nat ->
  recall_bound n k (largest_error n) (fun t e => t <= 2 * κ n k * e) /\
  (κ n k = 1 -> recall_bound n k (largest_error n) (fun t e => t <= 2 * e)) /\
  (2 <= κ n k -> some_labels n k (largest_error n) (fun t e => t > 2 * e)).
Proof. exact (RecallFails.equation_15 n k). Qed.

Theorem proposition_10_square n k : (1 <= k < n)%nat -> let excess := ova_n_regret n square_loss in
  recall_bound n k excess (fun t ε => t <= 2 * sqrt (κ n k * ε / 2)) /\
  (κ n k <= 2 -> recall_bound n k excess (fun t ε => t <= sqrt (8 * ε / 2))) /\
  (3 <= κ n k -> some_labels n k excess (fun t ε => t > sqrt (8 * ε / 2))).
Proof. exact (RecallFails.proposition_10_square n k). Qed.

Theorem proposition_10_log n k : (1 <= k <= n)%nat -> let excess := ova_n_regret n log_loss in
  recall_bound n k excess (fun t ε => t <= inverse ψ_log ε) /\
  recall_bound n k excess (fun t ε => t <= sqrt (8 * ε / 4)).
Proof. exact (RecallFails.proposition_10_log n k). Qed.

(** ** The definitions mean what they should, and no statement is empty *)

Theorem top_has_k_labels n k h : (k <= n)%nat -> ∑ y < n, ⟦top n k h y⟧ = k.
Proof. apply TopK.top_size. Qed.

Theorem complete_is_regular n k ℓ : (1 <= n)%nat -> regular n k (complete n ℓ).
Proof. apply TopK.complete_regular. Qed.

Theorem inf_is_infimum A (set : A -> Prop) f :
  (exists a, set a) -> (exists low, forall a, set a -> low <= f a) ->
  forall low, low <= inf set f <-> forall a, set a -> low <= f a.
Proof. apply Sums.inf_is_infimum. Qed.

Theorem best_risk_exists n p ℓ : distribution n p -> one_of_eight ℓ ->
  forall low, low <= inf (complete n ℓ) (risk n p (loss n ℓ)) <->
              forall h, complete n ℓ h -> low <= risk n p (loss n ℓ) h.
Proof. apply Assembled.best_risk_exists. Qed.

Theorem inverses_are_inverses n α t : (1 <= n)%nat -> 0 < α < 1 -> 0 <= t <= 1 ->
  inverse ψ_log (ψ_log t) = t /\ inverse ψ_exp (ψ_exp t) = t /\
  inverse (ψ_gce α n) (ψ_gce α n t) = t.
Proof. exact (Assembled.inverses_are_inverses n α t). Qed.

(* A bound whose ψ lies above its tangents lifts from one input to finitely many. *)
Theorem one_input_suffices n k ℓ ψ : (1 <= k <= n)%nat ->
  (forall m, 0 < m < 1 -> exists slope, forall t, 0 <= t <= 1 -> ψ m + slope * (t - m) <= ψ t) ->
  (forall p h, distribution n p -> complete n ℓ h ->
     ψ (topk_regret n k ℓ p h) <= surrogate_regret n ℓ p h) ->
  bound n k ℓ (fun t ε => ψ t <= ε).
Proof. apply Assembled.one_input_suffices. Qed.

Theorem one_input_refutes n k ℓ (claim : R -> R -> Prop) :
  some_input n k ℓ (fun t ε => ~ claim t ε) -> ~ bound n k ℓ claim.
Proof. apply Failures.one_input_refutes. Qed.

Theorem proper_losses n :
  proper_binary square_loss (fun z => z) /\ proper_binary log_loss sigmoid /\
  proper_multiclass n (loss n logistic) (softmax n).
Proof. apply Proper.proper_losses. Qed.

(* The hypotheses of Theorem 12 can be met by a class in which some model is always wrong. *)
Theorem realizable_is_not_empty n : (2 <= n)%nat -> exists N q p H h,
  joint n N q p /\ closed_under_scaling H /\ realizable n N q p H /\
  H h /\ mean_risk n N q p (topk_loss n 1) h = 1.
Proof. apply Models.realizable_is_not_empty. Qed.

(* The hypotheses inside each kind of bound can be met, and even with t ≠ 0. *)
Theorem bounds_are_not_empty n k m ℓ error : (1 <= k < n)%nat -> (2 <= m)%nat ->
  ~ bound n k ℓ (fun t _ => t = 0) /\ ~ selector_bound n m ℓ (fun t _ => t = 0) /\
  ~ recall_bound n k error (fun t _ => t = 0).
Proof. apply Assembled.bounds_are_not_empty. Qed.
