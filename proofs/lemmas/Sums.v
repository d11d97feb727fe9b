(** * Finite sums, infima and limits *)

From Coq Require Export Lra Lia Psatz Bool.
From Topk Require Export Definitions.

(** ** Sums *)

Lemma sum_le n f g : (forall i, (i < n)%nat -> f i <= g i) -> sum n f <= sum n g.
Proof. induction n; simpl; intros Each; [lra|]. apply Rplus_le_compat; auto. Qed.

Lemma sum_ext n f g : (forall i, (i < n)%nat -> f i = g i) -> sum n f = sum n g.
Proof. induction n; simpl; intros Each; [lra|]. f_equal; auto. Qed.

Lemma sum_plus n f g : ∑ i < n, (f i + g i) = (∑ i < n, f i) + (∑ i < n, g i).
Proof. induction n; simpl; lra. Qed.

Lemma sum_minus n f g : ∑ i < n, (f i - g i) = (∑ i < n, f i) - (∑ i < n, g i).
Proof. induction n; simpl; lra. Qed.

Lemma sum_scal n c f : ∑ i < n, c * f i = c * (∑ i < n, f i).
Proof. induction n; simpl; lra. Qed.

Lemma sum_scal_r n c f : ∑ i < n, f i * c = (∑ i < n, f i) * c.
Proof. induction n; simpl; lra. Qed.

Lemma sum_const n c : ∑ i < n, c = n * c.
Proof. induction n; [simpl; lra|]. rewrite S_INR; simpl; lra. Qed.

Lemma sum_swap n m (f : nat -> nat -> R) : ∑ i < n, ∑ j < m, f i j = ∑ j < m, ∑ i < n, f i j.
Proof. induction n; simpl; [rewrite sum_const; lra|]. now rewrite sum_plus, IHn. Qed.

(** Most proofs add up an inequality over the labels, and then distribute the sum. *)
Ltac distribute H :=
  repeat (rewrite sum_plus in H || rewrite sum_minus in H
          || rewrite sum_const in H || rewrite sum_scal in H).

(** Rewrite the terms of the goal's sum [old] as [new], leaving their equality as a second goal. *)
Tactic Notation "terms" open_constr(old) "as" constr(new) := rewrite (sum_ext _ old new).

Lemma sum_nonneg n f : (forall i, (i < n)%nat -> 0 <= f i) -> 0 <= sum n f.
Proof. intros Each%sum_le. rewrite sum_const in Each. lra. Qed.

Lemma sum_pos n f : (0 < n)%nat -> (forall i, (i < n)%nat -> 0 < f i) -> 0 < sum n f.
Proof.
  destruct n; [lia|]. intros _ Each. simpl. apply Rplus_le_lt_0_compat; auto.
  apply sum_nonneg; intros; left; auto.
Qed.

Lemma indicator_range b : 0 <= ⟦b⟧ <= 1.
Proof. destruct b; simpl; lra. Qed.

Lemma sum_first n a : ∑ i < n, ⟦i <? a⟧ = Nat.min a n.
Proof.
  induction n; [now rewrite Nat.min_0_r|]. cbn [sum]. rewrite IHn.
  destruct (Nat.ltb_spec n a); cbn [indicator].
  - rewrite !Nat.min_r, S_INR by lia. lra.
  - rewrite !Nat.min_l by lia. lra.
Qed.

Lemma sum_single n a f : (a < n)%nat -> ∑ i < n, ⟦i =? a⟧ * f i = f a.
Proof.
  induction n; [lia|]. intros Ha. simpl. destruct (Nat.eqb_spec n a) as [->|]; simpl.
  - rewrite (sum_ext _ _ (fun _ => 0)), sum_const; [lra|].
    intros i Hi. destruct (Nat.eqb_spec i a); [lia|simpl; lra].
  - rewrite IHn by lia. lra.
Qed.

Lemma sum_except_eq n y f : (y < n)%nat -> sum_except n y f = (∑ i < n, f i) - f y.
Proof.
  intros Hy. rewrite <- (sum_single n y f Hy), <- sum_minus.
  apply sum_ext. intros i _. destruct (i =? y); simpl; lra.
Qed.

Lemma term_le n f a : (forall i, (i < n)%nat -> 0 <= f i) -> (a < n)%nat -> f a <= sum n f.
Proof.
  intros Each Ha. rewrite <- (sum_single n a f Ha). apply sum_le.
  intros i Hi%Each. destruct (i =? a); simpl; lra.
Qed.

Lemma two_terms_le n f a b : (forall i, (i < n)%nat -> 0 <= f i) ->
  (a < n)%nat -> (b < n)%nat -> a <> b -> f a + f b <= sum n f.
Proof.
  intros Each Ha Hb Ne. rewrite <- (sum_single n a f Ha), <- (sum_single n b f Hb), <- sum_plus.
  apply sum_le. intros i Hi%Each.
  destruct (Nat.eqb_spec i a), (Nat.eqb_spec i b); simpl; lia || lra.
Qed.

Lemma sum_differ_at_two n a b f g : (a < n)%nat -> (b < n)%nat -> a <> b ->
  (forall i, i <> a -> i <> b -> f i = g i) -> sum n f = sum n g + (f a - g a) + (f b - g b).
Proof.
  intros Ha Hb Ne Same.
  rewrite <- (sum_single n a (fun i => f i - g i) Ha), <- (sum_single n b (fun i => f i - g i) Hb).
  rewrite <- !sum_plus. apply sum_ext. intros i _.
  destruct (Nat.eqb_spec i a), (Nat.eqb_spec i b); simpl; try (lia || lra).
  rewrite Same by auto. lra.
Qed.

(** ** Distributions *)

Lemma distribution_size n p : distribution n p -> (0 < n)%nat.
Proof. destruct n; [intros [_ Total]; simpl in Total; lra|lia]. Qed.

Lemma distribution_range n p i : distribution n p -> (i < n)%nat -> 0 <= p i <= 1.
Proof. intros [Pos <-] Hi. split; [auto|now apply (term_le n p)]. Qed.

Lemma one_point : distribution 1 (fun _ => 1).
Proof. split; simpl; intros; lra. Qed.

Lemma mean_le n q f g : distribution n q -> (forall x, (x < n)%nat -> f x <= g x) ->
  ∑ x < n, q x * f x <= ∑ x < n, q x * g x.
Proof. intros [Pos _] Each. apply sum_le. intros. apply Rmult_le_compat_l; auto. Qed.

Lemma mean_const n q c : distribution n q -> ∑ x < n, q x * c = c.
Proof. intros [_ Total]. rewrite sum_scal_r, Total. lra. Qed.

Lemma mean_nonneg n q f : distribution n q -> (forall x, (x < n)%nat -> 0 <= f x) ->
  0 <= ∑ x < n, q x * f x.
Proof. intros Q Each. rewrite <- (mean_const n q 0 Q) at 1. now apply mean_le. Qed.

Lemma mean_range n q f : distribution n q -> (forall x, (x < n)%nat -> 0 <= f x <= 1) ->
  0 <= ∑ x < n, q x * f x <= 1.
Proof.
  intros Q Each. split; [apply mean_nonneg|rewrite <- (mean_const n q 1 Q); apply mean_le];
    auto; now apply Each.
Qed.

Lemma least_among n (P : nat -> bool) (f : vector) : (exists i, (i < n)%nat /\ P i = true) ->
  exists a, (a < n)%nat /\ P a = true /\ forall i, (i < n)%nat -> P i = true -> f a <= f i.
Proof.
  induction n as [|n IH]; intros (j & Hj & Pj); [lia|].
  assert (Cases : forall i, (i < S n -> i < n \/ i = n)%nat) by lia.
  destruct (Classical_Prop.classic (exists i, (i < n)%nat /\ P i = true)) as [Some|None].
  - destruct (IH Some) as (a & Ha & Pa & Least).
    destruct (Classical_Prop.classic (P n = true /\ f n < f a)) as [[Pn Less]|NotLess].
    + exists n. repeat split; auto. intros i [Hi| ->]%Cases Pi; [specialize (Least i Hi Pi)|]; lra.
    + exists a. repeat split; auto. intros i [Hi| ->]%Cases Pi; auto. apply Rnot_lt_le. tauto.
  - destruct (Cases j Hj) as [| ->]; [exfalso; eauto|].
    exists n. repeat split; auto. intros i [Hi| ->]%Cases Pi; [exfalso; eauto|lra].
Qed.

Lemma least n (f : vector) : (0 < n)%nat ->
  exists a, (a < n)%nat /\ forall i, (i < n)%nat -> f a <= f i.
Proof. intros N. destruct (least_among n (fun _ => true) f) as (a & Ha & _ & Least); eauto. Qed.

(** ** Infima *)

Lemma inf_spec {A} (set : A -> Prop) f a low : set a -> (forall b, set b -> low <= f b) ->
  low <= inf set f <= f a.
Proof.
  intros In Low. unfold inf.
  destruct (Lub.Glb_Rbar_correct (fun value => exists a, set a /\ value = f a)) as [Lower Greatest].
  specialize (Lower (f a) (ex_intro _ a (conj In eq_refl))).
  specialize (Greatest (Rbar.Finite low) ltac:(intros v (b & Hb & ->); now apply Low)).
  now destruct (Lub.Glb_Rbar _).
Qed.

Lemma inf_attained {A} (set : A -> Prop) f a : set a -> (forall b, set b -> f a <= f b) ->
  inf set f = f a.
Proof. intros In Low. pose proof (inf_spec set f a (f a) In Low). lra. Qed.

Lemma inf_is_infimum {A} (set : A -> Prop) f : (exists a, set a) ->
  (exists low, forall a, set a -> low <= f a) ->
  forall low, low <= inf set f <-> forall a, set a -> low <= f a.
Proof.
  intros [a In] [floor Floor] low. split; [|intros; now apply (inf_spec set f a)].
  intros Low b Hb. pose proof (inf_spec set f b floor Hb Floor). lra.
Qed.

Lemma inf_approached {A} (set : A -> Prop) f a δ : set a -> 0 < δ ->
  exists b, set b /\ f b <= inf set f + δ.
Proof.
  intros In Delta. apply Classical_Prop.NNPP. intros None.
  enough (inf set f + δ <= inf set f) by lra. apply (inf_spec set f a); auto.
  intros b Hb. apply Rnot_lt_le. intros Less%Rlt_le. eauto.
Qed.

Lemma regret_ext (H : vector -> Prop) C D h : (forall g, C g = D g) -> regret H C h = regret H D h.
Proof.
  intros Same. now replace D with C
    by (apply FunctionalExtensionality.functional_extensionality, Same).
Qed.

(** ** Quotients and limits *)

Lemma div_le a b c d : 0 < b -> 0 < d -> a * d <= c * b -> a / b <= c / d.
Proof. intros. apply (Rmult_le_reg_r (b * d)); [nra|]. field_simplify; lra. Qed.

Lemma div_le_l a b c : 0 < b -> a <= c * b -> a / b <= c.
Proof. intros. replace c with (c / 1) by lra. apply div_le; lra. Qed.

Lemma div_le_r a b c : 0 < b -> c * b <= a -> c <= a / b.
Proof. intros. replace c with (c / 1) by lra. apply div_le; lra. Qed.

Lemma div_nonneg a b : 0 <= a -> 0 < b -> 0 <= a / b.
Proof. intros. apply div_le_r; lra. Qed.

Lemma square_tangent w c x : 0 < w -> 2 * c * x - c ^ 2 * / w <= w * x ^ 2.
Proof.
  intros W. assert (0 <= w * (x - c / w) ^ 2) by (apply Rmult_le_pos; [lra|apply pow2_ge_0]).
  replace (w * x ^ 2) with (w * (x - c / w) ^ 2 + 2 * c * x - c ^ 2 * / w) by (field; lra). lra.
Qed.

Lemma le_of_fractions a b : (forall c, 0 < c < 1 -> c * a <= b) -> a <= b.
Proof.
  intros Each. apply Rnot_lt_le. intros Less. pose proof (Each (1 / 2) ltac:(lra)).
  assert (exists c, c * a = (a + b) / 2) as [c Hc] by (exists ((a + b) / 2 / a); field; lra).
  specialize (Each c ltac:(nra)). lra.
Qed.

Lemma le_of_margins a b : (forall δ, 0 < δ -> a <= b + δ) -> a <= b.
Proof. intros Each. apply Rnot_lt_le. intros Less. specialize (Each ((a - b) / 2)). lra. Qed.

Lemma le_sqrt t x : t ^ 2 <= x -> t <= sqrt x.
Proof. intros Le. pose proof (sqrt_pos x). pose proof (sqrt_sqrt x ltac:(nra)). nra. Qed.

Lemma sqrt_lt t x : 0 < t -> x < t ^ 2 -> sqrt x < t.
Proof.
  intros Pos Less. destruct (Rle_lt_dec x 0) as [Neg|]; [now rewrite sqrt_neg_0|].
  pose proof (sqrt_sqrt x ltac:(lra)). nra.
Qed.

Lemma at_least_1 n : (0 < n)%nat -> 1 <= n.
Proof. apply (le_INR 1). Qed.

Lemma at_least_2 n : (2 <= n)%nat -> 2 <= n.
Proof. intros Two%le_INR. simpl in Two. lra. Qed.
