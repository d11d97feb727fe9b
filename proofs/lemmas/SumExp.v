(** * The sum-exponential loss: Theorem 6, and its sharper form

    k φ(t) is the upper envelope of the lines l t - μ, where l² = μ² + 2 k μ. For each line, the
    competitor's softmax is proportional to s / (1 + z s), with z = μ - l * swap. *)

From Topk Require Export Logistic.

Definition psi_exp t := 1 - sqrt (1 - t ^ 2).

Lemma psi_exp_convex : convex psi_exp.
Proof.
  intros m M. unfold psi_exp.
  pose proof (sqrt_sqrt (1 - m ^ 2) ltac:(nra)). pose proof (sqrt_lt_R0 (1 - m ^ 2) ltac:(nra)).
  set (y := sqrt (1 - m ^ 2)) in *. exists (m / y). intros t T.
  pose proof (sqrt_sqrt (1 - t ^ 2) ltac:(nra)). set (x := sqrt (1 - t ^ 2)) in *.
  enough (m * (t - m) / y <= y - x) by lra. apply div_le_l; auto.
  pose proof (pow2_ge_0 (x - y)). pose proof (pow2_ge_0 (t - m)). lra.
Qed.

Lemma psi_exp_increasing : increasing psi_exp.
Proof. intros s t S T. apply Rplus_lt_compat_l, Ropp_lt_contravar, sqrt_lt_1_alt. nra. Qed.

(** ** The competitor's softmax adds up to at most 1 *)

Definition shrink z s := z * s / (1 + z * s).

Lemma shrink_le z x y : 0 <= z * (y - x) -> 0 < 1 + z * x -> 0 < 1 + z * y ->
  shrink z x <= shrink z y.
Proof. intros. apply div_le; lra. Qed.

Lemma shrink_predicted z θ s : 0 <= z -> 0 < θ <= s -> θ * shrink z θ <= s * shrink z s.
Proof. intros. apply Rmult_le_compat; [lra|apply div_nonneg|lra|apply shrink_le]; nra. Qed.

(** The balance of J missed labels against k predicted ones, all with the softmax 1 / D. *)
Lemma balance k J D l μ : 0 <= J <= k -> 0 < k -> k + J <= D -> 0 <= μ -> 0 <= l < μ + k ->
  l * l = μ * μ + 2 * k * μ ->
  J * ((l - μ) / (D - (l - μ))) - J * ((l + μ) / (D + (l + μ))) - (k - J) * (μ / (D + μ)) <= 0.
Proof.
  intros Few K Room Mu L Curve. set (E := D + μ). assert (k + J + μ <= E) by (unfold E; lra).
  replace (_ - _ - _) with (- ((k - J) * μ * (E * E - l * l) - 2 * J * (l * l - μ * E) * E)
    / (E * (E - l) * (E + l))) by (unfold E; field; lra).
  clearbody E. apply div_le_l; [repeat apply Rmult_lt_0_compat; lra|]. rewrite Curve.
  set (slack := (E - J) * (E - J) - (k + μ) * (k + μ) + (k * k - J * J)).
  assert (0 <= slack) by (unfold slack; nra).
  enough (0 <= μ * ((k - J) * slack + 2 * J * E * (E - (k + J + μ)))) by (unfold slack in *; lra).
  apply Rmult_le_pos, Rplus_le_le_0_compat; auto; repeat apply Rmult_le_pos; lra.
Qed.

Section Line.
Variables (n k : nat) (p h : vector) (l μ : R).
Hypotheses (K : (0 < k <= n)%nat) (Mu : 0 <= μ) (L : 0 <= l) (Curve : l * l = μ * μ + 2 * k * μ).
Let s := softmax n h.
Let z i := μ - l * swap n k p h i.
Let q i := s i / (1 + z i * s i).

Lemma slope_range : 1 <= k /\ μ <= l < μ + k.
Proof. pose proof (at_least_1 k (proj1 K)). split; [|split]; nra. Qed.

Lemma denominator_pos i : (i < n)%nat -> 0 < s i /\ 0 < 1 + z i * s i.
Proof.
  intros Hi. destruct (softmax_threshold n k p h K) as (θ & Pos & Sides & [Mass _] & Room).
  pose proof slope_range. assert (0 < s i) by (apply softmax_pos; lia). split; auto.
  assert (0 < 1 - (l - μ) * θ) by nra. specialize (Sides i Hi). fold s in Sides.
  clear Mass Room Curve. unfold z. swap_cases n k p h i; nra.
Qed.

Lemma competitor_at θ i : (i < n)%nat -> 0 < θ -> 0 < 1 - (l - μ) * θ ->
  (if top n k h i then θ <= s i else s i <= θ) ->
  q i <= s i - shrink (μ - l) θ * (s i * missed n k p h i) - θ * shrink μ θ * ⟦top n k h i⟧
         - θ * (shrink (l + μ) θ - shrink μ θ) * (missed n k p h i - swap n k p h i).
Proof.
  intros Hi Pos Small Side. destruct (denominator_pos i Hi) as [Soft Den]. pose proof slope_range.
  replace (q i) with (s i - s i * shrink (z i) (s i)) by (unfold q, shrink; field; lra).
  clear Curve. revert Den. unfold z, missed. swap_cases n k p h i.
  - replace (μ - l * _) with μ by lra. pose proof (shrink_predicted μ θ (s i)). lra.
  - replace (μ - l * _) with (μ - l) by lra. intros Den.
    pose proof (shrink_le (μ - l) θ (s i) ltac:(nra) ltac:(lra) Den). nra.
  - replace (μ - l * _) with (l + μ) by lra. pose proof (shrink_predicted (l + μ) θ (s i)). lra.
  - replace (μ - l * _) with μ by lra. intros Den.
    assert (0 <= shrink μ (s i)) by (apply div_nonneg; nra). nra.
Qed.

Lemma competitor_total : ∑ i < n, q i <= 1.
Proof.
  destruct (softmax_threshold n k p h K) as (θ & Pos & Sides & Few & Room). fold s in Few, Room.
  pose proof slope_range. assert (Small : 0 < 1 - (l - μ) * θ) by nra.
  eapply Rle_trans; [apply sum_le; intros i Hi;
    apply (competitor_at θ i Hi Pos Small (Sides i Hi))|].
  rewrite !sum_minus, !sum_scal, sum_minus, swap_balanced, top_size by lia.
  replace (∑ i < n, s i) with 1 by (symmetry; apply softmax_sum; lia).
  pose proof (missed_count n k p h (proj2 K)). pose proof (kappa_range n k).
  set (mass := ∑ i < n, s i * _) in *. set (j := ∑ i < n, missed n k p h i) in *.
  assert (Order : 0 <= shrink (l + μ) θ - shrink μ θ)
    by (enough (shrink μ θ <= shrink (l + μ) θ) by lra; apply div_le; nra).
  pose proof (Rmult_le_compat_l _ _ _ Order (proj2 Few)).
  enough (- shrink (μ - l) θ * mass - θ * shrink μ θ * k - (shrink (l + μ) θ - shrink μ θ) * mass
    <= 0)
    by lra.
  assert (0 <= mass / θ <= k) as Count by (split; [apply div_nonneg|apply div_le_l]; nra).
  assert (k + mass / θ <= 1 / θ) as Fits by (apply div_le_r; [|field_simplify]; lra).
  pose proof (balance k _ _ l μ Count ltac:(lra) Fits Mu ltac:(lra) Curve) as Balance.
  apply (Rmult_le_compat_l θ) in Balance; [|lra]. rewrite Rmult_0_r in Balance.
  eapply Rle_trans; [right|exact Balance]. unfold shrink.
  assert (0 <= μ * θ /\ 0 <= l * θ) by (split; apply Rmult_le_pos; lra). field. lra.
Qed.

Lemma sum_exp_line : distribution n p -> l * lost n k p h - μ <= weighted_regret n sum_exp p h.
Proof.
  intros P. pose proof competitor_total as Total.
  assert (Pos : forall i, (i < n)%nat -> 0 < q i)
    by (intros i []%denominator_pos; now apply Rdiv_lt_0_compat).
  assert (0 < ∑ i < n, q i) by (apply sum_pos; auto; lia). set (Q := ∑ i < n, q i) in *.
  eapply Rle_trans; [|apply
    (softmax_competitor sum_exp_softmax n p h (fun i => q i / Q) (proj1 P))].
  - rewrite <- (mean_const n p μ P) at 1. unfold lost. rewrite <- sum_scal, <- sum_minus.
    apply sum_le. intros i Hi. destruct (denominator_pos i Hi). specialize (Pos i Hi). fold s.
    assert (Le : / (q i / Q) <= / s i + z i).
    { replace (/ s i + z i) with (1 / q i) by (unfold q; field; lra).
      rewrite Rinv_div. apply div_le; auto. apply Rmult_le_compat_r; lra. }
    apply (Rmult_le_compat_l _ _ _ (proj1 P i Hi)) in Le. unfold z in Le. lra.
  - intros. apply Rdiv_lt_0_compat; auto.
  - unfold Rdiv. rewrite sum_scal_r. fold Q. field. lra.
Qed.

End Line.

Lemma psi_exp_of_lines k t ε : 0 < k -> 0 <= t <= 1 ->
  (forall l μ, 0 <= μ -> 0 <= l -> l * l = μ * μ + 2 * k * μ -> l * t - μ <= ε) ->
    k * psi_exp t <= ε.
Proof.
  intros K [T [Less| ->]] Lines; unfold psi_exp.
  - pose proof (sqrt_sqrt (1 - t ^ 2) ltac:(nra)) as Square.
    pose proof (sqrt_lt_R0 (1 - t ^ 2) ltac:(nra)). set (y := sqrt _) in *.
    assert (exists u, u * y = k) as [u <-] by (exists (k / y); field; lra).
    assert (0 < u) by nra. assert (y <= 1) by nra.
    apply Rle_trans with (u * t * t - (u - u * y)); [nra|apply Lines; nra].
  - replace (1 - 1 ^ 2) with 0 by ring. rewrite sqrt_0. apply le_of_fractions. intros c C.
    set (μ := c * c * k / (2 * (1 - c))). assert (0 <= μ) by (apply div_nonneg; nra).
    specialize (Lines (μ + c * k) μ ltac:(lra) ltac:(nra) ltac:(unfold μ; field; lra)). lra.
Qed.

(** ** The bounds *)

Lemma sum_exp_bound n k : (1 <= k <= n)%nat -> bound n k sum_exp (fun t ε => k * psi_exp t <= ε).
Proof.
  intros K. apply (lift n k sum_exp (fun t => k * psi_exp t) K).
  - apply convex_scale; auto using pos_INR, psi_exp_convex.
  - intros p h P _. apply psi_exp_of_lines; [apply lt_0_INR; lia|now apply lost_range|].
    intros. now apply sum_exp_line.
Qed.

Lemma theorem_6 n k : (1 <= k <= n)%nat ->
  bound n k sum_exp (fun t ε => t <= k * inverse psi_exp ε).
Proof.
  intros K. eapply weaken; [lia|auto|now apply sum_exp_bound|]. cbv beta. intros t ε T E Le.
  pose proof (at_least_1 k (proj1 K)). pose proof (le_inverse psi_exp t ε T ltac:(nra)). nra.
Qed.
