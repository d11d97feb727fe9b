(** * The best bounds of MAE, hinge and ρ-margin, for 2 ≤ k < n

    Let M be the largest probability, and L = (κ′ + 1) t - κ′. Each predicted label is at least
    L / κ below M, and ρ-margin pays for one of them. MAE and hinge pay a mean of M - p, whose
    weights rise with the scores. The worst are equal on a set that holds the predicted labels.

    Two inputs reach the bound. In the first, κ′ missed labels share t, and one predicted label has
    the rest. In the second, κ missed labels share everything. *)

From Topk Require Export BestRisks Logistic.

Lemma sum_le_but n b c f g : (b < n)%nat -> (forall i, (i < n)%nat -> f i <= g i) ->
  f b + c <= g b -> sum n f + c <= sum n g.
Proof.
  intros Hb Each AtB. rewrite <- (sum_single n b (fun _ => c) Hb), <- sum_plus. apply sum_le.
  intros i Hi%Each. destruct (Nat.eqb_spec i b) as [->|]; simpl; lra.
Qed.

Lemma largest n (f : vector) : (0 < n)%nat ->
  exists a, (a < n)%nat /\ forall i, (i < n)%nat -> f i <= f a.
Proof.
  intros N. destruct (least n (fun i => - f i) N) as (a & Ha & Least).
  exists a. split; auto. intros i Hi%Least. lra.
Qed.

Lemma best_mass n k (p u : vector) : (0 < k <= n)%nat -> nonneg n p ->
  (forall i, (i < n)%nat -> 0 <= u i <= 1) -> ∑ i < n, u i <= k ->
  ∑ i < n, p i * u i <= ∑ i < n, p i * ⟦top n k p i⟧.
Proof.
  intros K Pos U Few. destruct (threshold n k p K) as [θ Split].
  assert (Sum : ∑ i < n, (p i * u i - Rmax θ 0 * u i)
             <= ∑ i < n, (p i * ⟦top n k p i⟧ - Rmax θ 0 * ⟦top n k p i⟧)).
  { apply sum_le. intros i Hi. specialize (Split i Hi). specialize (U i Hi). specialize (Pos i Hi).
    apply Rmax_case_strong; destruct (top n k p i); simpl; nra. }
  distribute Sum. rewrite top_size in Sum by lia. pose proof (Rmax_r θ 0). nra.
Qed.

Definition kappa' n k : R := Nat.min (k - 1) (n - k).

Section DeadZone.
Variables n k : nat.
Hypothesis K : (2 <= k < n)%nat.
Let κ := kappa n k.
Let κ' := kappa' n k.
Let L t := (κ' + 1) * t - κ'.
Let τ := k / (κ * (k + κ)).

Lemma kappas : 1 <= κ' <= κ /\ κ <= κ' + 1 /\ κ <= k.
Proof.
  unfold κ, κ', kappa, kappa'. rewrite <- S_INR.
  repeat split; (apply (le_INR 1) || apply le_INR); lia.
Qed.

Lemma tau_facts : 0 < τ /\ τ * κ * (k + κ) = k.
Proof. pose proof kappas. split; [apply Rdiv_lt_0_compat; nra|unfold τ; field; lra]. Qed.

(** ** The bound at one input *)

Section OneInput.
Variables (p h : vector) (a : nat).
Hypothesis P : distribution n p.
Hypothesis Ha : (a < n)%nat.
Hypothesis Most : forall i, (i < n)%nat -> p i <= p a.
Let t := lost n k p h.

Lemma lost_term i : (i < n)%nat ->
  p i * swap n k p h i <= p a * missed n k p h i /\ p i * swap n k p h i <= p i.
Proof.
  intros Hi. pose proof (proj1 P i Hi). specialize (Most i Hi). unfold missed.
  swap_cases n k p h i; lra.
Qed.

Lemma lost_le_missed : t <= p a * (∑ i < n, missed n k p h i).
Proof. rewrite <- sum_scal. apply sum_le, lost_term. Qed.

Lemma fewer_missed b : (b < n)%nat -> top n k h b = true -> top n k p b = true ->
  ∑ i < n, missed n k p h i <= κ'.
Proof.
  intros Hb Ours Best. unfold κ', kappa'. apply Nat.min_case; rewrite minus_INR by lia.
  - rewrite <- (top_size n k p) at 1 by lia. apply (Rplus_le_reg_r 1). simpl. ring_simplify.
    apply (sum_le_but n b); auto; unfold missed;
      [intros i _; swap_cases n k p h i|rewrite Ours, Best; simpl]; lra.
  - pose proof (missed_count n k p h ltac:(lia)). rewrite <- minus_INR by lia.
    eapply Rle_trans; [eauto|apply le_INR; lia].
Qed.

Lemma predicted_gap b : (b < n)%nat -> top n k h b = true -> L t <= κ * (p a - p b).
Proof.
  intros Hb Ours. pose proof kappas. pose proof (proj1 P b Hb). pose proof (Most b Hb).
  assert (Rest : t + p b * (1 - swap n k p h b) <= 1).
  { rewrite <- (proj2 P) at 2. apply (sum_le_but n b); [auto|apply lost_term|lra]. }
  unfold L. unfold swap in Rest. rewrite Ours in Rest.
  destruct (top n k p b) eqn:Best; simpl in Rest.
  - pose proof (fewer_missed b Hb Ours Best). pose proof lost_le_missed.
    assert (t <= p a * κ') by nra. nra.
  - assert (Le : t + p b <= p a * (∑ i < n, missed n k p h i)).
    { rewrite <- sum_scal. apply (sum_le_but n b); [auto|apply lost_term|].
      unfold missed, swap. rewrite Ours, Best. simpl. lra. }
    pose proof (missed_count n k p h ltac:(lia)) as Count. fold κ in Count.
    assert (t + p b <= p a * κ) by nra. assert (κ * p b <= (2 * κ' + 1) * p b) by nra. nra.
Qed.

(** A small set pays for the predicted labels alone. In a large one, the mean of p is small. *)
Lemma set_gap (S : nat -> bool) : 0 <= L t -> (forall i, top n k h i = true -> S i = true) ->
  τ * L t * (∑ i < n, ⟦S i⟧) <= ∑ i < n, ⟦S i⟧ * (p a - p i).
Proof.
  intros Pos Holds. pose proof kappas as Kappas. destruct tau_facts as [Tau Product].
  set (N := ∑ i < n, ⟦S i⟧). set (gap := ∑ i < n, _). destruct (Rle_lt_dec N (k + κ)) as [Few|Many].
  - assert (Sum : ∑ i < n, L t * ⟦top n k h i⟧ <= ∑ i < n, κ * (⟦S i⟧ * (p a - p i))).
    { apply sum_le. intros i Hi. pose proof (predicted_gap i Hi) as Gap. specialize (Most i Hi).
      destruct (top n k h i) eqn:Top; [rewrite Holds
        by auto; specialize (Gap eq_refl)|destruct (S i)];
        simpl; nra. }
    distribute Sum. rewrite top_size, <- Product in Sum at 1 by lia. fold gap in Sum.
    apply Rle_trans with (τ * L t * (k + κ)); [apply Rmult_le_compat_l; nra|].
    apply (Rmult_le_reg_l κ); lra.
  - assert (Sum : ∑ i < n, (p a * ⟦S i⟧ - p i) <= gap).
    { apply sum_le. intros i Hi%(proj1 P). destruct (S i); simpl; lra. }
    distribute Sum. rewrite (proj2 P) in Sum. fold N in Sum.
    pose proof (missed_count n k p h ltac:(lia)) as Count. fold κ in Count.
    pose proof lost_le_missed. pose proof (proj1 P a Ha). assert (Share : t <= p a * κ) by nra.
    pose proof (lost_range n k p h ltac:(lia) P) as T. fold t in T.
    enough (1 <= (k + κ) * (p a - τ * L t)) as One
      by (clear - One Many Sum Kappas; set (d := p a - _) in *; assert (0 < d) by nra;
          assert (1 <= N * d) by nra; unfold d in *; lra).
    apply (Rmult_le_reg_l κ); [lra|].
    replace (κ * (_ * _)) with ((k + κ) * (p a * κ) - τ * κ * (k + κ) * L t) by lra.
    rewrite Product. unfold L. clear - Share T Kappas.
    assert (0 <= (k * κ' - κ) * (1 - t)) by (apply Rmult_le_pos; nra). nra.
Qed.

Lemma rising_mean F : (forall x y, x <= y -> 0 <= F x <= F y) -> 0 <= L t ->
  τ * L t * (∑ i < n, F (h i)) <= ∑ i < n, F (h i) * (p a - p i).
Proof.
  intros Rises Pos. destruct (threshold n k h ltac:(lia)) as [θ Split].
  set (S := fun i => top n k h i || if Rlt_dec (p a - p i) (τ * L t) then true else false).
  pose proof (set_gap S Pos ltac:(intros i Top; unfold S; now rewrite Top)) as Gap.
  assert (Sum : ∑ i < n, F θ * (⟦S i⟧ * (p a - p i) - τ * L t * ⟦S i⟧)
             <= ∑ i < n, (F (h i) * (p a - p i) - τ * L t * F (h i))).
  { apply sum_le. intros i Hi. specialize (Split i Hi). pose proof (predicted_gap i Hi) as Far.
    unfold S. destruct (top n k h i); apply Rises in Split; [|destruct Rlt_dec]; simpl; try nra.
    specialize (Far eq_refl). specialize (Most i Hi). pose proof kappas. destruct tau_facts.
    assert (τ * κ <= 1) by nra. assert (τ * L t <= τ * (κ * (p a - p i))) by nra.
    assert (τ * L t <= p a - p i) as Below by nra. clear - Below Split. nra. }
  distribute Sum. pose proof (Rises θ θ (Rle_refl θ)) as Theta. clear - Sum Gap Theta. nra.
Qed.

Lemma mae_here : 0 <= L t -> τ * L t <= weighted_regret n mae p h.
Proof.
  intros Pos. assert (N : (0 < n)%nat) by lia. rewrite (mae_regret n p h a) by auto.
  pose proof (rising_mean (fun x => exp x / (∑ j < n, exp (h j)))) as Mean.
  lapply Mean; [intros Le|]. 2: auto using softmax_rises, div_nonneg, exp_sum_pos, Rlt_le, exp_pos.
  specialize (Le Pos).
  change (τ * L t * (∑ i < n, softmax n h i) <= ∑ i < n, softmax n h i * (p a - p i)) in Le.
  rewrite (sum_ext _ (fun i => _ * (p a - p i))
    (fun i => p a * softmax n h i - p i * softmax n h i)),
    sum_minus, sum_scal, softmax_sum in Le by (auto; intros; lra). lra.
Qed.

Hypothesis Centred : ∑ i < n, h i = 0.

Lemma least_weight : 0 <= 1 - p a /\ forall i, (i < n)%nat -> 1 - p a <= 1 - p i.
Proof. pose proof (distribution_range n p a P Ha). split; [|intros i Hi%Most]; lra. Qed.

Lemma hinge_here : 0 <= L t -> n * τ * L t <= weighted_regret n hinge (fun i => 1 - p i) h.
Proof.
  intros Pos. destruct least_weight as [Weight Least]. rewrite (hinge_regret _ _ _ a) by auto.
  set (F := fun x => Rmax 0 (1 - - x)).
  pose proof (rising_mean F ltac:(intros; unfold F, Rmax; repeat destruct Rle_dec;
    lra) Pos) as Mean.
  assert (Total : ∑ i < n, (1 + h i) <= ∑ i < n, F (h i)).
  { apply sum_le. intros. pose proof (Rmax_r 0 (1 - - h i)). unfold F. lra. }
  distribute Total. rewrite Centred in Total. unfold weighted.
  terms _ as (fun i => F (h i) * (p a - p i) + (1 - p a) * F (h i));
    [|intros; unfold F; simpl; lra].
  rewrite sum_plus, sum_scal. pose proof (Rmult_le_pos _ _ (Rlt_le _ _ (proj1 tau_facts)) Pos) as C.
  set (c := τ * L t) in *. rewrite Rmult_assoc. fold c. clear - Mean Total Weight C. nra.
Qed.

Lemma rho_margin_here ρ : 0 < ρ ->
  1 / κ * L t <= weighted_regret n (rho_margin ρ) (fun i => 1 - p i) h.
Proof.
  intros Rho. destruct least_weight as [Weight Least].
  rewrite (rho_margin_regret _ _ _ _ a) by auto.
  destruct (top_inhabited n 1 h ltac:(lia)) as (b & Hb & Top).
  pose proof (highest_nonneg n h b Hb Centred (proj2 (top_one n h b h Hb Top))) as Pos.
  pose proof (rho_margin_pays n _ h b ρ Rho (weights_nonneg n hinge p P) Hb Pos) as Pays.
  assert (Ours : top n k h b = true) by (revert Top; rewrite !top_rank, !Nat.ltb_lt; lia).
  pose proof (predicted_gap b Hb Ours). pose proof kappas. cbn [weights hinge] in Pays.
  pose proof (div_le_l (L t) κ (p a - p b)). lra.
Qed.

End OneInput.

Lemma dead_zone_bound ℓ c : never_negative ℓ -> 0 <= c ->
  (forall p h a, distribution n p -> (a < n)%nat -> (forall i, (i < n)%nat -> p i <= p a) ->
     complete n ℓ h -> 0 <= L (lost n k p h) ->
     c * L (lost n k p h) <= weighted_regret n ℓ (weights ℓ p) h) ->
  bound n k ℓ (fun t ε => c * Rmax 0 (L t) <= ε).
Proof.
  intros Loss C Here. apply (weaken n k ℓ (fun t ε => c * L t <= ε)); auto; try lia.
  - apply (lift n k ℓ (fun t => c * L t)); [lia|apply convex_scale, convex_affine; auto|].
    intros p h P In. destruct (largest n p) as (a & Ha & Most); [lia|].
    destruct (Rle_lt_dec 0 (L (lost n k p h))); [eauto|].
    apply Rle_trans with 0; [nra|auto using regret_nonneg].
  - intros t ε _. apply Rmax_case; lra.
Qed.

(** ** Nothing larger is true. The scores are sorted, so the last k labels are predicted. *)

Definition at_most ℓ p e := forall δ, 0 < δ ->
  exists h, sorted h /\ complete n ℓ h /\ weighted_regret n ℓ (weights ℓ p) h <= e + δ.

Lemma final_sorted J c d : 0 <= c -> sorted (fun i => c * final n J i - d).
Proof.
  intros C i j Less. unfold final.
  destruct (Nat.ltb_spec i (n - J)), (Nat.ltb_spec j (n - J)); simpl; lia || lra.
Qed.

Section Scores.
Variables (p : vector) (M : R) (J : nat).
Hypothesis P : distribution n p.
Hypothesis Below : forall i, (i < n)%nat -> p i <= M.
Hypothesis Size : (1 <= J <= n)%nat.
Let mass := ∑ i < n, p i * final n J i.

Lemma mae_at_most e : M - mass / J <= e -> at_most mae p e.
Proof.
  intros E δ Delta. pose proof (at_least_1 J (proj1 Size)). pose proof (le_INR _ _ (proj2 Size)).
  destruct (largest n p) as (a & Ha & Most); [lia|]. pose proof (Below a Ha).
  assert (exists x, δ * x = n) as [x X] by (exists (n / δ); field; lra). assert (0 < x) by nra.
  set (h := fun i => ln (1 + x) * final n J i - 0). exists h.
  split; [apply final_sorted, ln_nonneg; lra|split; [easy|]].
  assert (Exp : forall i, exp (h i) = 1 + x * final n J i).
  { intros i. unfold h, final. destruct (i <? n - J); simpl;
      rewrite !Rminus_0_r, ?Rminus_eq_0, ?Rmult_0_r, ?Rmult_1_r, ?exp_0, ?exp_ln; lra. }
  assert (Sum : ∑ i < n, (/ J * (p i * final n J i) - δ * p i) <= ∑ i < n, p i * softmax n h i).
  { apply sum_le. intros i Hi%(proj1 P). enough (final n J i / J - δ <= softmax n h i) by nra.
    unfold softmax. rewrite (sum_ext _ _ _ (fun i _ => Exp i)), Exp, sum_plus, sum_const, sum_scal.
    rewrite (final_size n J) by lia. apply div_le_r; [nra|].
    assert (/ J * J = 1) by (field; lra). assert (0 < / J <= 1) by nra.
    unfold final, Rdiv. destruct (i <? n - J); simpl; nra. }
  distribute Sum. rewrite (proj2 P) in Sum. fold mass in Sum.
  simpl weights. rewrite (mae_regret n p h a) by auto. lra.
Qed.

Lemma constrained_at_most Φ ρ high e : 0 < ρ -> Φ ρ = 0 -> Φ (ρ - ρ * n / J) = high ->
  (forall a h, (a < n)%nat -> (forall i, (i < n)%nat -> p i <= p a) ->
     weighted n (Constrained Φ) (fun i => 1 - p i) h = high * (J - mass) ->
     weighted_regret n (Constrained Φ) (fun i => 1 - p i) h <= e) ->
  at_most (Constrained Φ) p e.
Proof.
  intros Rho Low High Regret δ Delta. pose proof (at_least_1 J (proj1 Size)).
  pose proof (pos_INR n).
  destruct (largest n p) as (a & Ha & Most); [lia|].
  exists (fun i => ρ * n / J * final n J i - ρ). split; [apply final_sorted, div_nonneg; nra|split].
  - simpl. rewrite sum_minus, sum_const, sum_scal, (final_size n J) by lia. field. lra.
  - eapply Rle_trans; [apply (Regret a); auto|lra].
    replace (J - mass) with (∑ i < n, (final n J i - p i * final n J i))
      by (rewrite sum_minus, (final_size n J) by lia; easy).
    rewrite <- sum_scal.
    apply sum_ext. intros i _. unfold term, final. destruct (i <? n - J); cbn [indicator].
    + replace (- _) with ρ by lra. rewrite Low. lra.
    + replace (- _) with (ρ - ρ * n / J) by lra. rewrite High. lra.
Qed.

Lemma hinge_at_most e : n * (M - mass / J) <= e -> at_most hinge p e.
Proof.
  intros E. pose proof (at_least_1 J (proj1 Size)). pose proof (pos_INR n).
  pose proof (div_nonneg n J).
  apply (constrained_at_most _ 1 (n / J)); rewrite ?Rmax_right; try lra.
  intros a h Ha Most Risk. destruct (least_weight p a P Ha Most). pose proof (Below a Ha).
  fold hinge in *. rewrite (hinge_regret _ _ _ a), Risk by auto.
  replace (n / J * _) with (n - n * (mass / J)) by (field; lra). nra.
Qed.

Lemma rho_margin_at_most ρ e : 0 < ρ -> J = 1%nat -> M - mass <= e -> at_most (rho_margin ρ) p e.
Proof.
  intros Rho One E. pose proof (at_least_1 n ltac:(lia)). apply (f_equal INR) in One. simpl in One.
  apply (constrained_at_most _ ρ 1); auto.
  - replace (1 - _) with 0 by (field; lra). rewrite Rmax_right, Rmin_left; lra.
  - replace (1 - _) with (INR n) by (rewrite One; field; lra). rewrite Rmax_right, Rmin_right; lra.
  - intros a h Ha Most Risk. destruct (least_weight p a P Ha Most). pose proof (Below a Ha).
    fold (rho_margin ρ) in *. rewrite (rho_margin_regret _ _ _ _ a), Risk by auto. lra.
Qed.

End Scores.

(** The j labels before the predicted ones share t, and the last label has the rest. *)
Definition block j i := final n (k + j) i - final n k i.
Definition spread (j : nat) t i := t / j * block j i + (1 - t) * final n 1 i.

Section Law.
Variables (j : nat) (t : R).
Hypothesis Size : (1 <= j <= n - k)%nat.
Hypothesis T : 0 <= t <= 1.

Ltac positions :=
  unfold spread, block, final;
  repeat match goal with |- context [?a <? ?b] => destruct (Nat.ltb_spec a b); try lia end;
  cbn [indicator negb].

Lemma block_size : ∑ i < n, block j i = j.
Proof. unfold block. rewrite sum_minus, !final_size, plus_INR by lia. lra. Qed.

Lemma spread_range M : t <= M * j -> 1 - t <= M -> forall i, 0 <= spread j t i <= M.
Proof.
  intros Share Rest i. pose proof (at_least_1 j (proj1 Size)).
  pose proof (div_nonneg t j). pose proof (div_le_l t j M). positions; lra.
Qed.

Lemma spread_distribution : distribution n (spread j t).
Proof.
  pose proof (at_least_1 j (proj1 Size)). split; [intros; apply (spread_range 1); lra|].
  unfold spread. rewrite sum_plus, !sum_scal, block_size, (final_size n 1) by lia. simpl. field.
  lra.
Qed.

Lemma spread_inside J : (1 <= J <= k)%nat -> ∑ i < n, spread j t i * final n J i = 1 - t.
Proof.
  intros Inside. terms _ as (fun i => (1 - t) * final n 1 i); [|intros; positions; lra].
  rewrite sum_scal, (final_size n 1) by lia. simpl. lra.
Qed.

Lemma spread_around : ∑ i < n, spread j t i * final n (k + j) i = 1.
Proof. rewrite <- (proj2 spread_distribution). apply sum_ext. intros. positions; lra. Qed.

Lemma spread_lost h : (j < k)%nat \/ (j <= k)%nat /\ t = 1 -> sorted h ->
  lost n k (spread j t) h = t.
Proof.
  intros Fits Sorted. pose proof spread_distribution as P. rewrite lost_mass.
  terms (fun i => _ * ⟦top n k h i⟧) as (fun i => spread j t i * final n k i);
    [|intros; rewrite top_sorted by auto; positions; lra].
  rewrite spread_inside by lia.
  enough (∑ i < n, spread j t i * ⟦top n k (spread j t) i⟧ = 1) by lra.
  apply Rle_antisym; [apply mean_range; auto using indicator_range|].
  assert (exists c, (c = 1 \/ c = 0 /\ t = 1) /\ j + c <= k) as (c & Last & Few).
  { destruct Fits as [Less%le_INR|[Le%le_INR One]]; [rewrite S_INR in Less; exists 1|exists 0];
      lra. }
  eapply Rle_trans; [|apply (best_mass n k _ (fun i => block j i + c * final n 1 i));
    [lia|exact (proj1 P)|..]].
  - rewrite <- (proj2 P) at 1. apply sum_le. intros i _.
    destruct Last as [->|[-> One]]; positions; lra.
  - intros i _. positions; lra.
  - rewrite sum_plus, sum_scal, block_size, (final_size n 1) by lia. simpl. lra.
Qed.

End Law.

Definition approached ℓ t e := forall δ, 0 < δ -> some_input n k ℓ (fun s ε => s = t /\ ε <= e + δ).

Lemma spread_approached ℓ j t e : (1 <= j <= n - k)%nat -> 0 <= t <= 1 ->
  (j < k)%nat \/ (j <= k)%nat /\ t = 1 -> at_most ℓ (spread j t) e -> approached ℓ t e.
Proof.
  intros Size T Fits Small δ (h & Sorted & In & Regret)%Small.
  pose proof (spread_distribution j t Size T). exists (spread j t), h.
  rewrite topk_regret_lost, spread_lost, surrogate_regret_weighted by (auto; lia). auto.
Qed.

Lemma chord ℓ φ t1 e1 t2 e2 w : bound n k ℓ (fun t ε => φ t <= ε) ->
  approached ℓ t1 e1 -> approached ℓ t2 e2 -> 0 <= w <= 1 ->
  φ ((1 - w) * t1 + w * t2) <= (1 - w) * e1 + w * e2.
Proof.
  intros Bound One Two W. apply le_of_margins. intros δ Delta.
  destruct (One δ Delta) as (p1 & h1 & P1 & In1 & <- & E1),
    (Two δ Delta) as (p2 & h2 & P2 & In2 & <- & E2).
  specialize (Bound 2%nat (fun x => if x =? 0 then 1 - w else w)
    (fun x => if x =? 0 then p1 else p2)
    (fun x => if x =? 0 then h1 else h2)). simpl in Bound. rewrite !Rplus_0_l in Bound.
  eapply Rle_trans; [apply Bound|nra].
  - split; [intros [|] _|]; simpl; lra.
  - intros [|] _; auto.
Qed.

Lemma dead_zone_best ℓ c : bound n k ℓ (fun t ε => c * Rmax 0 (L t) <= ε) ->
  (forall p M, distribution n p -> (forall i, (i < n)%nat -> p i <= M) ->
     ∑ i < n, p i * final n 1 i = M -> at_most ℓ p 0) ->
  at_most ℓ (spread (Nat.min k (n - k)) 1) c ->
  best_bound (bound n k ℓ) (fun t => c * Rmax 0 (L t)).
Proof.
  intros Holds Free Full. split; auto. intros φ Bound t T. pose proof kappas.
  apply spread_approached in Full; [|lia|lra|right; split; [lia|auto]].
  assert (Zone : forall s, 0 <= s -> L s <= 0 -> approached ℓ s 0).
  { unfold L. intros s S Inside. assert (0 <= s <= 1) by nra.
    apply (spread_approached ℓ (Nat.min (k - 1) (n - k))); [lia|auto|lia|].
    apply (Free _ (1 - s)); [apply spread_distribution|intros;
      apply spread_range|apply spread_inside];
      fold (kappa' n k) κ'; lia || lra. }
  apply Rmax_case_strong; intros Side.
  - pose proof (chord ℓ φ _ _ _ _ 0 Bound (Zone t (proj1 T) Side) Full ltac:(lra)) as Le.
    replace (_ * t + _) with t in Le; lra.
  - specialize (Zone (κ' / (κ' + 1)) ltac:(apply div_nonneg; lra) ltac:(right; unfold L; field;
      lra)).
    pose proof (chord ℓ φ _ _ _ _ (L t) Bound Zone Full ltac:(unfold L in *; nra)) as Le.
    replace (_ * (κ' / _) + _) with t in Le by (unfold L; field; lra). lra.
Qed.

Lemma dead_zone :
  best_bound (bound n k mae) (fun t => τ * Rmax 0 (L t)) /\
  best_bound (bound n k hinge) (fun t => n * τ * Rmax 0 (L t)) /\
  forall ρ, 0 < ρ -> best_bound (bound n k (rho_margin ρ)) (fun t => 1 / κ * Rmax 0 (L t)).
Proof.
  pose proof kappas. destruct tau_facts as [Tau _]. pose proof (pos_INR n).
  set (j := Nat.min k (n - k)). assert (Size : (1 <= j <= n - k)%nat) by lia.
  assert (0 < 1 / κ) by (apply Rdiv_lt_0_compat; lra).
  pose proof (spread_distribution j 1 Size ltac:(lra)) as P.
  assert (Below : forall i, (i < n)%nat -> spread j 1 i <= 1 / κ).
  { intros. apply spread_range; auto; try lra. change (INR j) with κ. right. field. lra. }
  assert (End : 1 / κ - (∑ i < n, spread j 1 i * final n (k + j) i) / (k + j)%nat = τ).
  { rewrite spread_around, plus_INR by (auto; lra). change (INR j) with κ. unfold τ. field. lra. }
  split; [|split; [|intros ρ Rho]]; apply dead_zone_best.
  - apply dead_zone_bound; [auto|lra|eauto using mae_here].
  - intros p M Valid Most Mass. apply (mae_at_most p M 1); auto; [lia|simpl; lra].
  - apply (mae_at_most _ _ (k + j) P Below); [lia|lra].
  - apply dead_zone_bound; [auto|nra|intros; eapply hinge_here; eauto].
  - intros p M Valid Most Mass. apply (hinge_at_most p M 1); auto; [lia|rewrite Mass; simpl; lra].
  - apply (hinge_at_most _ _ (k + j) P Below); [lia|rewrite End; lra].
  - apply dead_zone_bound; [auto|lra|intros; eapply rho_margin_here; eauto].
  - intros p M Valid Most Mass. apply (rho_margin_at_most p M 1); auto; [lia|lra].
  - apply (rho_margin_at_most _ _ 1 P Below); auto; [lia|]. rewrite spread_inside by (lia || lra).
    lra.
Qed.

End DeadZone.
