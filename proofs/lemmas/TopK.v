(** * The top k labels, and Lemma 4 *)

From Topk Require Export Sums.

(** ** The tie rule picks exactly k labels, with the highest scores *)

Fixpoint count (n : nat) (P : nat -> bool) : nat :=
  match n with O => O | S m => (count m P + if P m then 1 else 0)%nat end.

Definition rank n h i := count n (fun j => before h j i).

Lemma sum_count n P : ∑ i < n, ⟦P i⟧ = count n P.
Proof. induction n; simpl; [lra|]. rewrite plus_INR, IHn. destruct (P n); simpl; lra. Qed.

Lemma top_rank n k h i : top n k h i = (rank n h i <? k).
Proof.
  unfold top, rank. rewrite sum_count.
  destruct Rlt_dec as [Less%INR_lt|More%Rnot_lt_le%INR_le]; symmetry;
    [apply Nat.ltb_lt|apply Nat.ltb_ge]; auto.
Qed.

Lemma count_le n (P Q : nat -> bool) :
  (forall i, (i < n)%nat -> P i = true -> Q i = true) -> (count n P <= count n Q)%nat.
Proof.
  induction n as [|n IH]; simpl; intros Sub; [lia|].
  specialize (IH ltac:(auto)). specialize (Sub n ltac:(lia)).
  destruct (P n); [rewrite Sub by auto|]; lia.
Qed.

Lemma count_lt n (P Q : nat -> bool) a : (forall i, P i = true -> Q i = true) ->
  (a < n)%nat -> P a = false -> Q a = true -> (count n P < count n Q)%nat.
Proof.
  intros Sub Ha Pa Qa. induction n; [lia|]. simpl. destruct (Nat.eq_dec a n) as [->|].
  - rewrite Pa, Qa. pose proof (count_le n P Q ltac:(auto)). lia.
  - specialize (Sub n). destruct (P n); [rewrite Sub by auto|]; lia.
Qed.

Lemma count_const n P b : (forall i, (i < n)%nat -> P i = b) -> count n P = if b then n else O.
Proof.
  induction n as [|n IH]; simpl; intros Each; [now destruct b|].
  rewrite IH, Each by auto. destruct b; lia.
Qed.

Ltac compare_scores :=
  unfold before; repeat destruct (Rlt_dec _ _); rewrite ?Nat.ltb_lt, ?Nat.ltb_ge; intros;
  try easy; try lia; try (exfalso; lra).

Lemma rank_lt n h i j : (j < n)%nat -> before h j i = true -> (rank n h j < rank n h i)%nat.
Proof.
  intros Hj Before. apply (count_lt _ _ _ j); auto; [intros x; revert Before|]; compare_scores.
Qed.

Lemma rank_below_n n h i : (i < n)%nat -> (rank n h i < n)%nat.
Proof.
  intros Hi. rewrite <- (count_const n (fun _ => true) true) at 2 by auto.
  apply (count_lt _ _ _ i); auto. compare_scores.
Qed.

Lemma rank_injective n h i j : (i < n)%nat -> (j < n)%nat -> rank n h i = rank n h j -> i = j.
Proof.
  intros Hi Hj Same.
  destruct (before h i j) eqn:IJ; [apply (rank_lt n) in IJ; lia|].
  destruct (before h j i) eqn:JI; [apply (rank_lt n) in JI; lia|].
  revert IJ JI. compare_scores.
Qed.

Lemma count_step n (r : nat -> nat) k : (forall i j, i < n -> j < n -> r i = r j -> i = j)%nat ->
  (count n (fun i => r i <? S k) <= count n (fun i => r i <? k) + 1)%nat.
Proof.
  induction n as [|n IH]; intros Inj; simpl; [lia|]. specialize (IH ltac:(auto)).
  destruct (Nat.ltb_spec (r n) (S k)), (Nat.ltb_spec (r n) k); try lia.
  enough (count n (fun i => r i <? S k) <= count n (fun i => r i <? k))%nat by lia.
  apply count_le. intros i Hi. rewrite !Nat.ltb_lt. specialize (Inj i n). lia.
Qed.

(** The set has 0 labels at k = 0 and n at k = n, and each step adds at most one. *)
Lemma top_size n k h : (k <= n)%nat -> ∑ i < n, ⟦top n k h i⟧ = k.
Proof.
  intros K. terms _ as (fun i => ⟦rank n h i <? k⟧); [|intros; now rewrite top_rank].
  rewrite sum_count. f_equal. set (size := fun k => count n (fun i => rank n h i <? k)).
  assert (Steps : forall a d, (size (d + a) <= size a + d)%nat).
  { induction d; simpl; [lia|].
    pose proof (count_step n (rank n h) (d + a) (rank_injective n h)). unfold size in *. lia. }
  assert (size O = O) by now apply (count_const n _ false).
  assert (size n = n) by (apply (count_const n _ true); intros; now apply Nat.ltb_lt, rank_below_n).
  pose proof (Steps O k) as Up. pose proof (Steps k (n - k)%nat) as Down.
  rewrite Nat.add_0_r in Up. rewrite Nat.sub_add in Down by auto. fold (size k). lia.
Qed.

Lemma top_order n k h i j : (j < n)%nat -> top n k h i = true -> top n k h j = false -> h j <= h i.
Proof.
  rewrite !top_rank, Nat.ltb_lt, Nat.ltb_ge. intros Hj In Out. apply Rnot_lt_le. intros Less.
  assert (Before : before h j i = true) by compare_scores. apply (rank_lt n) in Before; lia.
Qed.

Lemma top_inhabited n k h : (0 < k <= n)%nat -> exists i, (i < n)%nat /\ top n k h i = true.
Proof.
  intros [K N]. apply Classical_Prop.NNPP. intros None.
  pose proof (top_size n k h N) as Size. rewrite sum_count, (count_const n _ false) in Size.
  - apply INR_eq in Size. lia.
  - intros i Hi. apply not_true_is_false. eauto.
Qed.

Lemma threshold n k h : (0 < k <= n)%nat ->
  exists θ, forall i, (i < n)%nat -> if top n k h i then θ <= h i else h i <= θ.
Proof.
  intros K. destruct (least_among n _ h (top_inhabited n k h K)) as (a & Ha & In & Least).
  exists (h a). intros i Hi. destruct (top n k h i) eqn:Top; eauto using top_order.
Qed.

Lemma top_one n h b f : (b < n)%nat -> top n 1 h b = true ->
  ∑ i < n, ⟦top n 1 h i⟧ * f i = f b /\ forall i, (i < n)%nat -> h i <= h b.
Proof.
  intros Hb In.
  assert (Only : forall i, (i < n)%nat -> top n 1 h i = (i =? b)).
  { intros i Hi. destruct (Nat.eqb_spec i b) as [->|Ne]; auto. rewrite top_rank in *.
    pose proof (rank_injective n h i b Hi Hb). apply Nat.ltb_lt in In. apply Nat.ltb_ge. lia. }
  split.
  - rewrite <- (sum_single n b f Hb). apply sum_ext. intros. now rewrite Only.
  - intros i Hi. specialize (Only i Hi).
    destruct (Nat.eqb_spec i b); [subst; lra|now apply (top_order n 1)].
Qed.

(** If the scores never fall, then the last k labels are predicted. *)
Definition sorted (h : vector) := forall i j, (i < j)%nat -> h i <= h j.
Definition final n k i := 1 - ⟦i <? n - k⟧.

Lemma final_size n k : (k <= n)%nat -> ∑ i < n, final n k i = k.
Proof.
  intros. unfold final. rewrite sum_minus, sum_const, sum_first, Nat.min_l, minus_INR by lia. lra.
Qed.

Lemma top_sorted n k h i : sorted h -> (i < n)%nat -> top n k h i = negb (i <? n - k).
Proof.
  intros Sorted Hi. unfold top. terms _ as (fun j => final n (n - S i) j).
  - rewrite (final_size n (n - S i)) by lia.
    destruct Rlt_dec as [Less%INR_lt|More%Rnot_lt_le%INR_le], (Nat.ltb_spec i (n - k)); auto; lia.
  - intros j Hj. unfold final, before. pose proof (Sorted i j) as Up.
    pose proof (Sorted j i) as Down.
    destruct (Nat.ltb_spec j (n - (n - S i))), (Nat.ltb_spec i j); try lia;
      repeat destruct Rlt_dec; simpl; try lra; [|specialize (Up ltac:(lia)); lra].
    destruct (Nat.eq_dec j i) as [->|]; [|specialize (Down ltac:(lia))]; lra.
Qed.

(** ** Swaps

    [swap] is 1 on the labels of the best set that the prediction lacks, and -1 on those that it
    has instead. [lost] is the mass that this costs, which Lemma 4 shows to be the regret. *)

Definition swap n k p h i := ⟦top n k p i⟧ - ⟦top n k h i⟧.
Definition lost n k (p h : vector) := ∑ i < n, p i * swap n k p h i.
Definition kappa n k : R := Nat.min k (n - k).

Ltac swap_cases n k p h i :=
  unfold swap in *; destruct (top n k p i), (top n k h i); cbn [indicator] in *.

Lemma kappa_range n k : 0 <= kappa n k <= k.
Proof. split; [apply pos_INR|apply le_INR; lia]. Qed.

Lemma kappa_ge_1 n k : (0 < k < n)%nat -> 1 <= kappa n k.
Proof. intros. apply at_least_1. lia. Qed.

Lemma swap_balanced n k p h : (k <= n)%nat -> ∑ i < n, swap n k p h i = 0.
Proof. intros. unfold swap. rewrite sum_minus, !top_size by auto. lra. Qed.

Lemma swap_count n k p h : (k <= n)%nat -> ∑ i < n, swap n k p h i ^ 2 <= 2 * kappa n k.
Proof.
  intros K.
  assert (Inside : ∑ i < n, swap n k p h i ^ 2 <= ∑ i < n, (⟦top n k p i⟧ + ⟦top n k h i⟧)).
  { apply sum_le. intros i _. swap_cases n k p h i; lra. }
  assert (Outside : ∑ i < n, swap n k p h i ^ 2 <= ∑ i < n, (2 - ⟦top n k p i⟧ - ⟦top n k h i⟧)).
  { apply sum_le. intros i _. swap_cases n k p h i; lra. }
  distribute Inside. distribute Outside. rewrite !top_size in * by auto.
  unfold kappa. apply Nat.min_case; [|rewrite minus_INR by auto]; lra.
Qed.

(** The predicted labels have the largest sum of any increasing function of the scores. *)
Lemma swap_against_scores n k p h F : (0 < k <= n)%nat -> (forall x y, x <= y -> F x <= F y) ->
  ∑ i < n, F (h i) * swap n k p h i <= 0.
Proof.
  intros K Rises. destruct (threshold n k h K) as [θ Split].
  apply Rle_trans with (∑ i < n, F θ * swap n k p h i).
  - apply sum_le. intros i Hi%Split. swap_cases n k p h i; apply Rises in Hi; lra.
  - rewrite sum_scal, swap_balanced by lia. lra.
Qed.

Lemma lost_nonneg n k p h : (0 < k <= n)%nat -> 0 <= lost n k p h.
Proof.
  intros K. pose proof (swap_against_scores n k h p (fun x => x) K ltac:(auto)) as Le.
  unfold lost. terms _ as (fun i => -1 * (p i * swap n k h p i)); [|intros; unfold swap; lra].
  rewrite sum_scal. lra.
Qed.

Lemma lost_range n k p h : (0 < k <= n)%nat -> distribution n p -> 0 <= lost n k p h <= 1.
Proof.
  intros K P. split; [now apply lost_nonneg|]. rewrite <- (mean_const n p 1 P).
  apply mean_le; auto. intros i _. swap_cases n k p h i; lra.
Qed.

Lemma lost_mass n k p h :
  lost n k p h = (∑ i < n, p i * ⟦top n k p i⟧) - (∑ i < n, p i * ⟦top n k h i⟧).
Proof. rewrite <- sum_minus. apply sum_ext. intros. unfold swap. lra. Qed.

Lemma lost_all n p h : lost n n p h = 0.
Proof.
  unfold lost. terms _ as (fun _ : nat => 0); [rewrite sum_const; lra|]. intros i Hi.
  unfold swap. rewrite !top_rank, !(proj2 (Nat.ltb_lt _ _)) by now apply rank_below_n. lra.
Qed.

Lemma lost_one n p h a b : (a < n)%nat -> (b < n)%nat -> top n 1 p a = true -> top n 1 h b = true ->
  lost n 1 p h = p a - p b.
Proof.
  intros Ha Hb TopA TopB.
  rewrite <- (proj1 (top_one n p a p Ha TopA)), <- (proj1 (top_one n h b p Hb TopB)), <- sum_minus.
  apply sum_ext. intros. unfold swap. lra.
Qed.

(** ** Lemma 4 *)

Lemma topk_risk n k p h : distribution n p ->
  risk n p (topk_loss n k) h = 1 - (∑ i < n, p i * ⟦top n k h i⟧).
Proof. intros [_ <-]. rewrite <- sum_minus. apply sum_ext. intros. unfold topk_loss. lra. Qed.

Lemma lemma_4 n k H p h : (1 <= k <= n)%nat -> regular n k H -> distribution n p ->
  inf H (risk n p (topk_loss n k)) = 1 - (∑ y < n, p y * ⟦top n k p y⟧) /\
  regret H (risk n p (topk_loss n k)) h =
    (∑ y < n, p y * ⟦top n k p y⟧) - (∑ y < n, p y * ⟦top n k h y⟧).
Proof.
  intros K Regular P. destruct (Regular p) as (best & In & Same).
  assert (Best : risk n p (topk_loss n k) best = 1 - (∑ y < n, p y * ⟦top n k p y⟧)).
  { rewrite topk_risk by auto. f_equal. apply sum_ext. intros. now rewrite Same. }
  unfold regret. rewrite (inf_attained H _ best In), Best.
  - rewrite topk_risk by auto. lra.
  - intros g _. rewrite Best, topk_risk by auto.
    pose proof (lost_nonneg n k p g K) as Pos. rewrite lost_mass in Pos. lra.
Qed.

(** Centring the scores changes no prediction. *)
Lemma complete_regular n k ℓ : (0 < n)%nat -> regular n k (complete n ℓ).
Proof.
  intros N%at_least_1 g. set (mid := (∑ i < n, g i) / n). exists (fun i => g i - mid). split.
  - destruct ℓ; simpl; auto. rewrite sum_minus, sum_const. unfold mid. field. lra.
  - intros y _. unfold top. terms _ as (fun j => ⟦before g j y⟧); auto.
    intros j _. f_equal. compare_scores.
Qed.

Lemma topk_regret_lost n k ℓ p h : (0 < k <= n)%nat -> distribution n p ->
  topk_regret n k ℓ p h = lost n k p h.
Proof. intros K P. rewrite lost_mass. apply lemma_4; auto. apply complete_regular. lia. Qed.
