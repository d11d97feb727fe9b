(** * Averaging each swapped pair: the core of the corrected Theorems 8, 13 and 14

    Pair each missed label with a wrongly predicted one. In each pair the likelier label has the
    lower score, so giving both their mean probability can only lower the risk of the scores. *)

From Topk Require Export Lift.

(** ** Two sets of one size can be paired off *)

Definition pairs n (T U : nat -> bool) (σ : nat -> nat) :=
  (forall i, σ (σ i) = i) /\ (forall f, ∑ i < n, f (σ i) = ∑ i < n, f i) /\
  forall i, (i < n)%nat -> (σ i < n)%nat /\ T (σ i) = U i /\ (T i = U i -> σ i = i).

Lemma opposite_exists n (T U : nat -> bool) a : ∑ i < n, ⟦T i⟧ = ∑ i < n, ⟦U i⟧ ->
  (a < n)%nat -> T a <> U a -> exists b, (b < n)%nat /\ T b = U a /\ U b = T a.
Proof.
  intros Size Ha Differ. apply Classical_Prop.NNPP. intros None.
  set (agree := fun i => (⟦T a⟧ - ⟦U a⟧) * (⟦T i⟧ - ⟦U i⟧)).
  assert (Le : agree a <= sum n agree).
  { apply term_le; auto. intros i Hi. assert (~ (T i = U a /\ U i = T a)) by eauto. unfold agree.
    destruct (T a), (U a), (T i), (U i); simpl; try lra; tauto. }
  unfold agree in Le. rewrite sum_scal, sum_minus, Size in Le.
  destruct (T a), (U a); simpl in Le; try lra; tauto.
Qed.

(** If T' is T with a and b put right, a pairing for T' extends by the pair (a, b). *)
Lemma add_pair n T T' U σ a b : (a < n)%nat -> (b < n)%nat -> T a <> U a -> T b = U a ->
  U b = T a ->
  T' a = U a -> T' b = U b -> (forall i, i <> a -> i <> b -> T' i = T i) ->
  pairs n T' U σ -> exists τ, pairs n T U τ.
Proof.
  intros Ha Hb Differ Tb Ub Ra Rb Rest (Twice & Sums & Pairs). assert (Ne : a <> b) by congruence.
  assert (σ a = a /\ σ b = b) as [Sa Sb] by (split; now apply Pairs).
  set (τ := fun i => if i =? a then b else if i =? b then a else σ i).
  assert (AtA : τ a = b) by (unfold τ; now rewrite Nat.eqb_refl).
  assert (AtB : τ b = a) by (unfold τ; rewrite Nat.eqb_refl; destruct (Nat.eqb_spec b a); auto).
  assert (Else : forall i, i <> a -> i <> b -> τ i = σ i /\ σ i <> a /\ σ i <> b).
  { intros i A B. unfold τ. rewrite !(proj2 (Nat.eqb_neq _ _)) by auto.
    pose proof (Twice i). repeat split; congruence. }
  assert (Cases : forall i, a = i \/ b = i \/ i <> a /\ i <> b) by lia.
  clearbody τ. exists τ. split; [|split].
  - intros i. destruct (Cases i) as [<-|[<-|[A B]]]; try congruence.
    destruct (Else i A B) as (-> & A' & B'). now rewrite (proj1 (Else _ A' B')).
  - intros f. rewrite (sum_differ_at_two n a b _ (fun i => f (σ i))); auto.
    + rewrite AtA, AtB, Sa, Sb, Sums. lra.
    + intros. f_equal. now apply Else.
  - intros i Hi. destruct (Cases i) as [<-|[<-|[A B]]].
    + rewrite AtA. tauto.
    + rewrite AtB. repeat split; congruence.
    + destruct (Else i A B) as (-> & A' & B'). rewrite <- !Rest by auto. auto.
Qed.

Lemma pairing n (T U : nat -> bool) : ∑ i < n, ⟦T i⟧ = ∑ i < n, ⟦U i⟧ -> exists σ, pairs n T U σ.
Proof.
  remember (count n (fun i => xorb (T i) (U i))) as wrong eqn:Wrong. revert T Wrong.
  induction wrong as [wrong IH] using lt_wf_ind. intros T -> Size.
  destruct (Classical_Prop.classic (exists a, (a < n)%nat /\ T a <> U a))
    as [(a & Ha & Differ)|None].
  2: { exists (fun i => i). repeat split; auto. destruct (bool_dec (T i) (U i)); auto.
  exfalso; eauto. }
  destruct (opposite_exists n T U a Size Ha Differ) as (b & Hb & Tb & Ub).
  set (T' := fun i => if (i =? a) || (i =? b) then U i else T i).
  assert (T' a = U a /\ T' b = U b) as [Ra Rb]
    by (unfold T'; now rewrite !Nat.eqb_refl, orb_true_r).
  assert (Rest : forall i, i <> a -> i <> b -> T' i = T i)
    by (unfold T'; now intros i ->%Nat.eqb_neq ->%Nat.eqb_neq).
  destruct (IH (count n (fun i => xorb (T' i) (U i)))) with (T := T') as [σ Pairs]; auto.
  - apply (count_lt _ _ _ a); auto.
    + intros i. unfold T'. destruct (_ || _); auto. now rewrite xorb_nilpotent.
    + rewrite Ra. apply xorb_nilpotent.
    + destruct (T a), (U a); auto.
  - rewrite (sum_differ_at_two n a b _ (fun i => ⟦T i⟧)); auto;
      [|congruence|intros; now rewrite Rest].
    rewrite Ra, Rb, Tb, Ub. lra.
  - now apply (add_pair n T T' U σ a b).
Qed.

Lemma partner_exists n k p h : (k <= n)%nat -> exists σ, pairs n (top n k h) (top n k p) σ.
Proof. intros. apply pairing. now rewrite !top_size. Qed.

(** ** The averaged distribution [mid], and the deviation [dev] of p from it *)

Definition mid (p : vector) (σ : nat -> nat) i := (p i + p (σ i)) / 2.
Definition dev (p : vector) (σ : nat -> nat) i := (p i - p (σ i)) / 2.

Section Averaged.
Context {n k : nat} {p h : vector} {σ : nat -> nat}.
Hypotheses (K : (0 < k < n)%nat) (P : distribution n p) (Pairs : pairs n (top n k h) (top n k p) σ).
Let t := lost n k p h.
Set Default Proof Using "K P Pairs".

Lemma sum_partner f : ∑ i < n, f (σ i) = ∑ i < n, f i.
Proof. apply Pairs. Qed.

Lemma mid_partner i : mid p σ (σ i) = mid p σ i.
Proof. unfold mid. rewrite (proj1 Pairs). lra. Qed.

Lemma dev_partner i : dev p σ (σ i) = - dev p σ i.
Proof. unfold dev. rewrite (proj1 Pairs). lra. Qed.

Lemma partner i : (i < n)%nat -> (σ i < n)%nat /\
  top n k h (σ i) = top n k p i /\ top n k p (σ i) = top n k h i /\
  (top n k h i = top n k p i -> σ i = i).
Proof.
  destruct Pairs as (Twice & _ & Each). intros (Hσ & Top & Fixed)%Each.
  destruct (Each _ Hσ) as (_ & Back & _). rewrite Twice in Back. auto.
Qed.

(** It is enough to compare two sums pair by pair. *)
Lemma sum_le_pairs f g : (forall i, (i < n)%nat -> f i + f (σ i) <= g i + g (σ i)) ->
  sum n f <= sum n g.
Proof.
  intros Each%sum_le. rewrite !sum_plus, (sum_partner f), (sum_partner g) in Each.
  change (sum n f + sum n f <= sum n g + sum n g) in Each. lra.
Qed.

Lemma sum_eq_pairs f g : (forall i, (i < n)%nat -> f i + f (σ i) = g i + g (σ i)) ->
  sum n f = sum n g.
Proof. intros Each. apply Rle_antisym; apply sum_le_pairs; intros i Hi%Each; lra. Qed.

Lemma mid_distribution : distribution n (mid p σ).
Proof.
  split.
  - intros i Hi. pose proof (proj1 P i Hi). pose proof (proj1 P _ (proj1 (partner i Hi))).
    unfold mid. lra.
  - rewrite <- (proj2 P). apply sum_eq_pairs. intros. rewrite mid_partner. unfold mid. lra.
Qed.

Lemma dev_range i : (i < n)%nat ->
  - mid p σ i <= dev p σ i <= mid p σ i /\ mid p σ i - 1 <= dev p σ i <= 1 - mid p σ i.
Proof.
  intros Hi. pose proof (distribution_range n p i P Hi).
  pose proof (distribution_range n p _ P (proj1 (partner i Hi))). unfold mid, dev. lra.
Qed.

Lemma dev_swap : ∑ i < n, dev p σ i * swap n k p h i = t.
Proof.
  apply sum_eq_pairs. intros i (_ & Hh & Hp & _)%partner.
  rewrite dev_partner. unfold swap, dev. rewrite Hh, Hp. lra.
Qed.

(** A paired label has at most 1/2. An unpaired one leaves room for the missed mass. *)
Lemma mid_small i : (i < n)%nat -> mid p σ i <= 1 / 2 \/ mid p σ i <= 1 - t.
Proof.
  intros Hi. destruct (partner i Hi) as (Hσ & Hh & _ & Fixed). unfold mid.
  destruct (bool_dec (top n k h i) (top n k p i)) as [Same|Differ].
  - right. rewrite Fixed by auto. enough (t <= sum_except n i p) as Le.
    { rewrite sum_except_eq, (proj2 P) in Le by auto. lra. }
    apply sum_le. intros j Hj%(proj1 P). destruct (Nat.eqb_spec j i) as [->|]; simpl.
    + unfold swap. rewrite Same. lra.
    + swap_cases n k p h j; lra.
  - left. pose proof (two_terms_le n (fun i => p i) i (σ i) (proj1 P) Hi Hσ ltac:(congruence))
      as Le.
    rewrite (proj2 P) in Le. lra.
Qed.

Lemma dev_squares : t ^ 2 / (2 * kappa n k) <= ∑ i < n, dev p σ i ^ 2.
Proof.
  pose proof (kappa_ge_1 n k K). set (c := t / (2 * kappa n k)).
  assert (Sum : ∑ i < n, (2 * c * (dev p σ i * swap n k p h i) - c ^ 2 * swap n k p h i ^ 2)
             <= ∑ i < n, dev p σ i ^ 2).
  { apply sum_le. intros i _. pose proof (pow2_ge_0 (dev p σ i - c * swap n k p h i)). lra. }
  distribute Sum. rewrite dev_swap in Sum.
  pose proof (Rmult_le_compat_l _ _ _ (pow2_ge_0 c) (swap_count n k p h ltac:(lia))).
  replace (t ^ 2 / _) with (2 * c * t - c ^ 2 * (2 * kappa n k)) by (unfold c; field; lra). lra.
Qed.

Lemma dev_against_scores F : (forall x y, x <= y -> F x <= F y) ->
  ∑ i < n, dev p σ i * F (h i) <= 0.
Proof.
  intros Rises. replace 0 with (∑ i < n, 0) by (rewrite sum_const; lra).
  apply sum_le_pairs. intros i Hi. destruct (partner i Hi) as (Hσ & Hh & Hp & Fixed).
  rewrite dev_partner. unfold dev.
  destruct (top n k p i) eqn:Best, (top n k h i) eqn:Chosen; try (rewrite Fixed by auto; lra).
  - pose proof (top_order n k p _ _ Hσ Best Hp).
    pose proof (Rises _ _ (top_order n k h _ _ Hi Hh Chosen)). nra.
  - pose proof (top_order n k p _ _ Hi Hp Best).
    pose proof (Rises _ _ (top_order n k h _ _ Hσ Chosen Hh)). nra.
Qed.

Lemma averaging_helps Φ : (forall x y, x <= y -> Φ (- x) <= Φ (- y)) ->
  weighted n (Constrained Φ) (fun i => 1 - mid p σ i) h
    <= weighted n (Constrained Φ) (fun i => 1 - p i) h.
Proof.
  intros Rises. apply Rminus_le.
  eapply Rle_trans; [|apply (dev_against_scores (fun x => Φ (- x)) Rises)].
  unfold weighted. rewrite <- sum_minus. apply sum_le. intros. unfold mid, dev. simpl. lra.
Qed.

End Averaged.
