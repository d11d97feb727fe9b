(** * One choice among m options: the core of Theorems 15 and 16, and of k = 1

    Option b is chosen, and option a has more merit. The competitor changes these two alone. Being
    first, b has a softmax of at least 1/m, and a score of at least 0 if the scores sum to 0: the
    step that has no counterpart for a second predicted label. Each competitor's gain is least when
    one of the two weights is 1, and is then a line in t. *)

From Topk Require Export BestRisks Entropy.

Definition one_choice m ℓ (most : R) (ψ : R -> R) := forall (p h : vector) a b,
  (a < m)%nat -> (b < m)%nat -> a <> b -> (forall i, (i < m)%nat -> 0 <= p i <= 1) ->
  p b < p a -> p a + p b <= most -> complete m ℓ h -> (forall i, (i < m)%nat -> h i <= h b) ->
  ψ (p a - p b) <= weighted_regret m ℓ (weights ℓ p) h.

(** The tangent to (1 - √(1 - t))² where the root is y. *)
Definition root_line y t := (1 - y) * (t - (1 - y)) / y.

Lemma root_line_square t : 0 < t <= 1 -> t ^ 2 / 4 <= root_line (1 - t / 2) t.
Proof. intros T. apply div_le_r; nra. Qed.

Section TwoOptions.
Variables (m : nat) (p h : vector) (a b : nat).
Hypotheses (Ha : (a < m)%nat) (Hb : (b < m)%nat) (Differ : a <> b).
Hypothesis Merit : forall i, (i < m)%nat -> 0 <= p i <= 1.
Hypothesis Better : p b < p a.
Hypothesis First : forall i, (i < m)%nat -> h i <= h b.
Let s := softmax m h.
Let t := p a - p b.

Let change (x y : R) (f : vector) i := if i =? a then x else if i =? b then y else f i.

Lemma sum_change (G : nat -> R -> R) x y f : ∑ i < m, G i (change x y f i) =
  (∑ i < m, G i (f i)) + (G a x - G a (f a)) + (G b y - G b (f b)).
Proof.
  rewrite (sum_differ_at_two m a b _ (fun i => G i (f i))); auto; unfold change.
  - rewrite !Nat.eqb_refl. destruct (Nat.eqb_spec b a); [lia|auto].
  - now intros i ->%Nat.eqb_neq ->%Nat.eqb_neq.
Qed.

Lemma merit_nonneg ℓ : nonneg m (weights ℓ p).
Proof. intros i Hi%Merit. destruct ℓ; simpl; lra. Qed.

Lemma merit_facts : 0 <= p b /\ p a <= 1 /\ 0 < t <= 1.
Proof. pose proof (Merit a Ha). pose proof (Merit b Hb). unfold t. lra. Qed.

(** ** Comp-sum losses: share the softmax of a and b anew *)

Lemma softmax_facts : 0 < s a <= s b /\ s a + s b <= 1 /\ 1 <= m * s b.
Proof.
  assert (M : (0 < m)%nat) by lia. unfold s. rewrite <- (softmax_sum m h M), <- sum_const.
  repeat split; [now apply softmax_pos|apply softmax_rises; auto| |].
  - apply (two_terms_le m (softmax m h)); auto. apply (softmax_distribution m h M).
  - apply sum_le. intros. apply softmax_rises; auto.
Qed.

Lemma share_anew {ℓ F} (Form : of_softmax ℓ F) x y : 0 < x -> 0 < y -> x + y = s a + s b ->
  p a * (F (s a) - F x) + p b * (F (s b) - F y) <= weighted_regret m ℓ p h.
Proof.
  intros X Y Same. eapply Rle_trans; [|apply (softmax_competitor Form m p h (change x y s))].
  - rewrite (sum_change (fun i q => p i * (F (s i) - F q))).
    terms _ as (fun _ : nat => 0); [rewrite sum_const|intros]; lra.
  - apply (merit_nonneg logistic).
  - intros i Hi. unfold change. destruct (i =? a), (i =? b); auto. apply softmax_pos. lia.
  - rewrite (sum_change (fun _ q => q)). unfold s at 1. rewrite softmax_sum by lia. lra.
Qed.

Lemma logistic_gain u : 0 <= u < 1 ->
  ln (1 + u) + (1 - t) * ln (1 - u) <= weighted_regret m logistic p h.
Proof.
  intros U. destruct softmax_facts as (Order & _), merit_facts as (Pb & Pa & T).
  set (mid := (s a + s b) / 2). assert (Mid : 0 < mid) by (unfold mid; lra).
  eapply Rle_trans; [|apply (share_anew logistic_softmax (mid * (1 + u)) (mid * (1 - u)));
    (nra || unfold mid; lra)].
  rewrite !ln_mult by lra.
  (* Making the two shares equal gains something, and tilting them gains the rest. *)
  assert (Equal : 0 <= p a * (ln mid - ln (s a)) + p b * (ln mid - ln (s b))).
  { pose proof (ln_le (s a) mid ltac:(lra) ltac:(unfold mid; lra)).
    pose proof (ln_le (s a * s b) (mid * mid) ltac:(nra) ltac:(unfold mid; nra)) as Le.
    rewrite !ln_mult in Le by lra. nra. }
  pose proof (ln_upper (1 + u) ltac:(lra)). pose proof (ln_upper (1 - u) ltac:(lra)).
  assert (0 <= (1 - p a) * - (ln (1 + u) + ln (1 - u))) by (apply Rmult_le_pos; lra). unfold t. lra.
Qed.

Lemma logistic_choice : t ^ 2 / 4 <= weighted_regret m logistic p h.
Proof.
  destruct merit_facts as (_ & _ & T). eapply Rle_trans; [|apply (logistic_gain (t / 2)); lra].
  pose proof (pinsker (t / 2) ltac:(lra)). unfold psi_log in *.
  pose proof (ln_upper (1 + t / 2) ltac:(lra)). pose proof (ln_upper (1 - t / 2) ltac:(lra)).
  assert (0 <= t * - (ln (1 + t / 2) + ln (1 - t / 2))) by (apply Rmult_le_pos; lra). lra.
Qed.

Lemma sum_exp_gain y : 0 < y <= 1 -> root_line y t <= weighted_regret m sum_exp p h.
Proof.
  intros Y. destruct softmax_facts as (Order & Total & _), merit_facts as (Pb & Pa & T).
  destruct (Rle_lt_dec (root_line y t) 0) as [Neg|Gains].
  { apply (Rle_trans _ _ _ Neg), regret_nonneg; [auto|apply (merit_nonneg logistic)|easy]. }
  set (S := s a + s b). assert (0 < S <= 1) by (unfold S; lra).
  eapply Rle_trans; [|apply (share_anew sum_exp_softmax (S / (1 + y)) (S * y / (1 + y)));
    (apply Rdiv_lt_0_compat; nra) || (unfold S; field; lra)].
  set (equal := (s b - s a) * (p a * s b - p b * s a) / (s a * s b * S)).
  set (spare := (1 - p a) * (1 - y) ^ 2 / y).
  apply Rle_trans with (equal + (root_line y t + spare) / S);
    [|right; unfold equal, spare, root_line, S, t; field; lra].
  assert (0 <= equal).
  { apply div_nonneg; [apply Rmult_le_pos; nra|].
    apply Rmult_lt_0_compat; [apply Rmult_lt_0_compat|]; lra. }
  assert (0 <= spare) by (apply div_nonneg; [apply Rmult_le_pos, pow2_ge_0|]; lra).
  enough (root_line y t <= (root_line y t + spare) / S) by lra. apply div_le_r; nra.
Qed.

Lemma sum_exp_choice : t ^ 2 / 4 <= weighted_regret m sum_exp p h.
Proof.
  destruct merit_facts as (_ & _ & T).
  apply (Rle_trans _ _ _ (root_line_square t T)), sum_exp_gain. lra.
Qed.

Lemma mae_choice : t / m <= weighted_regret m mae p h.
Proof.
  destruct softmax_facts as (Order & _ & Large), merit_facts as (_ & _ & T).
  apply Rle_trans with (t * s b); [apply div_le_l; [apply lt_0_INR; lia|nra]|].
  apply le_of_fractions. intros c C.
  eapply Rle_trans; [|apply (share_anew mae_softmax (s a + c * s b) ((1 - c) * s b)); nra].
  unfold t. lra.
Qed.

Lemma gce_share α u : 0 < α < 1 -> -1 <= u <= 1 ->
  s b ** α * (p a * (1 + u) ** α + p b * (1 - u) ** α - (p a + p b))
    <= α * weighted_regret m (gce α) p h.
Proof.
  intros Alpha U. destruct softmax_facts as (Order & _), merit_facts as (Pb & _).
  set (mid := (s a + s b) / 2). assert (Mid : 0 < mid) by (unfold mid; lra).
  assert (Q : distribution m (change (mid * (1 + u)) (mid * (1 - u)) s)).
  { split.
    - intros i Hi. unfold change. destruct (i =? a), (i =? b); try nra. left. apply softmax_pos.
      lia.
    - rewrite (sum_change (fun _ q => q)). unfold s at 1. rewrite softmax_sum by lia. unfold mid.
      lra. }
  pose proof (gce_competitor α Alpha m p h _ (merit_nonneg logistic) Q) as Gain.
  rewrite (sum_change (fun i q => p i * q ** α)), !power_mult in Gain by lra. fold s in Gain.
  pose proof (power_midpoint (s a) (s b) α ltac:(lra) ltac:(lra) ltac:(lra) ltac:(lra)) as Concave.
  fold mid in Concave. pose proof (power_le (s a) (s b) α ltac:(lra) ltac:(lra)).
  set (V := p a * (1 + u) ** α + p b * (1 - u) ** α).
  assert (0 <= V <= 2 * p a).
  { pose proof (bernoulli (1 + u) α ltac:(lra) ltac:(lra)). pose proof (power_nonneg (1 + u) α).
    pose proof (bernoulli (1 - u) α ltac:(lra) ltac:(lra)). pose proof (power_nonneg (1 - u) α).
    assert ((1 + u) ** α + (1 - u) ** α <= 2) by lra. unfold V. clear Gain Q. nra. }
  assert (0 <= (2 * mid ** α - s a ** α - s b ** α) * V) by (apply Rmult_le_pos; lra).
  assert (0 <= (s b ** α - s a ** α) * (2 * p a - V)) by (apply Rmult_le_pos; lra).
  unfold V in *. lra.
Qed.

(** The gain is least when the two merits add up to as much as they can. *)
Lemma gce_choice α most u : 0 < α < 1 -> -1 <= u <= 1 -> p a + p b <= most ->
  1 <= tilted α (t / most) u ->
  most * (tilted α (t / most) u - 1) / (α * m ** α) <= weighted_regret m (gce α) p h.
Proof.
  intros Alpha U Most Gains. destruct softmax_facts as (Order & _ & Large), merit_facts as (Pb & _).
  pose proof (gce_share α u Alpha U) as Share. set (gain := _ - (p a + p b)) in Share.
  assert (Least : 0 <= most * (tilted α (t / most) u - 1) <= gain).
  { split; [apply Rmult_le_pos; lra|].
    pose proof (bernoulli (1 + u) α ltac:(lra) ltac:(lra)).
    pose proof (bernoulli (1 - u) α ltac:(lra) ltac:(lra)).
    replace (most * _) with (gain - (most - p a - p b) / 2 * (2 - (1 + u) ** α - (1 - u) ** α))
      by (unfold gain, tilted, t; field; lra).
    enough (0 <= (most - p a - p b) / 2 * (2 - (1 + u) ** α - (1 - u) ** α)) by lra.
    apply Rmult_le_pos; lra. }
  apply (power_ge_1 _ α) in Large; [|lra]. rewrite power_mult in Large by (auto using pos_INR; lra).
  pose proof (power_pos m α (lt_0_INR m ltac:(lia))). apply div_le_l; [nra|].
  apply (Rmult_le_compat_l (m ** α)) in Share; [|lra].
  apply (Rmult_le_compat_l gain) in Large; lra.
Qed.

(** ** Constrained losses: move d from the score of b to that of a *)

Hypothesis Centred : ∑ i < m, h i = 0.

Lemma score_facts : h a <= h b /\ 0 <= h b.
Proof. split; [auto|now apply (highest_nonneg m h b)]. Qed.

Lemma move_score Φ d : never_negative (Constrained Φ) ->
  (1 - p a) * (Φ (- h a) - Φ (- (h a + d))) + (1 - p b) * (Φ (- h b) - Φ (- (h b - d)))
    <= weighted_regret m (Constrained Φ) (fun i => 1 - p i) h.
Proof.
  intros L. eapply Rle_trans; [|apply (gain_le_regret _ _ _ h (change (h a + d) (h b - d) h) L)].
  - unfold weighted, term. rewrite (sum_change (fun i x => (1 - p i) * Φ (- x))). lra.
  - apply (merit_nonneg hinge).
  - simpl. rewrite (sum_change (fun _ x => x)). lra.
Qed.

Lemma constrained_exp_gain y : 0 < y <= 1 ->
  root_line y t <= weighted_regret m constrained_exp (fun i => 1 - p i) h.
Proof.
  intros Y. destruct score_facts as [Order%exp_le Pos%exp_le], merit_facts as (Pb & Pa & T).
  rewrite exp_0 in Pos. destruct (Rle_lt_dec (root_line y t) 0) as [Neg|Gains].
  { apply (Rle_trans _ _ _ Neg), regret_nonneg; [auto|apply (merit_nonneg hinge)|easy]. }
  eapply Rle_trans; [|apply (move_score _ (- ln y) constrained_exp_nonneg)]. cbv beta.
  rewrite !Ropp_involutive, exp_plus, exp_minus, exp_Ropp, exp_ln by lra.
  set (spare := (1 - y) * (exp (h b) * p b * (1 - y) + (1 - p a) * (exp (h b) - exp (h a))) / y).
  apply Rle_trans with (exp (h b) * root_line y t + spare);
    [|right; unfold spare, root_line, t; field; lra].
  enough (0 <= spare) by nra. apply div_nonneg; [|lra].
  apply Rmult_le_pos; [lra|]. apply Rplus_le_le_0_compat; repeat apply Rmult_le_pos; lra.
Qed.

Lemma constrained_exp_choice : t ^ 2 / 4 <= weighted_regret m constrained_exp (fun i => 1 - p i) h.
Proof.
  destruct merit_facts as (_ & _ & T).
  apply (Rle_trans _ _ _ (root_line_square t T)), constrained_exp_gain. lra.
Qed.

Lemma squared_hinge_gain d : 0 <= d <= 1 ->
  2 * d * t - (2 - t) * d ^ 2 <= weighted_regret m squared_hinge (fun i => 1 - p i) h.
Proof.
  intros D. destruct score_facts as [Order Pos], merit_facts as (Pb & Pa & T).
  eapply Rle_trans; [|apply (move_score _ d squared_hinge_nonneg)]. cbv beta.
  rewrite (Rmax_right 0 (1 - - h b)), (Rmax_right 0 (1 - - (h b - _))) by lra.
  assert (Cost : - (2 * d * (1 + h b) + d ^ 2)
              <= Rmax 0 (1 - - h a) ^ 2 - Rmax 0 (1 - - (h a + d)) ^ 2).
  { clear - D Order Pos. unfold Rmax. repeat destruct (Rle_dec _ _); nra. }
  apply (Rmult_le_compat_l (1 - p a)) in Cost; [|lra].
  assert (0 <= d * (t * h b + d * p b)) by (apply Rmult_le_pos; nra). unfold t in *. lra.
Qed.

Lemma squared_hinge_choice : t ^ 2 / 2 <= weighted_regret m squared_hinge (fun i => 1 - p i) h.
Proof.
  destruct merit_facts as (_ & _ & T).
  eapply Rle_trans; [|apply (squared_hinge_gain (t / 2)); lra]. clear - T. nra.
Qed.

Lemma hinge_choice : t <= weighted_regret m hinge (fun i => 1 - p i) h.
Proof.
  destruct score_facts as [Order Pos], merit_facts as (Pb & Pa & T).
  eapply Rle_trans; [|apply (move_score _ 1 hinge_nonneg)]. cbv beta.
  unfold Rmax, t. repeat destruct (Rle_dec _ _); nra.
Qed.

(** Here the competitor singles out a. *)
Lemma rho_margin_choice ρ : 0 < ρ -> t <= weighted_regret m (rho_margin ρ) (fun i => 1 - p i) h.
Proof.
  intros Rho. pose proof (merit_nonneg hinge) as W. simpl in W.
  eapply Rle_trans; [|apply (gain_le_regret _ _ _ h (single_out m a ρ)); auto].
  - rewrite rho_margin_single by auto.
    pose proof (rho_margin_pays m _ h b ρ Rho W Hb (proj2 score_facts)). unfold t. simpl in *. lra.
  - now apply single_out_centred.
Qed.

End TwoOptions.

(** ** The eight losses *)

Lemma logistic_one m most : one_choice m logistic most (fun t => t ^ 2 / 4).
Proof. intros p h a b **. now apply logistic_choice. Qed.

Lemma sum_exp_one m most : one_choice m sum_exp most (fun t => t ^ 2 / 4).
Proof. intros p h a b **. now apply sum_exp_choice. Qed.

Lemma mae_one m most : one_choice m mae most (fun t => t / m).
Proof. intros p h a b **. now apply mae_choice. Qed.

Lemma constrained_exp_one m most : one_choice m constrained_exp most (fun t => t ^ 2 / 4).
Proof. intros p h a b **. now apply constrained_exp_choice. Qed.

Lemma squared_hinge_one m most : one_choice m squared_hinge most (fun t => t ^ 2 / 2).
Proof. intros p h a b **. now apply squared_hinge_choice. Qed.

Lemma hinge_one m most : one_choice m hinge most (fun t => t).
Proof. intros p h a b **. now apply hinge_choice. Qed.

Lemma rho_margin_one ρ m most : 0 < ρ -> one_choice m (rho_margin ρ) most (fun t => t).
Proof. intros Rho p h a b **. now apply rho_margin_choice. Qed.

Lemma gce_one_label α m : 0 < α < 1 -> one_choice m (gce α) 1 (psi_gce α m).
Proof.
  intros Alpha p h a b Ha Hb Differ Merit Better Most _ First.
  assert (T : 0 <= p a - p b <= 1) by (pose proof (Merit b Hb); lra). set (t := p a - p b) in *.
  destruct (tilted_attained α Alpha t T) as (u & U & Touch).
  pose proof (tilted_le α Alpha t 0 T ltac:(lra)) as AtZero. unfold tilted in AtZero.
  rewrite Rplus_0_r, Rminus_0_r, power_of_1 in AtZero.
  pose proof (gce_choice m p h a b Ha Hb Differ Merit Better First α 1 u Alpha U Most) as Gain.
  fold t in Gain. replace (t / 1) with t in Gain by lra. specialize (Gain ltac:(lra)).
  destruct (psi_gce_scale α Alpha m ltac:(lia)) as [_ Scale].
  apply (Rmult_le_compat_l (1 / (α * m ** α))) in Touch; [|lra]. unfold psi_gce. simpl. lra.
Qed.

Lemma gce_one_option α m : 0 < α < 1 ->
  one_choice m (gce α) 2 (fun t => t ^ 2 / (4 * m ** α / (1 + α))).
Proof.
  intros Alpha p h a b Ha Hb Differ Merit Better Most _ First.
  assert (T : 0 <= (p a - p b) / 2 <= 1) by (pose proof (Merit b Hb); lra).
  pose proof (tilted_diagonal α Alpha _ T) as Diagonal.
  destruct (psi_gce_scale α Alpha m ltac:(lia)) as [Large _].
  assert (0 <= α * (1 + α) / 2 * ((p a - p b) / 2) ^ 2) by (apply Rmult_le_pos; nra).
  eapply Rle_trans; [|apply (gce_choice m p h a b) with (most := 2) (u := (p a - p b) / 2); auto;
    lra].
  replace (_ / (_ / _)) with (α * (1 + α) / 4 * (p a - p b) ^ 2 / (α * m ** α)) by (field; lra).
  apply Rmult_le_compat_r; [left; apply Rinv_0_lt_compat; nra|lra].
Qed.

(** ** The top-1 loss is one choice *)

Lemma top_1_bound n ℓ ψ : (0 < n)%nat -> never_negative ℓ -> convex ψ -> ψ 0 = 0 ->
  one_choice n ℓ 1 ψ -> bound n 1 ℓ (fun t ε => ψ t <= ε).
Proof.
  intros N L Convex Zero Choice. assert (K : (0 < 1 <= n)%nat) by lia.
  apply lift; auto. intros p h P In.
  destruct (lost_nonneg n 1 p h K) as [Pos| <-]; [|rewrite Zero; auto using regret_nonneg].
  destruct (top_inhabited n 1 p K) as (a & Ha & TopA), (top_inhabited n 1 h K) as (b & Hb & TopB).
  destruct (top_one n h b p Hb TopB) as [_ First].
  rewrite (lost_one n p h a b) in * by auto. assert (a <> b) by (intros ->; lra).
  apply Choice; eauto using distribution_range; [lra|].
  destruct P as [P <-]. now apply (two_terms_le n p).
Qed.
