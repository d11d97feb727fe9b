(** * Statements

    t is the target regret and ε the surrogate regret. "theorem_7" is the paper's statement, and
    "corrected_7" is what the library returns by default. The lines that begin with "Proof" need no
    reading. [%nat] marks a statement about whole numbers. *)

From Topk Require Assembled. (* Not imported: it cannot change what a name below means. *)
From Topk Require Import Definitions.

Definition κ n k : R := Nat.min k (n - k).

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

(** ** What is true instead, or as well *)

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

(* The printed Theorems 5, 6 and 8 ask less of ε than the corrected ones. *)
Theorem are_loose n k t : (2 <= k < n)%nat -> 0 < t <= 1 ->
  ψ_log (t / k) < ψ_log t /\ ψ_exp (t / k) < k * ψ_exp t /\
  forall α, 0 < α <= 1 / 2 -> let r := 1 / (1 - α) in
  ψ_gce α n (t / k) < r * 2 ** (- r) * κ n k ** (1 - r) * t ^ 2.
Proof. exact (Assembled.are_loose n k t). Qed.

Theorem no_regret_at_n n ℓ : (1 <= n)%nat -> bound n n ℓ (fun t _ => t = 0).
Proof. exact (Lift.all_labels n ℓ). Qed.

(** ** The multilabel paper: identities at one input *)

Theorem lemma_1 n k D f : precision n k D f = (∑ i < n, marginal D i * ⟦top n k f i⟧) / k.
Proof. apply Multilabel.lemma_1. Qed.

Theorem lemma_3 n k D f : recall n k D f = ∑ i < n, normalised n D i * ⟦top n k f i⟧.
Proof. apply Multilabel.lemma_3. Qed.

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

Theorem lemma_6 n D b f : distribution (cases D) (chance D) ->
  let ℓ (f : vector) i := b true (f i) + sum_except n i (fun j => b false (f j)) in
  expect D (pal n ℓ f) = expect D (ova n b f) + (expect D (size n) - 1) * (∑ j < n, b false (f j)).
Proof. apply Multilabel.lemma_6. Qed.

Theorem corollary_8 n k D f : (1 <= k)%nat -> never_empty n D ->
  k * precision n k D f = expect D (size n) - expect D (pal n (topk_loss n k) f) /\
  recall n k D f = 1 - expect D (pal_n n (topk_loss n k) f).
Proof. apply Multilabel.corollary_8. Qed.

Theorem lemma_11 n k D f : let z i := marginal D i / expect D (size n) in
  risk n z (topk_loss n k) f = ∑ i < n, ⟦negb (top n k f i)⟧ * z i.
Proof. apply Multilabel.lemma_11. Qed.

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

Theorem best_risk_exists n p α ρ ℓ : distribution n p -> 0 < α ->
  ℓ = logistic \/ ℓ = sum_exp \/ ℓ = mae \/ ℓ = gce α \/
  ℓ = constrained_exp \/ ℓ = squared_hinge \/ ℓ = hinge \/ ℓ = rho_margin ρ ->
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

(* The hypotheses inside each kind of bound can be met, and even with t ≠ 0. *)
Theorem bounds_are_not_empty n k m ℓ error : (1 <= k < n)%nat -> (2 <= m)%nat ->
  ~ bound n k ℓ (fun t _ => t = 0) /\ ~ selector_bound n m ℓ (fun t _ => t = 0) /\
  ~ recall_bound n k error (fun t _ => t = 0).
Proof. apply Assembled.bounds_are_not_empty. Qed.
