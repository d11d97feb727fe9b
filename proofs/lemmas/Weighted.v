(** * Every surrogate risk is a weighted sum

    The risk of each loss, plain or cost-sensitive, is ∑ w i * term i, where the term depends on
    the scores alone. A lower bound on a regret comes from naming a competitor: [gain_le_regret]. *)

From Topk Require Export Powers.

Definition term n ℓ (h : vector) i :=
  match ℓ with CompSum _ => loss n ℓ h i | Constrained Φ => Φ (- h i) end.
Definition weighted n ℓ (w h : vector) := ∑ i < n, w i * term n ℓ h i.
Definition weighted_regret n ℓ w := regret (complete n ℓ) (weighted n ℓ w).

(** The weights, when option i has the merit [p i]: a probability, or 1 less a mean cost. *)
Definition weights ℓ (p : vector) : vector :=
  match ℓ with CompSum _ => p | Constrained _ => fun i => 1 - p i end.

Definition nonneg n (w : vector) := forall i, (i < n)%nat -> 0 <= w i.

Lemma risk_weighted n ℓ p h : distribution n p ->
  risk n p (loss n ℓ) h = weighted n ℓ (weights ℓ p) h.
Proof.
  intros P. destruct ℓ as [Φ|Φ]; [reflexivity|]. unfold risk, weighted. simpl.
  terms _ as (fun y => p y * (∑ j < n, Φ (- h j)) - p y * Φ (- h y)).
  - rewrite sum_minus, mean_const, <- sum_minus by auto. apply sum_ext. intros. lra.
  - intros. rewrite sum_except_eq by auto. lra.
Qed.

Lemma surrogate_regret_weighted n ℓ p h : distribution n p ->
  surrogate_regret n ℓ p h = weighted_regret n ℓ (weights ℓ p) h.
Proof. intros P. apply regret_ext. intros. now apply risk_weighted. Qed.

Lemma weights_nonneg n ℓ p : distribution n p -> nonneg n (weights ℓ p).
Proof. intros P i Hi. pose proof (distribution_range n p i P Hi). destruct ℓ; simpl; lra. Qed.

(** ** No loss is negative, so every infimum exists *)

Definition never_negative ℓ :=
  match ℓ with
  | CompSum Φ => forall u, 0 <= u -> 0 <= Φ u
  | Constrained Φ => forall u, 0 <= Φ u
  end.

Lemma logistic_nonneg : never_negative logistic.
Proof. intros u U. apply ln_nonneg. lra. Qed.

Lemma sum_exp_nonneg : never_negative sum_exp.
Proof. now intros u U. Qed.

Lemma mae_nonneg : never_negative mae.
Proof. intros u U. pose proof (div_le_l 1 (1 + u) 1). lra. Qed.

Lemma gce_nonneg α : 0 < α -> never_negative (gce α).
Proof.
  intros A u U. apply Rmult_le_pos; [apply div_nonneg; lra|].
  pose proof (power_le_1 (1 / (1 + u)) α). pose proof (div_le_l 1 (1 + u) 1). lra.
Qed.

Lemma constrained_exp_nonneg : never_negative constrained_exp.
Proof. intros u. left. apply exp_pos. Qed.

Lemma squared_hinge_nonneg : never_negative squared_hinge.
Proof. intros u. apply pow2_ge_0. Qed.

Lemma hinge_nonneg : never_negative hinge.
Proof. intros u. apply Rmax_l. Qed.

Lemma rho_margin_nonneg ρ : never_negative (rho_margin ρ).
Proof. intros u. apply Rmin_glb; [apply Rmax_l|lra]. Qed.

#[export] Hint Resolve logistic_nonneg sum_exp_nonneg mae_nonneg gce_nonneg constrained_exp_nonneg
  squared_hinge_nonneg hinge_nonneg rho_margin_nonneg weights_nonneg : core.

Lemma eight_nonneg ℓ : one_of_eight ℓ -> never_negative ℓ.
Proof. intros [[->|[->|[->|(α & [] & ->)]]]|[->|[->|[->|(ρ & _ & ->)]]]]; auto. Qed.

Lemma term_nonneg n ℓ h i : never_negative ℓ -> 0 <= term n ℓ h i.
Proof.
  destruct ℓ; simpl; intros Pos; apply Pos, sum_nonneg || apply Pos. intros j _.
  apply Rmult_le_pos; [apply indicator_range|left; apply exp_pos].
Qed.

Lemma loss_nonneg n ℓ h y : never_negative ℓ -> 0 <= loss n ℓ h y.
Proof.
  destruct ℓ; [apply (term_nonneg n (CompSum Φ))|]. intros Pos. apply sum_nonneg. intros.
  apply Rmult_le_pos; [apply indicator_range|apply Pos].
Qed.

Lemma weighted_nonneg n ℓ w h : never_negative ℓ -> nonneg n w -> 0 <= weighted n ℓ w h.
Proof. intros. apply sum_nonneg. intros. apply Rmult_le_pos; auto using term_nonneg. Qed.

Lemma gain_le_regret n ℓ w h g : never_negative ℓ -> nonneg n w -> complete n ℓ g ->
  weighted n ℓ w h - weighted n ℓ w g <= weighted_regret n ℓ w h.
Proof.
  intros L W In. unfold weighted_regret, regret.
  pose proof (inf_spec _ (weighted n ℓ w) g 0 In (fun b _ => weighted_nonneg n ℓ w b L W)). lra.
Qed.

Lemma regret_nonneg n ℓ w h : never_negative ℓ -> nonneg n w -> complete n ℓ h ->
  0 <= weighted_regret n ℓ w h.
Proof. intros L W In. pose proof (gain_le_regret n ℓ w h h L W In). lra. Qed.

Lemma regret_le n ℓ w h low : complete n ℓ h ->
  (forall g, complete n ℓ g -> low <= weighted n ℓ w g) ->
  weighted_regret n ℓ w h <= weighted n ℓ w h - low.
Proof.
  intros In Low. pose proof (inf_spec _ _ h low In Low). unfold weighted_regret, regret. lra.
Qed.

(** ** A comp-sum loss is a function of the softmax *)

Lemma exp_sum_pos n (h : vector) : (0 < n)%nat -> 0 < ∑ j < n, exp (h j).
Proof. intros. apply sum_pos; auto using exp_pos. Qed.

Lemma softmax_pos n h i : (0 < n)%nat -> 0 < softmax n h i.
Proof. intros. apply Rdiv_lt_0_compat; auto using exp_pos, exp_sum_pos. Qed.

Lemma softmax_sum n h : (0 < n)%nat -> ∑ i < n, softmax n h i = 1.
Proof. intros N%(exp_sum_pos n h). unfold softmax, Rdiv. rewrite sum_scal_r. field. lra. Qed.

Lemma softmax_distribution n h : (0 < n)%nat -> distribution n (softmax n h).
Proof. split; [left; now apply softmax_pos|now apply softmax_sum]. Qed.

Lemma softmax_rises n (h : vector) x y : (0 < n)%nat -> x <= y ->
  exp x / (∑ j < n, exp (h j)) <= exp y / (∑ j < n, exp (h j)).
Proof. intros N%(exp_sum_pos n h) Le%exp_le. apply div_le; nra. Qed.

Lemma softmax_ln n (q : vector) i : (forall j, (j < n)%nat -> 0 < q j) -> (i < n)%nat ->
  softmax n (fun j => ln (q j)) i = q i / (∑ j < n, q j).
Proof. intros. unfold softmax. rewrite exp_ln, (sum_ext _ _ q); auto using exp_ln. Qed.

(** [of_softmax ℓ F] says that the loss is F of the true label's softmax. *)
Definition of_softmax ℓ (F : R -> R) :=
  never_negative ℓ /\ exists Φ, ℓ = CompSum Φ /\ forall s, 0 < s -> Φ (/ s - 1) = F s.

Lemma logistic_softmax : of_softmax logistic (fun s => - ln s).
Proof.
  split; auto. eexists. split; [easy|]. intros. cbv beta. now rewrite Rplus_minus, ln_Rinv.
Qed.

Lemma sum_exp_softmax : of_softmax sum_exp (fun s => / s - 1).
Proof. split; auto. now eexists. Qed.

Lemma mae_softmax : of_softmax mae (fun s => 1 - s).
Proof. split; auto. eexists. split; [easy|]. intros. cbv beta. field. lra. Qed.

Lemma gce_softmax α : 0 < α -> of_softmax (gce α) (fun s => (1 - s ** α) / α).
Proof.
  split; auto. eexists. split; [easy|]. intros s Pos. cbv beta.
  replace (1 / (1 + _)) with s by (field; lra). lra.
Qed.

Lemma weighted_softmax {ℓ F} (Form : of_softmax ℓ F) n w h :
  weighted n ℓ w h = ∑ i < n, w i * F (softmax n h i).
Proof.
  destruct Form as (_ & Φ & -> & Same). apply sum_ext. intros i Hi.
  rewrite <- Same by (apply softmax_pos; lia). simpl. do 2 f_equal.
  rewrite sum_except_eq, (Rminus_diag_eq (h i)), exp_0 by auto. f_equal.
  unfold softmax. rewrite Rinv_div. unfold Rdiv. rewrite <- sum_scal_r.
  apply sum_ext. intros. apply exp_minus.
Qed.

(** Any distribution without zeros is the softmax of a competitor. *)
Lemma softmax_competitor {ℓ F} (Form : of_softmax ℓ F) n w h q : nonneg n w ->
  (forall i, (i < n)%nat -> 0 < q i) -> ∑ i < n, q i = 1 ->
  ∑ i < n, w i * (F (softmax n h i) - F (q i)) <= weighted_regret n ℓ w h.
Proof.
  intros W Pos Total. eapply Rle_trans; [|apply (gain_le_regret n ℓ w h (fun i => ln (q i))); auto].
  - rewrite !(weighted_softmax Form), <- sum_minus. apply sum_le. intros i Hi.
    rewrite softmax_ln, Total by auto. replace (q i / 1) with (q i); lra.
  - apply Form.
  - now destruct Form as (_ & Φ & -> & _).
Qed.
