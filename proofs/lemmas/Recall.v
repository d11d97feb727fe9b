(** * The multilabel paper's Proposition 10: what is true *)

From Topk Require Export Multilabel.

Lemma recall_regret_lost n k D f : (0 < k <= n)%nat ->
  recall_regret n k D f = lost n k (normalised n D) f.
Proof.
  intros K. unfold recall_regret, regret. rewrite (inf_attained _ _ (normalised n D)); auto.
  - rewrite <- recall_gap. lra.
  - intros g _. now apply Ropp_le_contravar, corollary_4.
Qed.

Lemma recall_lift n k error ψ (claim : R -> R -> Prop) : (0 < k <= n)%nat -> convex ψ ->
  (forall D f, never_empty n D -> ψ (lost n k (normalised n D) f) <= error D f) ->
  (forall t ε, 0 <= t <= 1 -> ψ t <= ε -> claim t ε) -> recall_bound n k error claim.
Proof.
  intros K Convex Here Claim N q D f Q Each.
  assert (Facts : forall x, (x < N)%nat -> 0 <= recall_regret n k (D x) (f x) <= 1 /\
                    ψ (recall_regret n k (D x) (f x)) <= error (D x) (f x)).
  { intros x Valid%Each. rewrite recall_regret_lost by auto.
    auto using lost_range, normalised_distribution. }
  apply Claim; [apply mean_range; auto; apply Facts|now apply jensen].
Qed.

(** The regret is at most the sum of the errors on the swapped labels, which number up to 2 κ. *)
Lemma lost_le_errors n k p f c (rest : vector) : (0 < k <= n)%nat -> 0 <= c ->
  (forall i, (i < n)%nat -> (p i - f i) * swap n k p f i <= c * swap n k p f i ^ 2 + rest i) ->
  lost n k p f <= c * (2 * kappa n k) + (∑ i < n, rest i).
Proof.
  intros K C Each. pose proof (swap_against_scores n k p f (fun x => x) K ltac:(auto)).
  assert (Sum : lost n k p f <= ∑ i < n, (f i * swap n k p f i + c * swap n k p f i ^ 2 + rest i)).
  { apply sum_le. intros i Hi%Each. lra. }
  distribute Sum. pose proof (Rmult_le_compat_l _ _ _ C (swap_count n k p f (proj2 K))). lra.
Qed.

Lemma largest_error_is n D f : (0 < n)%nat -> exists a, (a < n)%nat /\
  largest_error n D f = Rabs (f a - normalised n D a) /\
  forall i, (i < n)%nat -> Rabs (f i - normalised n D i) <= largest_error n D f.
Proof.
  intros N. destruct (least n (fun i => - Rabs (f i - normalised n D i)) N) as (a & Ha & Least).
  exists a. unfold largest_error. rewrite (inf_attained _ _ a), Ropp_involutive by auto.
  repeat split; auto. intros i Hi%Least. lra.
Qed.

Lemma equation_15_corrected n k : (1 <= k < n)%nat ->
  recall_bound n k (largest_error n) (fun t e => t <= 2 * kappa n k * e).
Proof.
  intros K. pose proof (kappa_ge_1 n k K).
  apply (recall_lift n k _ (fun t => t / (2 * kappa n k))); [lia| | |].
  - apply (convex_div _ (fun t => t)); [lra|apply convex_id].
  - intros D f _. destruct (largest_error_is n D f ltac:(lia)) as (a & _ & Is & Largest).
    apply div_le_l; [lra|].
    eapply Rle_trans; [apply (lost_le_errors _ _ _ _ (largest_error n D f) (fun _ => 0))|].
    + lia.
    + rewrite Is. apply Rabs_pos.
    + intros i Hi%Largest. clear Is.
      swap_cases n k (normalised n D) f i; revert Hi; split_Rabs; lra.
    + rewrite sum_const. lra.
  - intros t e _ Le. replace t with (2 * kappa n k * (t / (2 * kappa n k))) by (field; lra). nra.
Qed.

Lemma ova_n_risk n D b f : never_empty n D -> expect D (ova_n n b f) =
  ∑ i < n, (normalised n D i * b true (f i) + (1 - normalised n D i) * b false (f i)).
Proof. intros Valid. apply (proposition_5 n D b (topk_loss n 1) f Valid). Qed.

Lemma square_regret n D f : never_empty n D ->
  ova_n_regret n square_loss D f = ∑ i < n, (f i - normalised n D i) ^ 2.
Proof.
  intros Valid. unfold ova_n_regret, reduction_regret, regret.
  rewrite (inf_attained _ _ (normalised n D)); auto.
  - rewrite !ova_n_risk, <- sum_minus by auto. apply sum_ext. intros. unfold square_loss. simpl.
    lra.
  - intros g _. rewrite !ova_n_risk by auto. apply sum_le. intros i _.
    pose proof (pow2_ge_0 (g i - normalised n D i)). unfold square_loss. simpl. lra.
Qed.

Lemma square_loss_corrected n k : (1 <= k < n)%nat ->
  recall_bound n k (ova_n_regret n square_loss) (fun t ε => t <= 2 * sqrt (kappa n k * ε / 2)).
Proof.
  intros K. pose proof (kappa_ge_1 n k K).
  apply (recall_lift n k _ (fun t => t ^ 2 / (2 * kappa n k))); [lia| | |].
  - apply (convex_div _ (fun t => t ^ 2)); [lra|apply convex_square].
  - intros D f Valid. rewrite square_regret by auto. set (p := normalised n D).
    destruct (lost_nonneg n k p f ltac:(lia)) as [Pos| <-].
    2: { apply Rle_trans with 0; [lra|]. apply sum_nonneg. intros. apply pow2_ge_0. }
    set (c := lost n k p f / (4 * kappa n k)). assert (C : 0 < c) by (apply Rdiv_lt_0_compat; lra).
    pose proof (lost_le_errors n k p f c (fun i => / (4 * c) * (f i - p i) ^ 2) ltac:(lia)
      ltac:(lra)) as Le.
    cbv beta in Le. rewrite sum_scal in Le. lapply Le.
    + intros Scaled%(Rmult_le_compat_l (4 * c)); [|lra].
      rewrite Rmult_plus_distr_l, <- (Rmult_assoc _ (/ _)), Rinv_r in Scaled by lra.
      replace (_ / _) with (4 * c * lost n k p f - 4 * c * (c * (2 * kappa n k)))
        by (unfold c; field; lra). lra.
    + intros i _. pose proof (square_tangent (/ (4 * c)) (swap n k p f i / 2) (p i - f i)
        ltac:(apply Rinv_0_lt_compat; lra)) as Tangent. rewrite Rinv_inv in Tangent. lra.
  - intros t ε _ Le. apply (Rmult_le_compat_l (kappa n k)) in Le; [|lra].
    replace (_ * (_ / _)) with (t ^ 2 / 2) in Le by (field; lra).
    pose proof (le_sqrt (t / 2) (kappa n k * ε / 2)). lra.
Qed.

(** ** The log loss needs no κ. The competitor adds [shift] to the logits. *)

Lemma sigmoid_rises x y : x <= y -> sigmoid x <= sigmoid y.
Proof. intros Le%exp_le. pose proof (exp_pos x). apply div_le; lra. Qed.

Lemma log_loss_nonneg y z : 0 <= log_loss y z.
Proof. apply ln_nonneg. pose proof (exp_pos (if y then - z else z)). lra. Qed.

Lemma log_loss_true z : log_loss true z = log_loss false z - z.
Proof.
  unfold log_loss. pose proof (exp_pos z). rewrite <- (ln_exp z) at 3.
  rewrite <- ln_div, exp_Ropp by lra.
  f_equal. field. lra.
Qed.

Lemma log_loss_shift z x : log_loss false (z + x) - log_loss false z <= sigmoid z * (exp x - 1).
Proof.
  unfold log_loss. pose proof (exp_pos z). pose proof (exp_pos (z + x)). rewrite <- ln_div by lra.
  eapply Rle_trans; [apply ln_upper, Rdiv_lt_0_compat; lra|].
  right. unfold sigmoid. rewrite exp_plus. field. lra.
Qed.

Lemma log_loss_gain n D f (shift : vector) : never_empty n D ->
  ∑ i < n, (normalised n D i * shift i - sigmoid (f i) * (exp (shift i) - 1))
    <= ova_n_regret n log_loss D f.
Proof.
  intros Valid. unfold ova_n_regret, reduction_regret, regret.
  destruct (inf_spec (fun _ => True) (fun f => expect D (ova_n n log_loss f))
    (fun i => f i + shift i) 0 I) as [_ Le].
  { intros g _. rewrite ova_n_risk by auto. apply sum_nonneg. intros i Hi.
    pose proof (distribution_range n _ i (normalised_distribution n D Valid) Hi).
    pose proof (log_loss_nonneg true (g i)). pose proof (log_loss_nonneg false (g i)). nra. }
  eapply Rle_trans; [|apply Rplus_le_compat_l, Ropp_le_contravar, Le].
  rewrite !ova_n_risk by auto. eapply Rle_trans; [|right; apply sum_minus].
  apply sum_le. intros i _. rewrite !log_loss_true. pose proof (log_loss_shift (f i) (shift i)).
  lra.
Qed.

Lemma log_loss_line n k D f l : (0 < k <= n)%nat -> never_empty n D -> 0 <= l ->
  line 1 l (lost n k (normalised n D) f) <= ova_n_regret n log_loss D f.
Proof.
  intros K Valid L. pose proof (normalised_distribution n D Valid) as P.
  set (p := normalised n D) in *.
  pose proof (cosh_ge_1 l) as Cosh. pose proof (ln_nonneg _ Cosh). set (c := ln (cosh l)) in *.
  set (tanh := sinh l / cosh l).
  assert (0 <= tanh) by (apply div_nonneg; [pose proof (exp_le (- l) l); unfold sinh|]; lra).
  eapply Rle_trans; [|apply
    (log_loss_gain n D f (fun i => l * swap n k p f i - c * swap n k p f i ^ 2) Valid)].
  apply Rle_trans with
    (∑ i < n, (l * (p i * swap n k p f i) - c * p i - tanh * (sigmoid (f i) * swap n k p f i))).
  - rewrite line_1, !sum_minus, !sum_scal, (proj2 P). fold c (lost n k p f).
    pose proof (swap_against_scores n k p f sigmoid K sigmoid_rises). nra.
  - apply sum_le. intros i Hi%(proj1 P). fold p. assert (0 <= c * p i) by nra.
    replace (exp _ - 1) with (tanh * swap n k p f i); [swap_cases n k p f i; lra|].
    swap_cases n k p f i.
    1, 4: replace (l * _ - _) with 0 by lra; rewrite exp_0; lra.
    1: replace (l * _ - _) with (l - c) by lra.
    2: replace (l * _ - _) with (- l - c) by lra.
    all: unfold c, tanh; rewrite exp_minus, exp_ln by lra; unfold sinh, cosh in *; field; lra.
Qed.

Lemma log_loss_bound n k (claim : R -> R -> Prop) : (1 <= k <= n)%nat ->
  (forall t ε, 0 <= t <= 1 -> psi_log t <= ε -> claim t ε) ->
  recall_bound n k (ova_n_regret n log_loss) claim.
Proof.
  intros K. apply recall_lift; auto using psi_log_convex. intros D f Valid.
  apply psi_log_of_lines; auto using lost_range, normalised_distribution, log_loss_line.
Qed.

Lemma log_loss_corrected n k : (1 <= k <= n)%nat ->
  recall_bound n k (ova_n_regret n log_loss) (fun t ε => t <= inverse psi_log ε).
Proof. intros. apply log_loss_bound; auto using le_inverse. Qed.

Lemma log_loss_printed n k : (1 <= k <= n)%nat ->
  recall_bound n k (ova_n_regret n log_loss) (fun t ε => t <= sqrt (8 * ε / 4)).
Proof.
  intros. apply log_loss_bound; auto. intros t ε T%pinsker Le. apply le_sqrt. lra.
Qed.

(** ** The printed bounds hold for small κ *)

Lemma equation_15_small n k : (1 <= k < n)%nat -> kappa n k = 1 ->
  recall_bound n k (largest_error n) (fun t e => t <= 2 * e).
Proof.
  intros K One N q D f Q Each. pose proof (equation_15_corrected n k K N q D f Q Each) as Le.
  rewrite One in Le. lra.
Qed.

Lemma square_loss_small n k : (1 <= k < n)%nat -> kappa n k <= 2 ->
  recall_bound n k (ova_n_regret n square_loss) (fun t ε => t <= sqrt (8 * ε / 2)).
Proof.
  intros K Two N q D f Q Each. eapply Rle_trans; [now apply (square_loss_corrected n k K)|].
  set (ε := ∑ x < N, _). pose proof (kappa_ge_1 n k K).
  assert (0 <= ε).
  { apply mean_nonneg; auto. intros x Valid%Each. rewrite square_regret by auto.
    apply sum_nonneg. intros. apply pow2_ge_0. }
  apply le_sqrt. pose proof (sqrt_sqrt (kappa n k * ε / 2) ltac:(nra)). nra.
Qed.
