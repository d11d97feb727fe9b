(** * The corrected Theorems 13 and 14

    The risk of the scores is at least the best risk for the averaged weights w. A competitor that
    tilts the best scores for w, within each pair, does better than that under p. *)

From Topk Require Export Averaging OneChoice.

(** ** Three facts about single numbers *)

Lemma ln_weight x t : 0 <= x -> 0 < t <= 1 -> x <= 1 / 2 \/ x <= 1 - t ->
  (ln t - 2 * ln 2) * x <= ln (1 - x).
Proof.
  intros X T Small. pose proof (gibbs (1 - x) 1 ltac:(lra) ltac:(lra)) as AtOne.
  rewrite ln_1 in AtOne.
  pose proof ln_lt_2. pose proof (ln_upper t (proj1 T)). destruct Small.
  - pose proof (gibbs (1 - x) (/ 2) ltac:(lra) ltac:(lra)) as AtHalf.
    rewrite ln_Rinv in AtHalf by lra.
    apply (Rmult_le_compat_l (1 - 2 * x)) in AtOne; [|lra].
    apply (Rmult_le_compat_l (2 * x)) in AtHalf; [|lra].
    assert (- 2 * ln 2 * x <= ln (1 - x)) by (apply (Rmult_le_reg_l (1 - x)); lra). nra.
  - pose proof (ln_le t (1 - x) ltac:(lra) ltac:(lra)). nra.
Qed.

Lemma inverse_weight x t : 0 <= x -> 0 < t <= 1 -> x <= 1 / 2 \/ x <= 1 - t ->
  / (1 - x) <= 1 + (1 + / t) * x.
Proof.
  intros X T Small. assert (t * / t = 1) by (field; lra). assert (1 <= / t) by nra.
  assert (1 <= (1 - x) * (1 + / t)) by (destruct Small; nra).
  replace (/ (1 - x)) with (1 / (1 - x)) by lra. apply div_le_l; [lra|nra].
Qed.

Definition artanh d := (ln (1 + d) - ln (1 - d)) / 2.

Lemma artanh_opp d : artanh (- d) = - artanh d.
Proof. unfold artanh, Rminus. rewrite Ropp_involutive. lra. Qed.

Lemma pair_gain w d : 0 < w <= 1 -> -1 < d < 1 ->
  (w - d) / w * exp (artanh d) + (w + d) / w / exp (artanh d) <= 2 - d ^ 2.
Proof.
  intros W D. pose proof (exp_pos (artanh d)).
  assert (Square : exp (artanh d) * exp (artanh d) * (1 - d) = 1 + d).
  { rewrite <- (exp_ln (1 - d)), <- (exp_ln (1 + d)), <- !exp_plus by lra. f_equal. unfold artanh.
    lra. }
  set (E := exp _) in *. set (root := E * (1 - d)). assert (0 < root) by (unfold root; nra).
  assert (Root : root * root = 1 - d * d) by (unfold root; nra).
  replace (_ + _) with (((w - d) * (E * E * (1 - d)) + (w + d) * (1 - d)) / (w * root))
    by (unfold root; field; lra).
  apply Rle_trans with (2 * root); [apply div_le_l; [nra|]|pose proof (pow2_ge_0 (root - 1)); lra].
  replace (2 * root * (w * root)) with (2 * w * (root * root)) by ring.
  rewrite Square, Root. assert (0 <= d * d) by nra. nra.
Qed.

Section OneInput.
Context {n k : nat} {p h : vector} {σ : nat -> nat}.
Hypotheses (K : (0 < k < n)%nat) (P : distribution n p) (Pairs : pairs n (top n k h) (top n k p) σ).
Hypotheses (Centred : ∑ i < n, h i = 0) (T : 0 < lost n k p h <= 1).
Let t := lost n k p h.
Let w i := 1 - mid p σ i.
Let d := dev p σ.

Lemma weight_range i : (i < n)%nat -> 0 < w i <= 1 /\ - w i <= d i <= w i /\ -1 < d i < 1.
Proof.
  intros Hi. pose proof (mid_small K P Pairs i Hi). pose proof (dev_range K P Pairs i Hi).
  unfold w, d. lra.
Qed.

Lemma at_partner i : w (σ i) = w i /\ d (σ i) = - d i /\ 1 - p i = w i - d i /\
  1 - p (σ i) = w i + d i.
Proof.
  unfold w, d. rewrite (mid_partner K P Pairs), (dev_partner K P Pairs). unfold mid, dev. lra.
Qed.

(** ** The constrained exponential loss *)

Lemma geometric_mean_large : (t / 4) ** (1 / n) <= exp (mean_log n w).
Proof.
  fold t in T. pose proof (at_least_1 n ltac:(lia)). rewrite power_exp by lra. apply exp_le.
  assert (Sum : ∑ i < n, (ln t - 2 * ln 2) * mid p σ i <= ∑ i < n, ln (w i)).
  { apply sum_le. intros i Hi. apply ln_weight; auto; [now apply (mid_distribution K P Pairs)|].
    now apply (mid_small K P Pairs). }
  rewrite sum_scal, (proj2 (mid_distribution K P Pairs)) in Sum.
  replace 4 with (2 * 2) by lra. rewrite ln_div, ln_mult by lra.
  apply div_le_r; [lra|]. eapply Rle_trans; [right|exact Sum]. field. lra.
Qed.

Lemma constrained_exp_gain :
  exp (mean_log n w) / 2 * (∑ i < n, d i ^ 2)
    <= weighted_regret n constrained_exp (fun i => 1 - p i) h.
Proof.
  assert (N : (0 < n)%nat) by lia. set (m := mean_log n w). pose proof (exp_pos m).
  set (g := fun i => m - ln (w i) + artanh (d i)).
  eapply Rle_trans; [|apply (gain_le_regret _ _ _ h g); [auto|apply (weights_nonneg n hinge p P)|]].
  - assert (n * exp m <= weighted n constrained_exp (fun i => 1 - p i) h).
    { eapply Rle_trans; [apply (constrained_exp_least n w h N); auto; intros i;
        apply weight_range|].
      apply (averaging_helps K P Pairs). intros. apply exp_le. lra. }
    assert (Sum : weighted n constrained_exp (fun i => 1 - p i) g <= ∑ i < n,
      (exp m - exp m / 2 * d i ^ 2)).
    { apply (sum_le_pairs K P Pairs). intros i (W & _ & D)%weight_range.
      unfold g. cbn [term constrained_exp]. destruct (at_partner i) as (-> & -> & -> & ->).
      rewrite !Ropp_involutive, artanh_opp, !exp_plus, exp_minus, exp_Ropp, exp_ln by lra.
      pose proof (Rmult_le_compat_l (exp m) _ _ ltac:(lra) (pair_gain _ _ W D)). lra. }
    distribute Sum. lra.
  - simpl. rewrite (sum_eq_pairs K P Pairs _ (fun i => m - ln (w i))).
    + rewrite sum_minus, sum_const, mean_log_sum by auto. fold m. lra.
    + intros i _. unfold g. destruct (at_partner i) as (_ & -> & _). rewrite artanh_opp. lra.
Qed.

Lemma constrained_exp_here :
  t ^ 2 * (t / 4) ** (1 / n) / (4 * kappa n k)
    <= weighted_regret n constrained_exp (fun i => 1 - p i) h.
Proof.
  pose proof (kappa_ge_1 n k K). eapply Rle_trans; [|apply constrained_exp_gain].
  replace (_ / (4 * _)) with ((t / 4) ** (1 / n) / 2 * (t ^ 2 / (2 * kappa n k))) by (field; lra).
  pose proof geometric_mean_large. pose proof (power_nonneg (t / 4) (1 / n)).
  apply Rmult_le_compat; [lra|apply div_nonneg; nra|lra|apply (dev_squares K P Pairs)].
Qed.

(** ** The squared hinge loss *)

Lemma inverses_small : ∑ i < n, / w i <= n + 1 + / t.
Proof.
  assert (Sum : ∑ i < n, / w i <= ∑ i < n, (1 + (1 + / t) * mid p σ i)).
  { apply sum_le. intros i Hi.
    apply inverse_weight; auto; [now apply (mid_distribution K P Pairs)|].
    now apply (mid_small K P Pairs). }
  distribute Sum. rewrite (proj2 (mid_distribution K P Pairs)) in Sum. lra.
Qed.

Lemma squared_hinge_gain : (n / (∑ i < n, / w i)) ^ 2 * (∑ i < n, d i ^ 2)
  <= weighted_regret n squared_hinge (fun i => 1 - p i) h.
Proof.
  assert (N : (0 < n)%nat) by lia. assert (W : all_positive n w) by (intros i; apply weight_range).
  pose proof (inverses_pos n w N W) as Pos. set (u := fun i => (w i + d i) / w i ^ 2).
  assert (Total : ∑ i < n, u i = ∑ i < n, / w i).
  { apply (sum_eq_pairs K P Pairs). intros i Hi%W. unfold u.
    destruct (at_partner i) as (-> & -> & _). field. lra. }
  destruct (squared_hinge_competitor n (fun i => 1 - p i) u) as (g & In & Risk); [|lra|].
  { intros i Hi%weight_range. apply div_nonneg; nra. }
  eapply Rle_trans; [|apply (gain_le_regret _ _ _ h g); auto; apply (weights_nonneg n hinge p P)].
  assert (Least : n ^ 2 / (∑ i < n, / w i) <= weighted n squared_hinge (fun i => 1 - p i) h).
  { eapply Rle_trans; [apply (squared_hinge_least n w h); auto|].
    apply (averaging_helps K P Pairs). intros. unfold Rmax. repeat destruct (Rle_dec _ _); nra. }
  assert (Sum : ∑ i < n, (1 - p i) * u i ^ 2 <= ∑ i < n, (/ w i - d i ^ 2)).
  { apply (sum_le_pairs K P Pairs). intros i (Wi & _)%weight_range. unfold u.
    destruct (at_partner i) as (-> & -> & -> & ->).
    apply Rle_trans with (2 * (/ w i - d i ^ 2 / w i ^ 3)); [right; field; lra|].
    enough (d i ^ 2 <= d i ^ 2 / w i ^ 3) by lra.
    pose proof (pow_incr (w i) 1 3 ltac:(lra)). apply div_le_r; [now apply pow_lt|].
    rewrite <- Rmult_1_r. apply Rmult_le_compat_l; [apply pow2_ge_0|lra]. }
  rewrite Risk, Total. distribute Sum. set (H := ∑ i < n, / w i) in *.
  apply (Rmult_le_compat_l _ _ _ (pow2_ge_0 (n / H))) in Sum.
  replace (n ^ 2 / H) with ((n / H) ^ 2 * H) in Least by (field; lra). lra.
Qed.

Lemma squared_hinge_here : n ^ 2 * t ^ 4 / (2 * kappa n k * (1 + (n + 2) * t) ^ 2)
  <= weighted_regret n squared_hinge (fun i => 1 - p i) h.
Proof.
  fold t in T. pose proof (kappa_ge_1 n k K). pose proof (pos_INR n). pose proof inverses_small.
  pose proof (inverses_pos n w ltac:(lia) ltac:(intros i; apply weight_range)).
  eapply Rle_trans; [|apply squared_hinge_gain].
  replace (_ / (2 * _ * _)) with ((n / (n + 2 + / t)) ^ 2 * (t ^ 2 / (2 * kappa n k)))
    by (field; repeat split; nra).
  apply Rmult_le_compat; [apply pow2_ge_0|apply div_nonneg; nra| |apply (dev_squares K P Pairs)].
  apply pow_incr. split; [apply div_nonneg; lra|apply div_le; nra].
Qed.

End OneInput.

(** ** The bounds *)

Lemma lift_paired n k ℓ ψ : (0 < k < n)%nat -> never_negative ℓ -> convex ψ -> ψ 0 = 0 ->
  (forall p h σ, distribution n p -> pairs n (top n k h) (top n k p) σ -> complete n ℓ h ->
     0 < lost n k p h <= 1 -> ψ (lost n k p h) <= weighted_regret n ℓ (weights ℓ p) h) ->
  bound n k ℓ (fun t ε => ψ t <= ε).
Proof.
  intros K L Convex Zero Here. apply lift; auto; [lia|]. intros p h P In.
  destruct (partner_exists n k p h ltac:(lia)) as [σ Pairs].
  destruct (lost_range n k p h ltac:(lia) P) as [[Pos| <-] ?]; [eauto|].
  rewrite Zero. auto using regret_nonneg.
Qed.

Lemma constrained_exp_any_k n k : (1 <= k < n)%nat ->
  bound n k constrained_exp (fun t ε => t ^ 2 * (t / 4) ** (1 / n) / (4 * kappa n k) <= ε).
Proof.
  intros K. pose proof (kappa_ge_1 n k K). pose proof (at_least_1 n ltac:(lia)).
  apply (lift_paired n k _ (fun t => t ^ 2 * (t / 4) ** (1 / n) / (4 * kappa n k))); auto; [|lra|].
  - pose proof (power_pos 4 (1 / n) ltac:(lra)). pose proof (div_nonneg 1 n).
    apply (convex_ext (fun t => t ** (2 + 1 / n) / (4 ** (1 / n) * (4 * kappa n k)))).
    + apply (convex_div _ (fun t => t ** _)); [nra|apply convex_power; lra].
    + intros t T. rewrite power_div, (power_plus t 1 (1 + 1 / n) (2 + _)),
        (power_plus t 1 (1 / n) (1 + _)), (power_1 t 1) by lra. field. lra.
  - intros p h σ P Pairs. apply (constrained_exp_here K P Pairs).
Qed.

(** The square of the convex, non-negative function t² / (1 + c t). *)
Lemma convex_quartic c : 0 <= c -> convex (fun t => (t ^ 2 / (1 + c * t)) ^ 2).
Proof.
  intros C m M. set (f := fun t => t ^ 2 / (1 + c * t)). set (y := m / (1 + c * m)).
  exists (2 * f m * (2 * y - c * y ^ 2)). intros t T. fold (f m) (f t).
  assert (0 < 1 + c * m /\ 0 < 1 + c * t) as [? ?] by (split; nra).
  assert (Tangent : (2 * y - c * y ^ 2) * (t - m) <= f t - f m).
  { pose proof (square_tangent (/ (1 + c * t)) y t ltac:(now apply Rinv_0_lt_compat)) as Le.
    rewrite Rinv_inv in Le.
    replace (f m) with (2 * y * m - y ^ 2 * (1 + c * m)) by (unfold f, y; field; lra).
    unfold f. lra. }
  apply (Rmult_le_compat_l (f m)) in Tangent; [|apply div_nonneg; nra].
  pose proof (pow2_ge_0 (f t - f m)). lra.
Qed.

Lemma squared_hinge_any_k n k : (1 <= k < n)%nat ->
  bound n k squared_hinge (fun t ε => n ^ 2 * t ^ 4 / (2 * kappa n k * (1 + (n + 2) * t) ^ 2) <= ε).
Proof.
  intros K. pose proof (kappa_ge_1 n k K). pose proof (pos_INR n).
  apply (lift_paired n k _ (fun t => n ^ 2 * t ^ 4 / (2 * kappa n k * (1 + (n + 2) * t) ^ 2)));
    auto; [|lra|].
  - eapply convex_ext; [apply (convex_scale (n ^ 2 / (2 * kappa n k))), (convex_quartic (n + 2))|].
    + apply div_nonneg; nra.
    + lra.
    + intros t T. cbv beta. field. split; nra.
  - intros p h σ P Pairs. apply (squared_hinge_here K P Pairs).
Qed.
