(** * Equation (14), Corollary 7, and pick-one-label

    By Proposition 5, each reduction's risk is a sum of binary risks, which is least exactly if each
    of them is, or a positive multiple of a multiclass risk. *)

From Coq Require Import List.
From Topk Require Export Recall.

Lemma equation_14 n D i : distribution (cases D) (chance D) -> (i < n)%nat ->
  let given f := expect D (fun y => ⟦y i⟧ * f y) / marginal D i in
  normalised n D i = marginal D i * given (fun y => 1 / (1 + sum_except n i (fun j => ⟦y j⟧))).
Proof.
  intros Q Hi given. unfold given.
  assert (Same : forall y : label_set,
    ⟦y i⟧ * (1 / (1 + sum_except n i (fun j => ⟦y j⟧))) = ⟦y i⟧ / size n y).
  { intros y. rewrite sum_except_eq by auto. fold (size n y).
    destruct (y i); simpl; [rewrite Rplus_minus|]; lra. }
  rewrite (expect_ext D _ _ Same). fold (normalised n D i).
  destruct (Req_dec (marginal D i) 0) as [Zero|]; [|now field].
  rewrite Zero, Rmult_0_l, <- (Rmult_0_r (cases D)), <- sum_const. apply sum_ext. intros s Hs.
  assert (Pos : nonneg (cases D) (fun s => chance D s * ⟦labels D s i⟧)).
  { intros x Hx. apply Rmult_le_pos; [now apply Q|apply indicator_range]. }
  pose proof (term_le _ _ s Pos Hs) as Le. specialize (Pos s Hs). unfold marginal, expect in Zero.
  unfold Rdiv. rewrite <- Rmult_assoc. apply Rmult_eq_0_compat_r. lra.
Qed.

(** ** Pick-one-label has the risk of normalised pick-all-labels *)

Lemma sum_of_true_labels n (y : label_set) f : let list := filter y (seq 0 n) in
  ∑ j < (length list), f (nth j list O) = ∑ i < n, ⟦y i⟧ * f i.
Proof.
  cbv zeta. induction n as [|n IH]; [easy|]. rewrite seq_S, filter_app. simpl. rewrite <- IH.
  destruct (y n); simpl; [|rewrite app_nil_r; lra].
  rewrite last_length. simpl. rewrite nth_middle, Rmult_1_l. f_equal.
  apply sum_ext. intros. now rewrite app_nth1.
Qed.

Lemma pol_risk n D ℓ f : expect D (pol n ℓ f) = expect D (pal_n n ℓ f).
Proof.
  apply expect_ext. intros y. unfold pol, pal_n. rewrite (sum_of_true_labels n y (ℓ f)).
  pose proof (sum_of_true_labels n y (fun _ => 1)) as Count. cbv beta zeta in Count.
  rewrite sum_const, sum_scal_r, !Rmult_1_r in Count. rewrite Count.
  unfold Rdiv. rewrite <- sum_scal_r. apply sum_ext. intros. unfold size. lra.
Qed.

(** ** Corollary 7 *)

Lemma minimises_scaled {A} c (C B : A -> R) f : 0 < c -> (forall g, C g = c * B g) ->
  minimises C f <-> minimises B f.
Proof. intros Pos Same. split; intros Least g; specialize (Least g); rewrite !Same in *; nra. Qed.

Lemma minimises_sum n (C : nat -> R -> R) (f : vector) :
  minimises (fun f => ∑ i < n, C i (f i)) f <-> forall i, (i < n)%nat -> minimises (C i) (f i).
Proof.
  split; [|intros Each g; apply sum_le; intros; now apply Each].
  intros Least i Hi z. specialize (Least (fun j => if j =? i then z else f j)). cbv beta in Least.
  rewrite (sum_ext _ (fun j => C j (if j =? i then z else f j))
    (fun j => C j (f j) + ⟦j =? i⟧ * (C j z - C j (f j)))) in Least.
  - rewrite sum_plus, (sum_single n i (fun j => C j z - C j (f j))) in Least by auto. lra.
  - intros j _. destruct (j =? i); simpl; lra.
Qed.

Lemma binary_bayes n b link (p : vector) C f : proper_binary b link ->
  (forall i, (i < n)%nat -> 0 <= p i <= 1) ->
  (forall g, C g = ∑ i < n, (p i * b true (g i) + (1 - p i) * b false (g i))) ->
  minimises C f <-> forall i, (i < n)%nat -> link (f i) = p i.
Proof.
  intros Proper Range Risk.
  erewrite (minimises_scaled 1); [|lra|intros; now rewrite Rmult_1_l, Risk].
  rewrite (minimises_sum n (fun i z => p i * b true z + (1 - p i) * b false z)).
  split; intros Each i Hi; apply Proper; auto.
Qed.

Lemma marginal_range D i : distribution (cases D) (chance D) -> 0 <= marginal D i <= 1.
Proof. intros Q. apply mean_range; auto using indicator_range. Qed.

Lemma shares_distribution n D : distribution (cases D) (chance D) -> 0 < expect D (size n) ->
  distribution n (fun i => marginal D i / expect D (size n)).
Proof.
  intros Q Pos. split; [intros; apply div_nonneg; auto; now apply marginal_range|].
  unfold Rdiv. rewrite sum_scal_r, <- expect_size. field. lra.
Qed.

Lemma at_least_one_label n D : never_empty n D -> 1 <= expect D (size n).
Proof.
  intros [Q Sizes]. rewrite <- (mean_const _ _ 1 Q). apply mean_le; auto. intros s Pos%Sizes.
  unfold size in *. rewrite sum_count in *. now apply at_least_1, INR_lt.
Qed.

Lemma pal_shares n D ℓ f : 0 < expect D (size n) -> expect D (pal n ℓ f) =
  expect D (size n) * risk n (fun i => marginal D i / expect D (size n)) ℓ f.
Proof.
  intros Pos. rewrite pal_risk. unfold risk. rewrite <- sum_scal. apply sum_ext. intros. field. lra.
Qed.

Lemma pal_n_risk n D ℓ f : expect D (pal_n n ℓ f) = risk n (normalised n D) ℓ f.
Proof. apply (expect_linear n D (fun y i => ⟦y i⟧ / size n y)). Qed.

Lemma corollary_7_binary n D b link f : never_empty n D -> proper_binary b link ->
  let estimates (p : vector) := forall i, (i < n)%nat -> link (f i) = p i in
  (bayes D (ova n b) f <-> estimates (marginal D)) /\
  (bayes D (ova_n n b) f <-> estimates (normalised n D)).
Proof.
  intros Valid Proper. pose proof (proj1 Valid).
  split; apply (binary_bayes n b);
    eauto using marginal_range, ova_risk, ova_n_risk, distribution_range, normalised_distribution.
Qed.

Lemma corollary_7_multiclass n D ℓ link f : never_empty n D -> proper_multiclass n ℓ link ->
  let estimates (p : vector) := forall i, (i < n)%nat -> link f i = p i in
  (bayes D (pal n ℓ) f <-> estimates (fun i => marginal D i / expect D (size n))) /\
  (bayes D (pal_n n ℓ) f <-> estimates (normalised n D)) /\
  (bayes D (pol n ℓ) f <-> estimates (normalised n D)).
Proof.
  intros Valid Proper estimates. unfold estimates. pose proof (at_least_one_label n D Valid).
  rewrite <- (Proper (normalised n D)) by now apply normalised_distribution.
  rewrite <- (Proper _ f (shares_distribution n D (proj1 Valid) ltac:(lra))). split; [|split].
  - apply (minimises_scaled (expect D (size n))); [|intros; apply pal_shares]; lra.
  - apply (minimises_scaled 1); [|intros; rewrite pal_n_risk]; lra.
  - apply (minimises_scaled 1); [|intros; rewrite pol_risk, pal_n_risk]; lra.
Qed.

(** ** Three strictly proper losses. A wrong estimate s gains by moving half-way to p. *)

Lemma square_loss_proper : proper_binary square_loss (fun z => z).
Proof.
  intros p z _. unfold square_loss, minimises. cbn [indicator]. split.
  - intros Least. specialize (Least p). assert ((z - p) ^ 2 <= 0) by lra. nra.
  - intros -> g. pose proof (pow2_ge_0 (g - p)). lra.
Qed.

Lemma half_way p s : 0 <= p <= 1 -> 0 < s <= 1 ->
  (p - s) / 2 + (p - s) ^ 2 / 4 <= p * (ln ((p + s) / 2) - ln s).
Proof.
  intros P S. pose proof (ln_upper (s / ((p + s) / 2)) ltac:(apply Rdiv_lt_0_compat; lra)) as Log.
  rewrite (ln_div s) in Log by lra.
  apply Rle_trans with (p * (1 - s / ((p + s) / 2))); [|apply Rmult_le_compat_l; lra].
  replace (p * _) with ((p - s) / 2 + (p - s) ^ 2 / (2 * (p + s))) by (field; lra).
  apply Rplus_le_compat_l, div_le; try lra. pose proof (pow2_ge_0 (p - s)). nra.
Qed.

Lemma log_loss_proper : proper_binary log_loss sigmoid.
Proof.
  intros p z P. pose proof (exp_pos z).
  assert (Share : sigmoid z * (1 + exp z) = exp z) by (unfold sigmoid; field; lra).
  assert (S : 0 < sigmoid z <= 1) by nra. split.
  - intros Least. set (x := ln ((p + sigmoid z) / 2) - ln (sigmoid z)).
    specialize (Least (z + x)). cbv beta in Least. rewrite !log_loss_true in Least.
    pose proof (log_loss_shift z x) as Shift. pose proof (half_way p _ P S) as Gain. fold x in Gain.
    replace (sigmoid z * _) with ((p - sigmoid z) / 2) in Shift
      by (unfold x; rewrite exp_minus, !exp_ln by lra; field; lra).
    assert (Square : (p - sigmoid z) ^ 2 <= 0) by lra. clear - Square. nra.
  - intros <- g. rewrite !log_loss_true. set (m := sigmoid z * (g - z)).
    enough (ln (exp m * (1 + exp z)) <= ln (1 + exp g)) as Le.
    { rewrite ln_mult, ln_exp in Le by (apply exp_pos || lra). unfold log_loss, m in *. lra. }
    apply ln_le; [pose proof (exp_pos m); nra|].
    pose proof (exp_tangent m 0) as At0. pose proof (exp_tangent (m + z) g) as AtG.
    rewrite exp_0 in At0. rewrite exp_plus in AtG.
    assert (Balance : exp m * (m * (1 + exp z)) = exp m * (exp z * (g - z))).
    { f_equal. unfold m. rewrite <- Share at 2. lra. }
    lra.
Qed.

Lemma logistic_proper n : proper_multiclass n (loss n logistic) (softmax n).
Proof.
  intros p f P. pose proof (distribution_size n p P) as N.
  pose proof (softmax_distribution n f N) as S. pose proof (fun g i => softmax_pos n g i N) as Pos.
  assert (Risk : forall g, risk n p (loss n logistic) g = ∑ i < n, p i * - ln (softmax n g i))
    by (intros; apply (weighted_softmax logistic_softmax)).
  split.
  - intros Least i Hi. set (mid := fun i => (p i + softmax n f i) / 2).
    assert (Mid : forall j, (j < n)%nat -> 0 < mid j).
    { intros j Hj%(proj1 P). specialize (Pos f j). unfold mid. lra. }
    assert (Total : ∑ j < n, mid j = 1).
    { unfold mid, Rdiv. rewrite sum_scal_r, sum_plus, (proj2 P), (proj2 S). lra. }
    specialize (Least (fun j => ln (mid j))). rewrite !Risk in Least.
    assert (Sum : ∑ j < n, (/ 2 * p j - / 2 * softmax n f j + / 4 * (p j - softmax n f j) ^ 2)
      <= ∑ j < n, (p j * - ln (softmax n f j) - p j * - ln (softmax n (fun j => ln (mid j)) j))).
    { apply sum_le. intros j Hj. rewrite softmax_ln, Total by auto.
      replace (mid j / 1) with (mid j) by lra. pose proof (distribution_range n _ j S Hj).
      pose proof (half_way (p j) (softmax n f j) (distribution_range n p j P Hj)).
      specialize (Pos f j). unfold mid. lra. }
    distribute Sum. rewrite (proj2 P), (proj2 S) in Sum.
    pose proof (term_le n (fun j => (p j - softmax n f j) ^ 2) i (fun j _ => pow2_ge_0 _) Hi).
    assert (Square : (p i - softmax n f i) ^ 2 <= 0) by (cbv beta in *; lra). clear - Square. nra.
  - intros Same g. rewrite !Risk.
    assert (Sum : ∑ i < n, (p i * - ln (softmax n f i) + p i)
               <= ∑ i < n, (p i * - ln (softmax n g i) + softmax n g i)).
    { apply sum_le. intros i Hi. rewrite Same by auto.
      pose proof (gibbs _ _ (proj1 P i Hi) (Pos g i)). lra. }
    distribute Sum. rewrite softmax_sum, (proj2 P) in Sum by auto. lra.
Qed.

Lemma proper_losses n : proper_binary square_loss (fun z => z) /\ proper_binary log_loss sigmoid /\
  proper_multiclass n (loss n logistic) (softmax n).
Proof. auto using square_loss_proper, log_loss_proper, logistic_proper. Qed.

(** The labels are {0, 1} with probability 0.6, and else {2}. *)
Lemma pol_is_not_pal : exists D f g, never_empty 3 D /\
  bayes D (pal 3 (loss 3 logistic)) f /\ f 2%nat < f 0%nat /\
  bayes D (pol 3 (loss 3 logistic)) g /\ g 0%nat < g 2%nat /\
  ~ bayes D (pol 3 (loss 3 logistic)) f.
Proof.
  set (D := {| cases := 2; chance s := if s =? 0 then 0.6 else 0.4;
               labels s i := if s =? 0 then i <? 2 else i =? 2 |}).
  assert (Valid : never_empty 3 D)
    by (repeat split; try intros [|[|s]] ?; unfold size; simpl in *; lra || lia).
  pose proof (fun f => corollary_7_multiclass 3 D _ _ f Valid (logistic_proper 3)) as Bayes.
  set (scores := fun last i => ln (if i =? 2 then last else 3)).
  exists D, (scores 2), (scores 4).
  destruct (Bayes (scores 2)) as (-> & _ & ->), (Bayes (scores 4)) as (_ & _ & ->).
  split; [auto|]. unfold softmax, normalised, marginal, expect, size, scores.
  repeat split; try (apply ln_increasing; simpl; lra).
  1, 2: intros [|[|[|i]]] Hi; try lia; simpl; rewrite !exp_ln; lra.
  intros Same. specialize (Same O ltac:(lia)). simpl in Same. rewrite !exp_ln in Same; lra.
Qed.
