(** * The logistic loss: Theorem 5, and its sharper form *)

From Topk Require Export Entropy.

(** ** The softmax of the swapped labels, which Theorem 6 needs too *)

Definition missed n k p h i := ⟦top n k p i⟧ * (1 - ⟦top n k h i⟧).

Lemma missed_count n k p h : (k <= n)%nat -> ∑ i < n, missed n k p h i <= kappa n k.
Proof.
  intros K. pose proof (swap_count n k p h K).
  terms _ as (fun i => / 2 * (swap n k p h i ^ 2 + swap n k p h i)).
  - rewrite sum_scal, sum_plus, swap_balanced by auto. lra.
  - intros. unfold missed. swap_cases n k p h i; lra.
Qed.

(** The k predicted labels have a softmax of at least θ, and the missed ones of at most θ. *)
Lemma softmax_threshold n k p h : (0 < k <= n)%nat ->
  let s := softmax n h in let mass := ∑ i < n, s i * missed n k p h i in
  exists θ, 0 < θ /\ (forall i, (i < n)%nat -> if top n k h i then θ <= s i else s i <= θ) /\
    0 <= mass <= θ * (∑ i < n, missed n k p h i) /\ θ * k + mass <= 1.
Proof.
  intros K s mass. assert (N : (0 < n)%nat) by lia. destruct (threshold n k h K) as [level Split].
  set (θ := exp level / (∑ j < n, exp (h j))). exists θ.
  assert (Pos : forall i, 0 < s i) by (intros; now apply softmax_pos).
  assert (Sides : forall i, (i < n)%nat -> if top n k h i then θ <= s i else s i <= θ).
  { intros i Hi%Split. destruct (top n k h i); now apply softmax_rises. }
  repeat split; auto; unfold mass, missed.
  - apply Rdiv_lt_0_compat; auto using exp_pos, exp_sum_pos.
  - apply sum_nonneg. intros i _. specialize (Pos i). swap_cases n k p h i; lra.
  - rewrite <- sum_scal. apply sum_le. intros i Hi%Sides. swap_cases n k p h i; lra.
  - rewrite <- (top_size n k h), <- sum_scal, <- sum_plus by lia.
    eapply Rle_trans; [|right; apply (softmax_sum n h N)].
    apply sum_le. intros i Hi%Sides. specialize (Pos i). fold s. swap_cases n k p h i; lra.
Qed.

(** ** The competitor h + l * swap *)

Lemma logistic_tilt n p h (x : vector) : distribution n p ->
  (∑ i < n, p i * x i) - ln (∑ i < n, softmax n h i * exp (x i)) <= weighted_regret n logistic p h.
Proof.
  intros P. pose proof (distribution_size _ _ P) as N.
  set (Z := ∑ i < n, softmax n h i * exp (x i)).
  assert (Pos : forall i, 0 < softmax n h i * exp (x i))
    by (intros; apply Rmult_lt_0_compat; auto using softmax_pos, exp_pos).
  assert (0 < Z) by (apply sum_pos; auto).
  eapply Rle_trans;
    [|apply (softmax_competitor logistic_softmax n p h (fun i => softmax n h i * exp (x i) / Z))].
  - rewrite <- (mean_const n p (ln Z) P) at 1. rewrite <- sum_minus. apply sum_le. intros i _.
    rewrite ln_div, ln_mult, ln_exp by auto using softmax_pos, exp_pos. lra.
  - exact (proj1 P).
  - intros. now apply Rdiv_lt_0_compat.
  - unfold Rdiv. rewrite sum_scal_r. fold Z. field. lra.
Qed.

Definition beta n k := 2 * kappa n k / (k + kappa n k).

Lemma beta_range n k : (0 < k)%nat -> 0 <= beta n k <= 1.
Proof.
  intros K%at_least_1. pose proof (kappa_range n k). split; [apply div_nonneg|apply div_le_l]; lra.
Qed.

Lemma missed_mass n k p h : (0 < k <= n)%nat ->
  2 * (∑ i < n, softmax n h i * missed n k p h i) <= beta n k.
Proof.
  intros K. destruct (softmax_threshold n k p h K) as (θ & Pos & _ & Few & Room).
  pose proof (missed_count n k p h (proj2 K)). pose proof (kappa_range n k).
  pose proof (at_least_1 k (proj1 K)). set (mass := ∑ i < n, softmax n h i * _) in *.
  assert (Le : mass <= θ * kappa n k) by nra. apply div_le_r; [lra|].
  apply (Rmult_le_compat_l k) in Le; [|lra]. apply (Rmult_le_compat_l (kappa n k)) in Room; lra.
Qed.

Lemma exp_swap n k p h l i : exp (l * swap n k p h i) =
  1 + 2 * (cosh l - 1) * missed n k p h i + (1 - exp (- l)) * swap n k p h i.
Proof.
  unfold missed, cosh. swap_cases n k p h i.
  - replace (l * _) with 0 by lra. rewrite exp_0. lra.
  - replace (l * _) with l by lra. lra.
  - replace (l * _) with (- l) by lra. lra.
  - replace (l * _) with 0 by lra. rewrite exp_0. lra.
Qed.

Lemma logistic_line n k l : (0 < k <= n)%nat -> 0 <= l ->
  at_each_input n k logistic (line (beta n k) l).
Proof.
  intros K L p h P _. assert (N : (0 < n)%nat) by lia.
  eapply Rle_trans; [|apply (logistic_tilt n p h (fun i => l * swap n k p h i) P)].
  replace (∑ i < n, p i * _) with (l * lost n k p h)
    by (unfold lost; rewrite <- sum_scal; apply sum_ext; intros; lra).
  apply Rplus_le_compat_l, Ropp_le_contravar, ln_le.
  { apply sum_pos; auto. intros. apply Rmult_lt_0_compat; auto using softmax_pos, exp_pos. }
  terms _ as (fun i => softmax n h i + (cosh l - 1) * (2 * (softmax n h i * missed n k p h i))
                       + (1 - exp (- l)) * (softmax n h i * swap n k p h i));
    [|intros; rewrite exp_swap; lra].
  rewrite !sum_plus, !sum_scal, softmax_sum by auto.
  assert (∑ i < n, softmax n h i * swap n k p h i <= 0)
    by apply (swap_against_scores n k p h _ K (fun x y => softmax_rises n h x y N)).
  assert (exp (- l) <= 1) by (rewrite <- exp_0; apply exp_le; lra).
  pose proof (missed_mass n k p h K). pose proof (cosh_ge_1 l). nra.
Qed.

Lemma logistic_lines n k : (0 < k <= n)%nat ->
  bound n k logistic (fun t ε => forall l, 0 <= l -> line (beta n k) l t <= ε).
Proof.
  intros K N q p h Q Each l L.
  now apply (lift n k logistic (line (beta n k) l) K (convex_affine _ _) (logistic_line n k l K L)).
Qed.

(** ** The bounds *)

Lemma logistic_bound n k : (1 <= k < n)%nat ->
  bound n k logistic (fun t ε => psi_beta (beta n k) t <= ε).
Proof.
  intros K. eapply weaken; [lia|auto|apply logistic_lines; lia|]. intros t ε T _.
  apply psi_beta_of_lines; auto. split; [|apply beta_range; lia].
  pose proof (kappa_ge_1 n k K). pose proof (pos_INR k). apply Rdiv_lt_0_compat; lra.
Qed.

Lemma logistic_psi n k : (1 <= k <= n)%nat -> bound n k logistic (fun t ε => psi_log t <= ε).
Proof.
  intros K. eapply weaken; [lia|auto|apply logistic_lines; lia|]. intros t ε T _ Lines.
  apply psi_log_of_lines; auto. intros l L%Lines.
  pose proof (line_1_le _ l t (beta_range n k (proj1 K))). lra.
Qed.

Lemma theorem_5_without_k n k : (1 <= k <= n)%nat ->
  bound n k logistic (fun t ε => t <= inverse psi_log ε).
Proof. intros K. eapply weaken; [lia|auto|now apply logistic_psi|]. auto using le_inverse. Qed.

Lemma theorem_5 n k : (1 <= k <= n)%nat ->
  bound n k logistic (fun t ε => t <= k * inverse psi_log ε).
Proof.
  intros K. eapply weaken; [lia|auto|now apply theorem_5_without_k|]. cbv beta.
  pose proof (at_least_1 k (proj1 K)). intros. nra.
Qed.
