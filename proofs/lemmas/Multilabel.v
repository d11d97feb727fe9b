(** * The multilabel paper: its identities *)

From Topk Require Export Entropy.

(** ** Each metric and each reduction is affine in y, or in y / size y *)

Lemma expect_sum n D (f : label_set -> vector) :
  expect D (fun y => ∑ i < n, f y i) = ∑ i < n, expect D (fun y => f y i).
Proof. unfold expect. rewrite sum_swap. apply sum_ext. intros. now rewrite sum_scal. Qed.

Lemma expect_ext D f g : (forall y, f y = g y) -> expect D f = expect D g.
Proof. intros Same. apply sum_ext. intros. now rewrite Same. Qed.

Lemma expect_linear n D (a : label_set -> vector) (f : vector) :
  expect D (fun y => ∑ i < n, a y i * f i) = ∑ i < n, expect D (fun y => a y i) * f i.
Proof.
  rewrite expect_sum. apply sum_ext. intros i _. unfold expect. rewrite <- sum_scal_r.
  apply sum_ext. intros. lra.
Qed.

Lemma expect_mixture D a u v : distribution (cases D) (chance D) ->
  expect D (fun y => a y * u + (1 - a y) * v) = expect D a * u + (1 - expect D a) * v.
Proof.
  intros Q. unfold expect.
  terms _ as (fun s => (u - v) * (chance D s * a (labels D s)) + chance D s * v); [|intros; lra].
  rewrite sum_plus, sum_scal, mean_const by auto. lra.
Qed.

Lemma hits_over n k f y c : hits n k f y / c = ∑ i < n, ⟦y i⟧ / c * ⟦top n k f i⟧.
Proof. unfold hits, Rdiv. rewrite <- sum_scal_r. apply sum_ext. intros. lra. Qed.

Lemma lemma_1 n k D f : precision n k D f = (∑ i < n, marginal D i * ⟦top n k f i⟧) / k.
Proof.
  unfold marginal. rewrite <- (expect_linear n D (fun y i => ⟦y i⟧)).
  unfold precision, expect, Rdiv. rewrite <- sum_scal_r. apply sum_ext. intros. unfold hits. lra.
Qed.

Lemma lemma_3 n k D f : recall n k D f = ∑ i < n, normalised n D i * ⟦top n k f i⟧.
Proof.
  unfold normalised. rewrite <- (expect_linear n D (fun y i => ⟦y i⟧ / size n y)).
  apply expect_ext. intros. apply hits_over.
Qed.

Lemma normalised_distribution n D : never_empty n D -> distribution n (normalised n D).
Proof.
  intros [Q Sizes]. split.
  - intros i _. apply mean_nonneg; auto. intros. apply div_nonneg; auto. apply indicator_range.
  - unfold normalised. rewrite <- (expect_sum n D (fun y i => ⟦y i⟧ / size n y)),
      <- (mean_const _ _ 1 Q).
    apply sum_ext. intros s Pos%Sizes. f_equal. unfold Rdiv. rewrite sum_scal_r.
    fold (size n (labels D s)). field. lra.
Qed.

Lemma recall_gap n k D f :
  recall n k D (normalised n D) - recall n k D f = lost n k (normalised n D) f.
Proof. now rewrite !lemma_3, lost_mass. Qed.

Lemma corollary_4 n k D f : (1 <= k <= n)%nat -> recall n k D f <= recall n k D (normalised n D).
Proof.
  intros K. pose proof (lost_nonneg n k (normalised n D) f K). pose proof (recall_gap n k D f). lra.
Qed.

(** The labels are {0, 1} with probability 0.6, and else {2}. *)
Lemma orders_differ : exists D, never_empty 3 D /\
  recall 3 1 D (marginal D) < recall 3 1 D (normalised 3 D).
Proof.
  set (D := {| cases := 2; chance s := if s =? 0 then 0.6 else 0.4;
               labels s i := if s =? 0 then i <? 2 else i =? 2 |}).
  exists D. split; [repeat split; try intros [|[|s]] ?; unfold size; simpl in *; lra || lia|].
  destruct (top_inhabited 3 1 (normalised 3 D)) as (a & Ha & Best); [lia|].
  destruct (top_inhabited 3 1 (marginal D)) as (b & Hb & Chosen); [lia|].
  pose proof (recall_gap 3 1 D (marginal D)) as Gap. rewrite (lost_one _ _ _ a b) in Gap by auto.
  pose proof (proj2 (top_one 3 _ a (marginal D) Ha Best) 2%nat ltac:(lia)).
  pose proof (proj2 (top_one 3 _ b (marginal D) Hb Chosen) 0%nat ltac:(lia)) as First.
  enough (normalised 3 D b < normalised 3 D 2) by lra. revert First.
  destruct b as [|[|[|b]]]; try lia; unfold normalised, marginal, expect, size; simpl; lra.
Qed.

Lemma ova_risk n D b f : distribution (cases D) (chance D) -> expect D (ova n b f) =
  ∑ i < n, (marginal D i * b true (f i) + (1 - marginal D i) * b false (f i)).
Proof.
  intros Q. unfold ova. rewrite (expect_sum n D (fun y i => b (y i) (f i))). apply sum_ext.
  intros i _. unfold marginal. rewrite <- expect_mixture by auto. apply expect_ext.
  intros y. destruct (y i); simpl; lra.
Qed.

Lemma pal_risk n D ℓ f : expect D (pal n ℓ f) = risk n (marginal D) ℓ f.
Proof. apply (expect_linear n D (fun y i => ⟦y i⟧)). Qed.

Lemma proposition_5 n D b ℓ f : never_empty n D ->
  let binary (p : vector) := ∑ i < n, (p i * b true (f i) + (1 - p i) * b false (f i)) in
  expect D (ova n b f) = binary (marginal D) /\ expect D (ova_n n b f) = binary (normalised n D) /\
  expect D (pal n ℓ f) = risk n (marginal D) ℓ f /\
  expect D (pal_n n ℓ f) = risk n (normalised n D) ℓ f.
Proof.
  intros [Q _]. repeat split.
  - now apply ova_risk.
  - unfold ova_n. rewrite expect_sum. apply sum_ext. intros i _. now apply expect_mixture.
  - apply pal_risk.
  - apply (expect_linear n D (fun y i => ⟦y i⟧ / size n y)).
Qed.

Lemma expect_size n D : expect D (size n) = ∑ i < n, marginal D i.
Proof. apply (expect_sum n D (fun y i => ⟦y i⟧)). Qed.

Lemma lemma_6 n D b f : distribution (cases D) (chance D) ->
  let ℓ (f : vector) i := b true (f i) + sum_except n i (fun j => b false (f j)) in
  expect D (pal n ℓ f) = expect D (ova n b f) + (expect D (size n) - 1) * (∑ j < n, b false (f j)).
Proof.
  intros Q ℓ. rewrite pal_risk, ova_risk by auto. unfold risk.
  rewrite expect_size, Rmult_minus_distr_r, Rmult_1_l, <- sum_scal_r, <- sum_minus, <- sum_plus.
  apply sum_ext. intros i Hi. unfold ℓ. rewrite sum_except_eq by auto. lra.
Qed.

Lemma corollary_8 n k D f : (1 <= k)%nat -> never_empty n D ->
  k * precision n k D f = expect D (size n) - expect D (pal n (topk_loss n k) f) /\
  recall n k D f = 1 - expect D (pal_n n (topk_loss n k) f).
Proof.
  intros K%at_least_1 Valid.
  destruct (proposition_5 n D square_loss (topk_loss n k) f Valid) as (_ & _ & -> & ->). split.
  - rewrite lemma_1, expect_size. unfold risk, Rdiv.
    rewrite <- sum_minus, <- sum_scal_r, <- sum_scal.
    apply sum_ext. intros. unfold topk_loss. field. lra.
  - rewrite lemma_3, topk_risk by now apply normalised_distribution. lra.
Qed.

Lemma lemma_11 n k D f : let z i := marginal D i / expect D (size n) in
  risk n z (topk_loss n k) f = ∑ i < n, ⟦negb (top n k f i)⟧ * z i.
Proof. apply sum_ext. intros i _. unfold topk_loss. destruct (top n k f i); simpl; lra. Qed.
