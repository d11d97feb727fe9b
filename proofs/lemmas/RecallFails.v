(** * The printed bounds of Proposition 10 fail for larger κ

    The first k labels are certain. The estimate moves half the weight of the first κ labels to the
    last κ, which then win the tie. *)

From Topk Require Export Recall.

Section Example.
Variables n k : nat.
Hypothesis K : (1 <= k < n)%nat.
Let κ := Nat.min k (n - k).
Let D := {| cases := 1; chance _ := 1; labels _ i := i <? k |}.
Let moved i := 1 - ⟦i <? n - κ⟧ - ⟦i <? κ⟧.
Let f i := (⟦i <? k⟧ + moved i / 2) * / k.

Ltac positions i :=
  destruct (Nat.ltb_spec i k), (Nat.ltb_spec i κ), (Nat.ltb_spec i (n - κ)); try lia;
    cbn [indicator].

Lemma share : 1 <= k /\ 0 < / k <= 1 /\ k * / k = 1.
Proof. pose proof (at_least_1 k (proj1 K)). assert (k * / k = 1) by (field; lra). nra. Qed.

Lemma certain_size : size n (fun i => i <? k) = k.
Proof. unfold size. rewrite sum_first. f_equal. lia. Qed.

Lemma certain_valid : never_empty n D.
Proof. pose proof share. repeat split; simpl; intros; rewrite ?certain_size; lra. Qed.

Lemma certain_normalised i : normalised n D i = ⟦i <? k⟧ * / k.
Proof. unfold normalised, expect. simpl. rewrite certain_size. lra. Qed.

Lemma estimate_range i : 0 <= f i <= 1.
Proof. pose proof share. unfold f, moved. positions i; lra. Qed.

Lemma first_lose i : (i < κ)%nat -> top n k f i = false.
Proof.
  intros Hi. pose proof share. unfold top. destruct Rlt_dec as [Rank|]; auto. exfalso.
  assert (Sum : ∑ j < n, (⟦j <? k⟧ + moved j) <= ∑ j < n, ⟦before f j i⟧).
  { apply sum_le. intros j _. pose proof (indicator_range (before f j i)) as Range. revert Range.
    unfold before, f, moved. positions i; positions j; try lra;
      repeat destruct Rlt_dec; try (exfalso; lra); destruct (Nat.ltb_spec i j); simpl; lra || lia. }
  unfold moved in Sum. distribute Sum. rewrite !sum_first, !Nat.min_l, minus_INR in Sum by lia. lra.
Qed.

Lemma example_regret : kappa n k * / k <= recall_regret n k D f.
Proof.
  pose proof share. rewrite recall_regret_lost by lia. rewrite <- recall_gap.
  assert (Best : ∑ i < n, ⟦i <? k⟧ * / k <= recall n k D (normalised n D)).
  { destruct (threshold n k (normalised n D) ltac:(lia)) as [θ Split].
    assert (Sum : ∑ i < n, (⟦i <? k⟧ * / k - θ * ⟦i <? k⟧)
      <= ∑ i < n, (normalised n D i * ⟦top n k (normalised n D) i⟧ - θ * ⟦top n k
        (normalised n D) i⟧)).
    { apply sum_le. intros i Hi%Split. rewrite certain_normalised in *.
      destruct (top n k _ i), (i <? k); simpl in *; lra. }
    distribute Sum. rewrite top_size, sum_first, Nat.min_l in Sum by lia. rewrite lemma_3. lra. }
  assert (Ours : recall n k D f <= ∑ i < n, (⟦i <? k⟧ * / k - / k * ⟦i <? κ⟧)).
  { rewrite lemma_3. apply sum_le. intros i _. rewrite certain_normalised.
    positions i; [rewrite first_lose by auto|destruct (top n k f i)..]; simpl; lra. }
  distribute Ours. rewrite sum_first, Nat.min_l in Ours by lia. unfold kappa. fold κ. lra.
Qed.

Lemma equation_15_fails : 2 <= kappa n k ->
  some_labels n k (largest_error n) (fun t e => t > 2 * e).
Proof.
  intros Two. exists D, f. split; [apply certain_valid|split; [apply estimate_range|]].
  pose proof example_regret. pose proof share.
  destruct (largest_error_is n D f ltac:(lia)) as (a & _ & -> & _).
  enough (Rabs (f a - normalised n D a) <= / k / 2) by nra.
  rewrite certain_normalised. apply Rabs_le. unfold f, moved. positions a; lra.
Qed.

Lemma square_loss_fails : 3 <= kappa n k ->
  some_labels n k (ova_n_regret n square_loss) (fun t ε => t > sqrt (8 * ε / 2)).
Proof.
  intros Three. exists D, f. split; [apply certain_valid|split; [apply estimate_range|]].
  pose proof share. eapply Rlt_le_trans; [|apply example_regret]. apply sqrt_lt; [nra|].
  rewrite square_regret by apply certain_valid.
  terms _ as (fun i => (/ k) ^ 2 / 4 * (1 - ⟦i <? n - κ⟧ + ⟦i <? κ⟧)).
  - rewrite sum_scal, sum_plus, sum_minus, sum_const, !sum_first, !Nat.min_l, minus_INR by lia.
    change (INR κ) with (kappa n k).
    assert (0 < (/ k) ^ 2 * kappa n k) by (apply Rmult_lt_0_compat; nra). nra.
  - intros i _. rewrite certain_normalised. unfold f, moved. positions i; lra.
Qed.

End Example.

(** ** The three parts *)

Lemma equation_15 n k : (1 <= k < n)%nat ->
  recall_bound n k (largest_error n) (fun t e => t <= 2 * kappa n k * e) /\
  (kappa n k = 1 -> recall_bound n k (largest_error n) (fun t e => t <= 2 * e)) /\
  (2 <= kappa n k -> some_labels n k (largest_error n) (fun t e => t > 2 * e)).
Proof. auto using equation_15_corrected, equation_15_small, equation_15_fails. Qed.

Lemma proposition_10_square n k : (1 <= k < n)%nat -> let excess := ova_n_regret n square_loss in
  recall_bound n k excess (fun t ε => t <= 2 * sqrt (kappa n k * ε / 2)) /\
  (kappa n k <= 2 -> recall_bound n k excess (fun t ε => t <= sqrt (8 * ε / 2))) /\
  (3 <= kappa n k -> some_labels n k excess (fun t ε => t > sqrt (8 * ε / 2))).
Proof. cbv zeta. auto using square_loss_corrected, square_loss_small, square_loss_fails. Qed.

Lemma proposition_10_log n k : (1 <= k <= n)%nat -> let excess := ova_n_regret n log_loss in
  recall_bound n k excess (fun t ε => t <= inverse psi_log ε) /\
  recall_bound n k excess (fun t ε => t <= sqrt (8 * ε / 4)).
Proof. cbv zeta. auto using log_loss_corrected, log_loss_printed. Qed.
