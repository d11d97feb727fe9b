(** * Whole models: the theorems without minimizability gaps, and Theorem 12

    The class of all models can choose its scores at each input apart, so its best risk is the mean
    of the best conditional risks. For Theorem 12, an error costs at least 1/2, and scaling up the
    realising model takes its loss to 0. *)

From Topk Require Export Selector.

(** ** The gap is never negative, and is 0 for the class of all models *)

Section Gaps.
Variables (N n : nat) (ℓ : surrogate) (q : vector) (C : nat -> vector -> R) (h : model).
Hypothesis Q : distribution N q.
Hypothesis Pos : forall x v, (x < N)%nat -> 0 <= C x v.
Hypothesis In : all_models N n ℓ h.
Let best := ∑ x < N, q x * inf (complete n ℓ) (C x).

Lemma best_le_mean g : all_models N n ℓ g -> best <= mean N q C g.
Proof. intros All. apply mean_le; auto. intros x Hx. apply (inf_spec _ _ _ 0); auto. Qed.

Lemma nearly_best δ M : 0 < δ -> (M <= N)%nat -> exists g : model, forall x, (x < M)%nat ->
  complete n ℓ (g x) /\ C x (g x) <= inf (complete n ℓ) (C x) + δ.
Proof.
  intros Delta. induction M as [|M IH]; intros Le; [exists h; lia|].
  destruct IH as [g Near]; [lia|].
  destruct (inf_approached (complete n ℓ) (C M) (h M) δ) as [v Last]; auto.
  exists (fun x => if x =? M then v else g x). intros x Hx.
  destruct (Nat.eqb_spec x M) as [->|]; [auto|apply Near; lia].
Qed.

Lemma all_models_best : inf (all_models N n ℓ) (mean N q C) = best.
Proof.
  apply Rle_antisym; [|now apply (inf_spec _ _ h); auto using best_le_mean].
  apply le_of_margins. intros δ Delta. destruct (nearly_best δ N) as [g Near]; auto.
  apply Rle_trans with (mean N q C g).
  - apply (inf_spec _ _ g best); auto using best_le_mean. intros x Hx. now apply Near.
  - unfold best. rewrite <- (mean_const N q δ Q), <- sum_plus. apply sum_le. intros x Hx.
    pose proof (proj1 Q x Hx). destruct (Near x Hx). nra.
Qed.

Lemma mean_regret : ∑ x < N, q x * regret (complete n ℓ) (C x) (h x) = mean N q C h - best.
Proof. unfold mean, best. rewrite <- sum_minus. apply sum_ext. intros. unfold regret. lra. Qed.

Lemma no_gap :
  regret (all_models N n ℓ) (mean N q C) h = ∑ x < N, q x * regret (complete n ℓ) (C x) (h x).
Proof. rewrite mean_regret. unfold regret. now rewrite all_models_best. Qed.

End Gaps.

Lemma topk_loss_nonneg n k h y : 0 <= topk_loss n k h y.
Proof. unfold topk_loss. pose proof (indicator_range (top n k h y)). lra. Qed.

Lemma risks_nonneg n N q p loss : joint n N q p -> (forall v y, 0 <= loss v y) ->
  forall x v, (x < N)%nat -> 0 <= risk n (p x) loss v.
Proof. intros [_ P] Pos x v Hx. apply mean_nonneg; auto. Qed.

Lemma without_gaps n k ℓ Γ : one_of_eight ℓ ->
  bound n k ℓ (fun t ε => t <= Γ ε) <-> estimation_bound n k ℓ (fun t ε => t <= Γ ε).
Proof.
  intros L%eight_nonneg. pose proof (topk_loss_nonneg n k) as Target.
  pose proof (fun v y => loss_nonneg n ℓ v y L) as Surrogate. split.
  - intros Bound N q p H h E J Complete Zero In. pose proof J as [Q P].
    assert (All : forall g, H g -> all_models N n ℓ g)
      by (intros g G x Hx; apply (Complete x); eauto).
    specialize (Bound N q p h Q ltac:(split; auto; now apply All)).
    unfold topk_regret, surrogate_regret in Bound. rewrite !mean_regret in Bound.
    unfold regret. rewrite Zero. unfold E, mean_risk.
    rewrite (all_models_best N n ℓ q _ h) by eauto using risks_nonneg.
    eapply Rle_trans; [|exact Bound]. apply Rplus_le_compat_l, Ropp_le_contravar.
    apply (inf_spec _ _ h); auto. intros g G. apply best_le_mean; eauto using risks_nonneg.
  - intros Bound N q p h Q Each.
    assert (J : joint n N q p) by (split; [auto|apply Each]).
    assert (In : all_models N n ℓ h) by (intros x; apply Each).
    unfold topk_regret, surrogate_regret. rewrite <- !no_gap by eauto using risks_nonneg.
    apply Bound; auto. intros x v Hx. split.
    + intros V. now exists (fun _ => v).
    + intros (g & G & <-). auto.
Qed.

Lemma selector_without_gaps n m ℓ N q p c r : one_of_eight ℓ -> joint n N q p ->
  (forall x j y, 0 <= c x j y <= 1) -> all_models N m ℓ r ->
  let excess loss := regret (all_models N m ℓ) (mean N q (fun x => risk n (p x) (loss (c x)))) r in
  excess (selector_loss m) = ∑ x < N, q x * selector_regret n m ℓ (p x) (c x) (r x) /\
  excess (cost_sensitive_loss m ℓ) = ∑ x < N, q x * cost_sensitive_regret n m ℓ (p x) (c x) (r x).
Proof.
  intros L%eight_nonneg [Q P] Costs In.
  split; apply no_gap; auto; intros x v Hx; apply mean_nonneg; auto; intros y _.
  - apply sum_nonneg. intros j _. apply Rmult_le_pos; [apply indicator_range|apply Costs].
  - pose proof (fun j => term_nonneg m ℓ v j L) as Term.
    destruct ℓ; apply sum_nonneg; intros j _; specialize (Costs x j y);
      (apply Rmult_le_pos; [lra|apply Term]).
Qed.

(** ** Theorem 12 *)

Definition odds n (h : vector) y := sum_except n y (fun j => exp (h j - h y)).

Lemma odds_terms_nonneg (h : vector) y j : 0 <= ⟦negb (j =? y)⟧ * exp (h j - h y).
Proof. apply Rmult_le_pos; [apply indicator_range|left; apply exp_pos]. Qed.

Lemma odds_nonneg n h y : 0 <= odds n h y.
Proof. apply sum_nonneg. intros. apply odds_terms_nonneg. Qed.

Lemma odds_of_error n h y : (y < n)%nat -> top n 1 h y = false -> 1 <= odds n h y.
Proof.
  intros Hy Missed. destruct (top_inhabited n 1 h) as (b & Hb & Top); [lia|].
  eapply Rle_trans; [|apply (term_le n _ b); auto using odds_terms_nonneg]. cbv beta.
  destruct (Nat.eqb_spec b y); [congruence|]. simpl.
  pose proof (top_order n 1 h b y Hy Top Missed). pose proof (exp_ineq1_le (h b - h y)). lra.
Qed.

(** All four Φ lie between that of MAE and u. *)
Lemma four_shape ℓ : one_of_four ℓ ->
  exists Φ, ℓ = CompSum Φ /\ forall u, 0 <= u -> 1 - 1 / (1 + u) <= Φ u <= u.
Proof.
  assert (Facts : forall u, 0 <= u -> let s := 1 / (1 + u) in
    0 < s <= 1 /\ 1 - s <= u /\ 1 - s <= - ln s <= u /\ ln (1 + u) = - ln s).
  { intros u U s. assert (s * (1 + u) = 1) by (unfold s; field; lra).
    assert (S : 0 < s <= 1) by nra. pose proof (ln_upper s). pose proof (ln_upper (1 + u)).
    assert (ln (1 + u) = - ln s) by (unfold s; rewrite ln_div, ln_1; lra). nra. }
  intros [->|[->|[->|(α & Alpha & ->)]]]; eexists; (split; [reflexivity|]);
    intros u U%Facts; cbv beta zeta in *; try lra.
  set (s := 1 / (1 + u)) in *. pose proof (bernoulli s α ltac:(lra) ltac:(lra)).
  pose proof (exp_ineq1_le (α * ln s)) as Tangent. rewrite <- power_exp in Tangent by lra.
  assert (1 - s <= (1 - s ** α) / α <= - ln s) by (split; [apply div_le_r|apply div_le_l]; lra).
  lra.
Qed.

Lemma scaled_odds n (h : vector) y : (forall j, (j < n)%nat -> j <> y -> h j < h y) ->
  forall σ, 0 < σ -> odds n (fun j => σ * h j) y <= / σ * sum_except n y (fun j => / (h y - h j)).
Proof.
  intros First σ Sigma. unfold odds, sum_except. rewrite <- sum_scal. apply sum_le. intros j Hj.
  destruct (Nat.eqb_spec j y) as [|Other]; simpl; [lra|]. specialize (First j Hj Other).
  replace (σ * h j - σ * h y) with (- (σ * (h y - h j))) by lra.
  rewrite !Rmult_1_l, exp_Ropp, <- Rinv_mult. pose proof (exp_ineq1_le (σ * (h y - h j))).
  apply Rinv_le_contravar; nra.
Qed.

Section Realizable.
Variables (n N : nat) (q : vector) (p : nat -> vector) (H : model -> Prop) (ℓ : surrogate).
Hypothesis Four : one_of_four ℓ.
Hypothesis Joint : joint n N q p.
Hypothesis Closed : closed_under_scaling H.
Hypothesis Realizable : realizable n N q p H.
Let E := mean_risk n N q p.

(** Two losses need only be compared where the label can occur. *)
Lemma mean_risk_le c (f g : nat -> vector) :
  (forall x y, (x < N)%nat -> (y < n)%nat -> 0 < q x * p x y -> f x y <= c * g x y) ->
  ∑ x < N, q x * (∑ y < n, p x y * f x y) <= c * (∑ x < N, q x * (∑ y < n, p x y * g x y)).
Proof.
  intros Each. rewrite <- sum_scal. apply sum_le. intros x Hx. rewrite <- !sum_scal.
  apply sum_le. intros y Hy. specialize (Each x y Hx Hy). destruct Joint as [[Q _] P].
  destruct (Rmult_le_pos _ _ (Q x Hx) (proj1 (P x Hx) y Hy)) as [Pos|Zero].
  - specialize (Each Pos). nra.
  - replace (c * _) with (q x * p x y * (c * g x y)) by lra. rewrite <- Rmult_assoc, <- Zero. lra.
Qed.

Lemma errors_cost h : 0 <= E (topk_loss n 1) h <= 2 * E (loss n ℓ) h.
Proof.
  split.
  - apply mean_nonneg; [apply Joint|]. eauto using risks_nonneg, topk_loss_nonneg.
  - apply mean_risk_le. intros x y _ Hy _. unfold topk_loss.
    destruct (top n 1 (h x) y) eqn:Top; cbn [indicator].
    + pose proof (loss_nonneg n ℓ (h x) y (eight_nonneg ℓ (or_introl Four))). lra.
    + destruct (four_shape ℓ Four) as (Φ & -> & Shape). apply odds_of_error in Top; auto.
      specialize (Shape _ (odds_nonneg n (h x) y)). simpl. fold (odds n (h x) y).
      pose proof (div_le_l 1 (1 + odds n (h x) y) (1 / 2)). lra.
Qed.

Lemma risk_vanishes δ : 0 < δ -> exists h, H h /\ E (loss n ℓ) h <= δ.
Proof.
  intros Delta. destruct Realizable as (h & In & First), (four_shape ℓ Four) as (Φ & -> & Shape).
  set (B := E (fun v y => sum_except n y (fun j => / (v y - v j))) h).
  pose proof (Rabs_pos B). pose proof (Rle_abs B). set (σ := (Rabs B + 1) / δ).
  assert (Sigma : 0 < σ) by (apply Rdiv_lt_0_compat; lra).
  exists (fun x y => σ * h x y). split; auto. apply Rle_trans with (/ σ * B).
  - apply mean_risk_le. intros x y Hx Hy Pos.
    eapply Rle_trans; [apply Shape, (odds_nonneg n (fun j => σ * h x j))|apply scaled_odds; auto].
  - rewrite Rmult_comm. apply div_le_l; auto. unfold σ. field_simplify; lra.
Qed.

Lemma best_risks_are_0 : inf H (E (loss n ℓ)) = 0 /\ inf H (E (topk_loss n 1)) = 0.
Proof.
  assert (Zero : forall C : model -> R, (forall h, 0 <= C h <= 2 * E (loss n ℓ) h) -> inf H C = 0).
  { intros C Range. destruct Realizable as (g & G & _).
    apply Rle_antisym; [|apply (inf_spec H C g); auto; intros; apply Range].
    apply le_of_margins. intros δ Delta.
    destruct (risk_vanishes (δ / 2)) as (h & In & Small); [lra|].
    pose proof (inf_spec H C h 0 In (fun b _ => proj1 (Range b))). specialize (Range h). lra. }
  split; apply Zero; intros h; pose proof (errors_cost h); lra.
Qed.

Lemma theorem_12 (h : nat -> model) :
  Un_cv (fun i => regret H (E (loss n ℓ)) (h i)) 0 ->
  Un_cv (fun i => regret H (E (topk_loss n 1)) (h i)) 0.
Proof.
  unfold regret. destruct best_risks_are_0 as [-> ->]. intros Converges δ Delta.
  destruct (Converges (δ / 2)) as [M Late]; [lra|]. exists M. intros i Hi%Late.
  pose proof (errors_cost (h i)). revert Hi. unfold R_dist. split_Rabs; lra.
Qed.

End Realizable.

(** One input, whose label is always the first. Equal scores choose the last. *)
Lemma realizable_is_not_empty n : (2 <= n)%nat -> exists N q p H h,
  joint n N q p /\ closed_under_scaling H /\ realizable n N q p H /\
  H h /\ mean_risk n N q p (topk_loss n 1) h = 1.
Proof.
  intros Two.
  exists 1%nat, (fun _ => 1), (fun _ y => ⟦y =? 0⟧ * 1), (fun _ => True), (fun _ _ => 0).
  repeat split; try apply one_point.
  - intros y _. destruct (y =? 0); simpl; lra.
  - apply (sum_single n 0 (fun _ => 1)). lia.
  - exists (fun _ y => ⟦y =? 0⟧). split; auto. intros x [|y] [|j]; simpl; intros; (lia || lra).
  - unfold mean_risk, mean, risk. cbn [sum].
    terms _ as (fun y => ⟦y =? 0⟧ * topk_loss n 1 (fun _ => 0) y); [|intros; lra].
    rewrite sum_single by lia. unfold topk_loss. rewrite top_sorted by (lia || intros ? ? _; lra).
    destruct (Nat.ltb_spec 0 (n - 1)); [simpl; lra|lia].
Qed.
