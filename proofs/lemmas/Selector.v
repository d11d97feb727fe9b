(** * The selector: Lemma 20, and Theorems 15 and 16 *)

From Topk Require Export OneChoice.

Definition mean_cost n (p : vector) (c : nat -> vector) j := ∑ y < n, p y * c j y.

Lemma mean_of_sum n m p (c : nat -> vector) (f : vector) :
  ∑ y < n, p y * (∑ j < m, c j y * f j) = ∑ j < m, mean_cost n p c j * f j.
Proof.
  terms _ as (fun y => ∑ j < m, p y * c j y * f j).
  - rewrite sum_swap. apply sum_ext. intros. apply sum_scal_r.
  - intros. rewrite <- sum_scal. apply sum_ext. intros. lra.
Qed.

Lemma selector_risk n m p c r b : (b < m)%nat -> top m 1 r b = true ->
  risk n p (selector_loss m c) r = mean_cost n p c b.
Proof.
  intros Hb Top. apply sum_ext. intros y _. f_equal. apply (top_one m r b (fun j => c j y) Hb Top).
Qed.

Lemma lemma_20 n m ℓ p c r best chosen : (best < m)%nat -> (chosen < m)%nat ->
  (forall j, (j < m)%nat -> mean_cost n p c best <= mean_cost n p c j) -> top m 1 r chosen = true ->
  inf (complete m ℓ) (risk n p (selector_loss m c)) = mean_cost n p c best /\
  selector_regret n m ℓ p c r = mean_cost n p c chosen - mean_cost n p c best.
Proof.
  intros Ha Hb Least Top. assert (K : (0 < 1 <= m)%nat) by lia.
  (* Scoring each option by minus its mean cost is best. *)
  set (g := fun j => - mean_cost n p c j).
  destruct (complete_regular m 1 ℓ ltac:(lia) g) as (g' & In & Same).
  assert (Best : risk n p (selector_loss m c) g' = mean_cost n p c best).
  { destruct (top_inhabited m 1 g K) as (a & A & TopA).
    rewrite (selector_risk n m p c g' a) by (rewrite ?Same; auto).
    pose proof (proj2 (top_one m g a g A TopA) best Ha). specialize (Least a A). unfold g in *.
    lra. }
  unfold selector_regret, regret. rewrite (inf_attained _ _ g' In), Best.
  - now rewrite (selector_risk n m p c r chosen).
  - intros f _. destruct (top_inhabited m 1 f K) as (a & A & TopA).
    rewrite Best, (selector_risk n m p c f a); auto.
Qed.

Lemma cost_sensitive_weighted n m ℓ p c r : distribution n p ->
  risk n p (cost_sensitive_loss m ℓ c) r
    = weighted m ℓ (weights ℓ (fun j => 1 - mean_cost n p c j)) r.
Proof.
  intros [_ Total]. unfold risk. destruct ℓ as [Φ|Φ]; cbn [cost_sensitive_loss weights].
  - rewrite (mean_of_sum n m p (fun j y => 1 - c j y)). apply sum_ext. intros j _. f_equal.
    unfold mean_cost. rewrite <- Total at 1. rewrite <- sum_minus. apply sum_ext. intros. lra.
  - rewrite mean_of_sum. apply sum_ext. intros. simpl. lra.
Qed.

Lemma selector_at_one_input n m ℓ ψ p c r :
  (0 < m)%nat -> never_negative ℓ -> ψ 0 <= 0 -> one_choice m ℓ 2 ψ ->
  distribution n p -> complete m ℓ r ->
    (forall j y, (j < m)%nat -> (y < n)%nat -> 0 <= c j y <= 1) ->
  0 <= selector_regret n m ℓ p c r <= 1 /\
  ψ (selector_regret n m ℓ p c r) <= cost_sensitive_regret n m ℓ p c r.
Proof.
  intros M L Zero Choice P In Costs.
  destruct (least m (mean_cost n p c) M) as (a & Ha & Least).
  destruct (top_inhabited m 1 r ltac:(lia)) as (b & Hb & Top).
  rewrite (proj2 (lemma_20 n m ℓ p c r a b Ha Hb Least Top)).
  unfold cost_sensitive_regret.
  rewrite (regret_ext _ _ _ r (fun g => cost_sensitive_weighted n m ℓ p c g P)).
  set (merit := fun j => 1 - mean_cost n p c j).
  assert (Merit : forall j, (j < m)%nat -> 0 <= merit j <= 1).
  { intros j Hj. pose proof (mean_range n p (c j) P ltac:(auto)). unfold merit, mean_cost. lra. }
  assert (Better : merit b <= merit a) by (specialize (Least b Hb); unfold merit; lra).
  replace (_ - mean_cost n p c a) with (merit a - merit b) by (unfold merit; lra).
  pose proof (Merit a Ha). pose proof (Merit b Hb). split; [lra|]. destruct Better as [Better|Same].
  - apply Choice; auto; [intros ->; lra|lra|]. now apply (top_one m r b r).
  - rewrite Rminus_diag_eq by auto. apply (Rle_trans _ _ _ Zero).
    apply regret_nonneg; auto using merit_nonneg.
Qed.

Lemma selector_lift n m ℓ ψ : (0 < m)%nat -> never_negative ℓ -> convex ψ -> ψ 0 <= 0 ->
  one_choice m ℓ 2 ψ -> selector_bound n m ℓ (fun t ε => ψ t <= ε).
Proof.
  intros M L Convex Zero Choice N q p c r Q Each. apply jensen; auto.
  intros x (P & In & Costs)%Each. now apply selector_at_one_input.
Qed.

Lemma selector_square n m ℓ c : (0 < m)%nat -> never_negative ℓ -> 0 < c ->
  one_choice m ℓ 2 (fun t => t ^ 2 / c) -> selector_bound n m ℓ (fun t ε => t ^ 2 / c <= ε).
Proof.
  intros. apply (selector_lift n m ℓ (fun t => t ^ 2 / c)); auto; [|lra].
  apply (convex_div c (fun t => t ^ 2)); auto using convex_square.
Qed.

(** ** The library's bounds *)

Lemma selector_logistic n m : (1 <= m)%nat ->
  selector_bound n m logistic (fun t ε => t ^ 2 / 4 <= ε).
Proof. intros. apply selector_square; auto using logistic_one; lra. Qed.

Lemma selector_sum_exp n m : (1 <= m)%nat -> selector_bound n m sum_exp (fun t ε => t ^ 2 / 4 <= ε).
Proof. intros. apply selector_square; auto using sum_exp_one; lra. Qed.

Lemma selector_mae n m : (1 <= m)%nat -> selector_bound n m mae (fun t ε => t / m <= ε).
Proof.
  intros. apply (selector_lift n m mae (fun t => t / m)); auto using mae_one; [|lra].
  apply (convex_div m (fun t => t)); auto using convex_id, lt_0_INR.
Qed.

Lemma selector_gce n m α : (1 <= m)%nat -> 0 < α < 1 ->
  selector_bound n m (gce α) (fun t ε => t ^ 2 / (4 * m ** α / (1 + α)) <= ε).
Proof.
  intros M Alpha. destruct (psi_gce_scale α Alpha m M).
  apply selector_square; auto using gce_one_option; [apply gce_nonneg|apply Rdiv_lt_0_compat]; lra.
Qed.

Lemma selector_constrained_exp n m : (1 <= m)%nat ->
  selector_bound n m constrained_exp (fun t ε => t ^ 2 / 4 <= ε).
Proof. intros. apply selector_square; auto using constrained_exp_one; lra. Qed.

Lemma selector_squared_hinge n m : (1 <= m)%nat ->
  selector_bound n m squared_hinge (fun t ε => t ^ 2 / 2 <= ε).
Proof. intros. apply selector_square; auto using squared_hinge_one; lra. Qed.

Lemma selector_hinge n m : (1 <= m)%nat -> selector_bound n m hinge (fun t ε => t <= ε).
Proof.
  intros. apply (selector_lift n m _ (fun t => t)); auto using hinge_one, convex_id, Rle_refl.
Qed.

Lemma selector_rho_margin n m ρ : (1 <= m)%nat -> 0 < ρ ->
  selector_bound n m (rho_margin ρ) (fun t ε => t <= ε).
Proof.
  intros. apply (selector_lift n m _ (fun t => t)); auto using rho_margin_one, convex_id, Rle_refl.
Qed.

Lemma corrected_15 n m : (1 <= m)%nat ->
  selector_bound n m mae (fun t ε => t / m <= ε) /\
  forall α, 0 < α < 1 ->
  selector_bound n m (gce α) (fun t ε => t ^ 2 / (4 * m ** α / (1 + α)) <= ε).
Proof. auto using selector_mae, selector_gce. Qed.

(** ** The printed bounds follow *)

Lemma selector_weaken {n m ℓ} {A B : R -> R -> Prop} : selector_bound n m ℓ A ->
  (forall t ε, A t ε -> B t ε) -> selector_bound n m ℓ B.
Proof. intros Bound Implies N q p c r Q Each. now apply Implies, Bound. Qed.

Lemma le_twice_sqrt t ε : t ^ 2 / 4 <= ε -> t <= 2 * sqrt ε.
Proof. intros. pose proof (le_sqrt (t / 2) ε). lra. Qed.

Lemma theorem_15 n m : (1 <= m <= n)%nat ->
  selector_bound n m logistic (fun t ε => t <= 2 * sqrt ε) /\
  selector_bound n m sum_exp (fun t ε => t <= 2 * sqrt ε) /\
  selector_bound n m mae (fun t ε => t <= n * ε) /\
  forall α, 0 < α < 1 -> selector_bound n m (gce α) (fun t ε => t <= 2 * sqrt (n ** α * ε)).
Proof.
  intros [M Fewer%le_INR]. pose proof (at_least_1 m M). split; [|split; [|split]].
  - apply (selector_weaken (selector_logistic n m M)), le_twice_sqrt.
  - apply (selector_weaken (selector_sum_exp n m M)), le_twice_sqrt.
  - intros N q p c r Q Each. pose proof (selector_mae n m M N q p c r Q Each) as Linear.
    set (t := ∑ x < N, q x * selector_regret _ _ _ _ _ _) in *.
    assert (Pos : 0 <= t).
    { apply mean_nonneg; auto. intros x (P & In & Costs)%Each.
      apply (selector_at_one_input n m mae (fun t => t / m)); auto using mae_one. lra. }
    pose proof (div_nonneg t m Pos ltac:(lra)). replace t with (m * (t / m)) by (field; lra). nra.
  - intros α Alpha. apply (selector_weaken (selector_gce n m α M Alpha)).
    intros t ε Le. apply le_twice_sqrt.
    destruct (psi_gce_scale α Alpha m M). pose proof (power_le m n α ltac:(lra) Fewer).
    apply (Rmult_le_compat_l (m ** α)) in Le; [|lra].
    replace (m ** α * (_ / _)) with ((1 + α) * t ^ 2 / 4) in Le by (field; lra).
    pose proof (pow2_ge_0 t). assert (t ^ 2 / 4 <= m ** α * ε) by nra. assert (0 <= ε) by nra. nra.
Qed.

Lemma theorem_16 n m : (1 <= m)%nat ->
  selector_bound n m constrained_exp (fun t ε => t <= 2 * sqrt ε) /\
  selector_bound n m squared_hinge (fun t ε => t <= 2 * sqrt ε) /\
  selector_bound n m hinge (fun t ε => t <= ε) /\
  forall ρ, 0 < ρ -> selector_bound n m (rho_margin ρ) (fun t ε => t <= ε).
Proof.
  intros M. split; [|split; [|split]]; auto using selector_hinge, selector_rho_margin.
  - apply (selector_weaken (selector_constrained_exp n m M)), le_twice_sqrt.
  - apply (selector_weaken (selector_squared_hinge n m M)). intros. apply le_twice_sqrt. nra.
Qed.
