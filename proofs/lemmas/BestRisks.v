(** * Each regret in closed form

    A tangent inequality, summed over the labels, bounds every risk from below. A named competitor
    reaches or approaches that value. GCE is in Holder.v. *)

From Topk Require Export Holder.

Lemma regret_exact n ℓ w h g best : complete n ℓ g -> weighted n ℓ w g = best ->
  (forall f, complete n ℓ f -> best <= weighted n ℓ w f) ->
  weighted_regret n ℓ w h = weighted n ℓ w h - best.
Proof. intros In <- Least. unfold weighted_regret, regret. now rewrite (inf_attained _ _ g). Qed.

Definition all_positive n (w : vector) := forall i, (i < n)%nat -> 0 < w i.

(** ** Comp-sum losses *)

Lemma logistic_regret n p h : distribution n p -> all_positive n p ->
  weighted_regret n logistic p h = weighted n logistic p h - (∑ i < n, p i * - ln (p i)).
Proof.
  intros P Pos. pose proof (distribution_size n p P) as N. destruct P as [P Total].
  apply (regret_exact _ _ _ _ (fun i => ln (p i))); [easy| |intros f _];
    rewrite (weighted_softmax logistic_softmax).
  - apply sum_ext. intros i Hi. rewrite softmax_ln, Total by auto. do 3 f_equal. lra.
  - assert (Sum : ∑ i < n, (p i * - ln (p i) + p i)
               <= ∑ i < n, (p i * - ln (softmax n f i) + softmax n f i)).
    { apply sum_le. intros i Hi. pose proof (gibbs _ _ (P i Hi) (softmax_pos n f i N)). lra. }
    distribute Sum. rewrite softmax_sum in Sum by auto. lra.
Qed.

Lemma sum_exp_regret n p h : distribution n p -> all_positive n p ->
  weighted_regret n sum_exp p h = weighted n sum_exp p h - ((∑ i < n, sqrt (p i)) ^ 2 - 1).
Proof.
  intros P Pos. pose proof (distribution_size n p P) as N. destruct P as [P Total].
  assert (Root : all_positive n (fun i => sqrt (p i))) by (intros i Hi; apply sqrt_lt_R0; auto).
  pose proof (sum_pos n _ N Root). set (c := ∑ i < n, sqrt (p i)) in *.
  apply (regret_exact _ _ _ _ (fun i => ln (sqrt (p i)))); [easy| |intros f _];
    rewrite (weighted_softmax sum_exp_softmax).
  - terms _ as (fun i => c * sqrt (p i) - p i); [rewrite sum_minus, sum_scal; fold c; lra|].
    intros i Hi. rewrite (softmax_ln n (fun i => sqrt (p i))) by auto. fold c.
    specialize (Root i Hi).
    pose proof (sqrt_sqrt _ (P i Hi)) as Square. simpl in Root.
    set (root := sqrt (p i)) in *. rewrite <- Square. field. lra.
  - assert (Sum : ∑ i < n, (2 * c * sqrt (p i) - c ^ 2 * softmax n f i - p i)
               <= ∑ i < n, p i * (/ softmax n f i - 1)).
    { apply sum_le. intros i Hi.
      pose proof (square_tangent _ c (sqrt (p i)) (Rinv_0_lt_compat _ (softmax_pos n f i N))) as Le.
      rewrite Rinv_inv, pow2_sqrt in Le by auto. lra. }
    distribute Sum. rewrite softmax_sum in Sum by auto. fold c in Sum. lra.
Qed.

Lemma mae_regret n p h a : distribution n p -> (a < n)%nat ->
  (forall i, (i < n)%nat -> p i <= p a) ->
  weighted_regret n mae p h = p a - (∑ i < n, p i * softmax n h i).
Proof.
  intros P Ha Most. assert (N : (0 < n)%nat) by lia.
  assert (Risk : forall f, weighted n mae p f = 1 - (∑ i < n, p i * softmax n f i)).
  { intros f. rewrite (weighted_softmax mae_softmax).
    terms _ as (fun i => p i - p i * softmax n f i); [rewrite sum_minus, (proj2 P)|intros]; lra. }
  assert (Below : forall f, ∑ i < n, p i * softmax n f i <= p a).
  { intros f. rewrite <- (mean_const n _ (p a) (softmax_distribution n f N)). apply sum_le.
    intros i Hi%Most. pose proof (softmax_pos n f i N). nra. }
  apply Rle_antisym.
  - eapply Rle_trans; [apply (regret_le _ _ _ _ (1 - p a)); [easy|]|rewrite Risk; lra].
    intros f _. rewrite Risk. specialize (Below f). lra.
  - apply le_of_fractions. intros c C.
    eapply Rle_trans; [|apply (softmax_competitor mae_softmax n p h
                                 (fun i => ⟦i =? a⟧ * c + (1 - c) * softmax n h i) (proj1 P))].
    + rewrite <- (sum_single n a p Ha), <- sum_minus, <- sum_scal. apply sum_le. intros. lra.
    + intros i _. pose proof (softmax_pos n h i N). destruct (i =? a); simpl; nra.
    + rewrite sum_plus, (sum_single n a (fun _ => c)), sum_scal, softmax_sum by auto. lra.
Qed.

(** ** Constrained losses *)

Definition mean_log n (w : vector) := (∑ i < n, ln (w i)) / n.

Lemma mean_log_sum n w : (0 < n)%nat -> ∑ i < n, ln (w i) = n * mean_log n w.
Proof. intros N%at_least_1. unfold mean_log. field. lra. Qed.

Lemma constrained_exp_least n w g : (0 < n)%nat -> all_positive n w ->
  complete n constrained_exp g ->
  n * exp (mean_log n w) <= weighted n constrained_exp w g.
Proof.
  intros N Pos Centred. simpl in Centred. set (m := mean_log n w).
  assert (Sum : ∑ i < n, exp m * (1 + (ln (w i) + g i - m)) <= weighted n constrained_exp w g).
  { apply sum_le. intros i Hi. eapply Rle_trans; [apply exp_tangent|].
    simpl. rewrite exp_plus, exp_ln, Ropp_involutive by auto. lra. }
  distribute Sum. rewrite Centred, mean_log_sum in Sum by auto. fold m in Sum. lra.
Qed.

Lemma constrained_exp_regret n w h : (0 < n)%nat -> all_positive n w ->
  weighted_regret n constrained_exp w h = weighted n constrained_exp w h - n * exp (mean_log n w).
Proof.
  intros N Pos.
  apply (regret_exact _ _ _ _ (fun i => mean_log n w - ln (w i))); auto using constrained_exp_least.
  - simpl. rewrite sum_minus, sum_const, mean_log_sum by auto. lra.
  - rewrite <- sum_const. apply sum_ext. intros i Hi%Pos. simpl.
    rewrite Ropp_involutive, exp_minus, exp_ln by auto. field. lra.
Qed.

Lemma squared_hinge_tangent n w g c : all_positive n w -> complete n squared_hinge g -> 0 <= c ->
  2 * c * n - c ^ 2 * (∑ i < n, / w i) <= weighted n squared_hinge w g.
Proof.
  intros Pos Centred C. simpl in Centred.
  assert (Sum : ∑ i < n, (2 * c * (1 + g i) - c ^ 2 * / w i) <= weighted n squared_hinge w g).
  { apply sum_le. intros i Hi. eapply Rle_trans; [|apply (square_tangent _ c); auto].
    pose proof (Rmax_r 0 (1 - - g i)). nra. }
  distribute Sum. rewrite Centred in Sum. lra.
Qed.

Lemma inverses_pos n w : (0 < n)%nat -> all_positive n w -> 0 < ∑ i < n, / w i.
Proof. intros. apply sum_pos; auto using Rinv_0_lt_compat. Qed.

Lemma squared_hinge_least n w g : (0 < n)%nat -> all_positive n w -> complete n squared_hinge g ->
  n ^ 2 / (∑ i < n, / w i) <= weighted n squared_hinge w g.
Proof.
  intros N Pos Centred. pose proof (inverses_pos n w N Pos).
  eapply Rle_trans; [|apply (squared_hinge_tangent n w g (n / (∑ i < n, / w i))); auto].
  - right. field. lra.
  - apply div_nonneg; auto using pos_INR.
Qed.

(** Scores with 1 + g proportional to u. *)
Lemma squared_hinge_competitor n w u : nonneg n u -> 0 < ∑ i < n, u i ->
  exists g, complete n squared_hinge g /\
    weighted n squared_hinge w g = (n / (∑ i < n, u i)) ^ 2 * (∑ i < n, w i * u i ^ 2).
Proof.
  intros U Pos. set (c := n / (∑ i < n, u i)). exists (fun i => c * u i - 1). split.
  - simpl. rewrite sum_minus, sum_const, sum_scal. unfold c. field. lra.
  - rewrite <- sum_scal. apply sum_ext. intros i Hi%U. unfold term, squared_hinge.
    assert (0 <= c) by (apply div_nonneg; auto using pos_INR). rewrite Rmax_right; nra.
Qed.

Lemma squared_hinge_regret n w h : (0 < n)%nat -> all_positive n w ->
  weighted_regret n squared_hinge w h = weighted n squared_hinge w h - n ^ 2 / (∑ i < n, / w i).
Proof.
  intros N Pos. pose proof (inverses_pos n w N Pos).
  destruct (squared_hinge_competitor n w (fun i => / w i)) as (g & In & Risk); auto.
  { left. apply Rinv_0_lt_compat; auto. }
  apply (regret_exact _ _ _ _ g); auto using squared_hinge_least. rewrite Risk.
  terms (fun i => w i * _) as (fun i => / w i); [|intros i Hi%Pos]; field; lra.
Qed.

(** The scores that put every label but a at -ρ. *)
Definition single_out (n a : nat) ρ i := ⟦i =? a⟧ * (n * ρ) - ρ.

Lemma single_out_centred n a ρ : (a < n)%nat -> ∑ i < n, single_out n a ρ i = 0.
Proof.
  intros. unfold single_out. rewrite sum_minus, (sum_single n a (fun _ => n * ρ)), sum_const; auto.
  lra.
Qed.

Lemma hinge_regret n w h a : (a < n)%nat -> 0 <= w a -> (forall i, (i < n)%nat -> w a <= w i) ->
  weighted_regret n hinge w h = weighted n hinge w h - n * w a.
Proof.
  intros Ha Pos Least. apply (regret_exact _ _ _ _ (single_out n a 1)).
  - now apply single_out_centred.
  - rewrite <- (sum_single n a (fun i => n * w i) Ha). apply sum_ext. intros i _.
    pose proof (pos_INR n). unfold single_out. simpl.
    destruct (i =? a); simpl; rewrite Rmax_right; lra.
  - intros f Centred. simpl in Centred.
    assert (Sum : ∑ i < n, w a * (1 + f i) <= weighted n hinge w f).
    { apply sum_le. intros i Hi%Least. simpl.
      pose proof (Rmax_l 0 (1 - - f i)). pose proof (Rmax_r 0 (1 - - f i)). nra. }
    distribute Sum. rewrite Centred in Sum. lra.
Qed.

Lemma rho_margin_single n w a ρ : 0 < ρ -> (a < n)%nat ->
  weighted n (rho_margin ρ) w (single_out n a ρ) = w a.
Proof.
  intros Rho Ha. rewrite <- (sum_single n a w Ha). apply sum_ext. intros i _.
  pose proof (at_least_1 n ltac:(lia)). unfold single_out. simpl.
  replace (1 - _ / ρ) with (⟦i =? a⟧ * n) by (field; lra).
  destruct (i =? a); simpl; rewrite Rmax_right by lra; [rewrite Rmin_right|rewrite Rmin_left]; lra.
Qed.

Lemma rho_margin_pays n w h b ρ : 0 < ρ -> nonneg n w -> (b < n)%nat -> 0 <= h b ->
  w b <= weighted n (rho_margin ρ) w h.
Proof.
  intros Rho W Hb Pos. eapply Rle_trans; [|apply (term_le n _ b); auto].
  - simpl. pose proof (div_nonneg _ _ Pos Rho). rewrite Rmax_right, Rmin_right; lra.
  - intros i Hi. apply Rmult_le_pos; [auto|now apply term_nonneg].
Qed.

Lemma highest_nonneg n (h : vector) b : (b < n)%nat -> ∑ i < n, h i = 0 ->
  (forall i, (i < n)%nat -> h i <= h b) -> 0 <= h b.
Proof.
  intros Hb Centred First. pose proof (sum_le n (fun i => h i) (fun _ => h b) First) as Le.
  rewrite sum_const, Centred in Le. pose proof (at_least_1 n ltac:(lia)). nra.
Qed.

Lemma rho_margin_regret n w h ρ a : 0 < ρ -> (a < n)%nat -> 0 <= w a ->
  (forall i, (i < n)%nat -> w a <= w i) ->
  weighted_regret n (rho_margin ρ) w h = weighted n (rho_margin ρ) w h - w a.
Proof.
  intros Rho Ha Pos Least. apply (regret_exact _ _ _ _ (single_out n a ρ)).
  - now apply single_out_centred.
  - now apply rho_margin_single.
  - intros f Centred. destruct (least n (fun i => - f i)) as (b & Hb & First); [lia|].
    apply Rle_trans with (w b); auto. apply rho_margin_pays; auto; [intros i Hi%Least; lra|].
    apply (highest_nonneg n f b); auto. intros i Hi%First. lra.
Qed.
