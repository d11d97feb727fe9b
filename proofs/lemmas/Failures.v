(** * Theorems 7, 8 (α > 1/2), 13, 14, 18 and 19 fail for every 2 ≤ k < n

    Take p = (1 - t, t, 0, ..., 0), and scores (a, b, b, ..., b) with b < a. The second label loses
    the tie, so the top-k regret is t. But such scores are almost the best for the surrogate. *)

From Topk Require Export BestRisks.

Definition shape (first second rest : R) (i : nat) :=
  match i with O => first | 1%nat => second | _ => rest end.

Lemma sum_shape n f : (2 <= n)%nat -> (forall i, f (S (S i)) = f 2%nat) ->
  sum n f = f 0%nat + f 1%nat + (n - 2) * f 2%nat.
Proof.
  intros N Rest. destruct n as [|[|n]]; try lia. clear N. induction n as [|n IH]; [simpl; lra|].
  change (sum (S (S (S n))) f) with (sum (S (S n)) f + f (S (S n))).
  rewrite IH, (Rest n), !S_INR. lra.
Qed.

Lemma one_input_refutes n k ℓ (claim : R -> R -> Prop) :
  some_input n k ℓ (fun t ε => ~ claim t ε) -> ~ bound n k ℓ claim.
Proof.
  intros (p & h & P & In & False) Bound. apply False.
  specialize (Bound 1%nat (fun _ => 1) (fun _ => p) (fun _ => h)). simpl in Bound.
  rewrite !Rplus_0_l, !Rmult_1_l in Bound. apply Bound; auto. split; simpl; intros; lra.
Qed.

Section Example.
Variables n k : nat.
Hypothesis K : (2 <= k < n)%nat.
Let law t := shape (1 - t) t 0.

Ltac add_up := rewrite sum_shape by (lia || reflexivity || (intros; simpl; lra)); cbn [shape law].

Lemma sizes : 2 <= k /\ k + 1 <= n.
Proof. split; [apply at_least_2|rewrite <- S_INR; apply le_INR]; lia. Qed.

Lemma law_distribution t : 0 <= t <= 1 -> distribution n (law t).
Proof. split; [intros [|[|y]] _|add_up]; simpl; lra. Qed.

Lemma law_lost t a b : 0 < t < 1 / 2 -> b < a -> lost n k (law t) (shape a b b) = t.
Proof.
  intros T Less. pose proof sizes.
  assert (top n k (law t) 0 = true /\ top n k (law t) 1 = true /\
          top n k (shape a b b) 0 = true /\ top n k (shape a b b) 1 = false) as (P0 & P1 & H0 & H1).
  { repeat split; unfold top; add_up; unfold before; cbn [shape law Nat.ltb Nat.leb];
      destruct (Rlt_dec _ k) as [Rank|Rank]; auto; exfalso; revert Rank;
      repeat (destruct (Rlt_dec _ _); try (exfalso; lra)); simpl; lra. }
  unfold lost. add_up. unfold swap. rewrite P0, P1, H0, H1. simpl. lra.
Qed.

Lemma witness ℓ (property : R -> R -> Prop) t a b : 0 < t < 1 / 2 -> b < a ->
  never_negative ℓ -> complete n ℓ (shape a b b) ->
  (let ε := weighted_regret n ℓ (weights ℓ (law t)) (shape a b b) in 0 <= ε -> property t ε) ->
  some_input n k ℓ property.
Proof.
  intros T Less L In Property. pose proof (law_distribution t ltac:(lra)).
  exists (law t), (shape a b b).
  rewrite topk_regret_lost, law_lost, surrogate_regret_weighted by (auto; lia).
  auto 7 using regret_nonneg.
Qed.

(** Scores that give the first label almost all of the softmax. *)
Lemma confident y : 0 < y -> exists a, 0 < a /\ 1 - y <= softmax n (shape a 0 0) 0.
Proof.
  intros Y. pose proof sizes. assert (Odds : 0 < n / y) by (apply Rdiv_lt_0_compat; lra).
  exists (n / y). split; auto. unfold softmax. add_up. rewrite exp_0.
  pose proof (exp_ineq1_le (n / y)). assert (n / y * y = n) by (field; lra). apply div_le_r; nra.
Qed.

(** ** Three losses are not top-k calibrated *)

Lemma mae_not_calibrated δ : 0 < δ -> some_input n k mae (fun t ε => t = 1 / 3 /\ ε <= δ).
Proof.
  intros Delta. destruct (confident δ Delta) as (a & A & Soft).
  apply (witness mae _ (1 / 3) a 0); auto; try (lra || easy). intros ε _. split; auto.
  unfold ε. simpl weights. rewrite (mae_regret _ _ _ 0);
    [|apply law_distribution; lra|lia|intros [|[|i]] _; simpl; lra].
  add_up. pose proof (softmax_pos n (shape a 0 0) 1 ltac:(lia)). lra.
Qed.

Lemma hinge_not_calibrated : some_input n k hinge (fun t ε => t = 1 / 3 /\ ε = 0).
Proof.
  pose proof sizes. apply (witness hinge _ (1 / 3) (n - 1) (-1)); auto; try lra.
  - simpl. add_up. lra.
  - intros ε _. split; auto. unfold ε.
    rewrite (hinge_regret _ _ _ 0); [|lia|simpl; lra|intros [|[|i]] _; simpl; lra].
    unfold weighted. add_up. simpl. rewrite !Rmax_right; lra.
Qed.

Lemma rho_margin_not_calibrated ρ : 0 < ρ ->
  some_input n k (rho_margin ρ) (fun t ε => t = 1 / 3 /\ ε = 0).
Proof.
  intros Rho. pose proof sizes. apply (witness _ _ (1 / 3) ((n - 1) * ρ) (- ρ)); auto; try nra.
  - simpl. add_up. lra.
  - intros ε _. split; auto. unfold ε.
    rewrite (rho_margin_regret _ _ _ _ 0); [|auto|lia|simpl; lra|intros [|[|i]] _; simpl; lra].
    unfold weighted. add_up. simpl.
    replace (1 - - - ρ / ρ) with 0 by (field; lra).
    replace (1 - _ / ρ) with (INR n) by (field; lra).
    rewrite !Rmax_right, (Rmin_left 0), Rmin_right; lra.
Qed.

Lemma some_input_weaken {ℓ} {A B : R -> R -> Prop} : some_input n k ℓ A ->
  (forall t ε, A t ε -> B t ε) -> some_input n k ℓ B.
Proof. intros (p & h & P & In & Holds) Implies. exists p, h. auto. Qed.

Lemma theorem_7_fails : some_input n k mae (fun t ε => t > k * n * ε).
Proof.
  pose proof sizes. assert (Pos : 0 < k * n) by nra.
  apply (some_input_weaken
    (mae_not_calibrated (1 / 4 / (k * n)) ltac:(apply Rdiv_lt_0_compat; lra))).
  intros t ε [-> Small]. apply (Rmult_le_compat_l (k * n)) in Small; [|lra].
  replace (k * n * (_ / _)) with (1 / 4) in Small by (field; lra). lra.
Qed.

Lemma theorem_18_fails : some_input n k hinge (fun t ε => t > k * ε).
Proof. apply (some_input_weaken hinge_not_calibrated). intros t ε [-> ->]. lra. Qed.

Lemma theorem_19_fails ρ : 0 < ρ -> some_input n k (rho_margin ρ) (fun t ε => t > k * ε).
Proof.
  intros Rho. apply (some_input_weaken (rho_margin_not_calibrated ρ Rho)). intros t ε [-> ->]. lra.
Qed.

(** ** For the other three, ε is of smaller order than t² *)

Lemma root_bound_fails t ε c : 0 < t -> ε <= c * t ^ 2 -> c * (2 * k) ^ 2 < 1 -> t > 2 * k * sqrt ε.
Proof.
  intros T Small C. pose proof sizes.
  assert (exists u, t = 2 * k * u) as [u ->] by (exists (t / (2 * k)); field; lra).
  assert (0 < u) by nra. apply Rmult_lt_compat_l, sqrt_lt; try lra.
  apply (Rmult_lt_compat_r (u ^ 2)) in C; [lra|nra].
Qed.

Lemma odds_le t : 0 < t < 1 / 2 -> / (1 - t) <= 1 + t + 2 * t ^ 2.
Proof. intros T. replace (/ _) with (1 / (1 - t)) by lra. apply div_le_l; nra. Qed.

(** With e^b = y and t = y^n, the surrogate regret is at most 2 y t². *)
Lemma theorem_13_fails : some_input n k constrained_exp (fun t ε => t > 2 * k * sqrt ε).
Proof.
  pose proof sizes. assert (4 <= k ^ 2) by nra.
  assert (exists y, y * (16 * k ^ 2) = 1) as [y Y] by (exists (/ (16 * k ^ 2)); field; lra).
  assert (Small : 0 < y < 1 / 2) by (set (square := k ^ 2) in *; nra).
  assert (Neg : ln y < 0) by (pose proof (ln_upper y); lra). set (t := exp (n * ln y)).
  assert (T : 0 < t < 1 / 2).
  { split; [apply exp_pos|]. pose proof (exp_le (n * ln y) (ln y) ltac:(nra)) as Le.
    rewrite exp_ln in Le by lra. unfold t. lra. }
  apply (witness _ _ t (ln y - n * ln y) (ln y)); auto; [nra|simpl; add_up; lra|].
  intros ε _. apply (root_bound_fails t ε (2 * y)); try lra. unfold ε.
  rewrite constrained_exp_regret; [|lia|intros [|[|i]] _; simpl; lra].
  unfold weighted, mean_log. do 2 add_up. simpl.
  rewrite !Ropp_involutive, exp_minus, exp_ln, Rminus_0_r, ln_1 by lra. fold t.
  replace (1 - (1 - t)) with t by lra. replace (ln t) with (n * ln y) by (symmetry; apply ln_exp).
  replace (_ / n) with (ln y + ln (1 - t) / n) by (field; lra).
  pose proof (exp_tangent (ln y) (ln y + ln (1 - t) / n)) as Tangent.
  rewrite exp_ln in Tangent by lra.
  apply (Rmult_le_compat_l n) in Tangent; [|lra].
  replace (n * (y * _)) with (y * (n + ln (1 - t))) in Tangent by (field; lra).
  pose proof (ln_upper (/ (1 - t)) ltac:(apply Rinv_0_lt_compat; lra)) as Log.
  rewrite ln_Rinv in Log by lra. pose proof (odds_le t T).
  pose proof (Rmult_le_compat_l y (- ln (1 - t)) (t + 2 * t ^ 2) ltac:(lra) ltac:(lra)).
  replace (t * (y / t)) with y by (field; lra). lra.
Qed.

(** With 1 + b = c and 1 + a = c / t, the surrogate regret is at most 2 c² t². *)
Lemma theorem_14_fails : some_input n k squared_hinge (fun t ε => t > 2 * k * sqrt ε).
Proof.
  pose proof sizes. assert (exists c, c * (4 * k) = 1) as [c C] by (exists (/ (4 * k)); field; lra).
  assert (Small : 0 < c <= 1 / 8) by nra. set (z := n - (n - 1) * c).
  assert (1 <= z) by (unfold z; nra).
  assert (T : 0 < c / z < 1 / 2).
  { pose proof (Rdiv_lt_0_compat c z). pose proof (div_le_l c z (1 / 8)). lra. }
  apply (witness _ _ (c / z) (z - 1) (c - 1)); auto; [lra|simpl; add_up; unfold z; lra|].
  intros ε _. apply (root_bound_fails _ ε (2 * c ^ 2)); [lra| |nra].
  eapply Rle_trans.
  { apply regret_le; [simpl; add_up; unfold z; lra|]. intros g In.
    apply (squared_hinge_tangent n _ g c); [intros [|[|i]] _; simpl|auto|]; lra. }
  unfold weighted. do 2 add_up. cbn [weights squared_hinge term shape law].
  rewrite !Rmax_right by lra.
  pose proof (Rmult_le_compat_l _ _ _ (pow2_ge_0 c) (odds_le _ T)) as Odds.
  set (inverse := / (1 - c / z)) in *.
  apply Rle_trans with (c ^ 2 * (inverse - 1 - c / z)); [right|lra]. unfold z in *. field. lra.
Qed.

(** By Young's inequality, no scores do much better than those that ignore the second label. *)
Lemma gce_small α t : 0 < α < 1 -> 0 < t < 1 / 2 -> exists a, 0 < a /\
  α * weighted_regret n (gce α) (law t) (shape a 0 0) <= 2 * (4 * t) ** (1 / (1 - α)).
Proof.
  intros Alpha T. pose proof (power_pos (4 * t) (1 / (1 - α)) ltac:(lra)) as Pos.
  destruct (confident _ Pos) as (a & A & Soft). exists a. split; auto.
  pose proof (proj1 (law_distribution t ltac:(lra))) as W. assert (N : (0 < n)%nat) by lia.
  rewrite gce_regret by auto. destruct (holder_attained α Alpha n (law t) N W) as (q & Q & Norm).
  revert Norm. do 2 add_up. intros Norm.
  assert (Room : q 0%nat + q 1%nat <= 1)
    by (rewrite <- (proj2 Q); apply (two_terms_le n q); (apply Q || lia)).
  pose proof (proj1 Q 0%nat N) as Q0. pose proof (proj1 Q 1%nat ltac:(lia)) as Q1.
  pose proof (young α Alpha (4 * t) _ ltac:(lra) Q1).
  pose proof (Rmult_le_compat_l (1 - t) _ _ ltac:(lra) (bernoulli _ α Q0 ltac:(lra))).
  pose proof (power_ge_self _ α ltac:(lra)
    (distribution_range n _ 0 (softmax_distribution n (shape a 0 0) N) N)).
  pose proof (power_nonneg (softmax n (shape a 0 0) 1) α).
  set (small := (4 * t) ** _) in *. set (first := softmax _ _ 0 ** α) in *.
  set (second := softmax _ _ 1 ** α) in *.
  assert ((1 - t) * (1 - small) <= (1 - t) * first) by (apply Rmult_le_compat_l; lra).
  assert (0 <= α * ((1 - t) * (1 - q 0%nat) - q 1%nat / 4)) by (apply Rmult_le_pos; nra).
  assert (0 <= t * second /\ 0 <= t * small /\ 0 <= α * small)
    by (repeat split; apply Rmult_le_pos; lra).
  lra.
Qed.

Lemma small_power c a : 0 < c -> 0 < a -> exists x, 0 < x <= 1 /\ x ** a <= c.
Proof.
  intros C A. pose proof (Rmin_pos c 1 C Rlt_0_1). exists (Rmin c 1 ** (1 / a)).
  rewrite (power_power _ _ a 1), (power_1 _ 1) by (lra || field; lra).
  repeat split; auto using power_pos, Rmin_l.
  apply power_le_1; [apply div_nonneg; lra|apply Rmin_r].
Qed.

Lemma theorem_8_fails α : 1 / 2 < α < 1 ->
  some_input n k (gce α) (fun t ε => t > k * inverse (psi_gce α n) ε).
Proof.
  intros Half. assert (Alpha : 0 < α < 1) by lra. assert (N : (0 < n)%nat) by lia. pose proof sizes.
  destruct (exponent_facts α Alpha) as [? ?], (psi_gce_scale α Alpha n N) as [Large _].
  set (r := 1 / (1 - α)) in *. assert (0 < k ^ 2 * n ** α) by (apply Rmult_lt_0_compat; nra).
  destruct (small_power (α / (256 * (k ^ 2 * n ** α))) (r - 2)) as (x & X & Small);
    [apply Rdiv_lt_0_compat; lra|nra|].
  destruct (gce_small α (x / 4) Alpha ltac:(lra)) as (a & A & Regret). fold r in Regret.
  apply (witness _ _ (x / 4) a 0); [lra|auto|apply gce_nonneg; lra|easy|]. intros ε Pos.
  (* The printed bound is at most half of t. *)
  pose proof (share_range (x / 8) k ltac:(lia) ltac:(lra)) as Share.
  apply Rle_lt_trans with (k * (x / 8 / k)); [|field_simplify; lra].
  apply Rmult_le_compat_l, inverse_le; auto using psi_gce_increasing; try lra.
  rewrite psi_gce_0. split; auto. eapply Rle_trans; [|apply psi_gce_lower; auto; lra].
  apply (Rmult_le_reg_l α); [lra|]. eapply Rle_trans; [exact Regret|].
  replace (4 * (x / 4)) with x by lra.
  rewrite (power_step x r), (power_step x (r - 1)) by lra. replace (r - 1 - 1) with (r - 2) by lra.
  apply (Rmult_le_compat_l (2 * x ^ 2)) in Small; [|nra].
  replace (α * _) with (2 * x ^ 2 * (α / (256 * (k ^ 2 * n ** α)))) by (field; lra). lra.
Qed.

End Example.

Lemma not_calibrated n k : (2 <= k < n)%nat ->
  (forall δ, 0 < δ -> some_input n k mae (fun t ε => t = 1 / 3 /\ ε <= δ)) /\
  some_input n k hinge (fun t ε => t = 1 / 3 /\ ε = 0) /\
  forall ρ, 0 < ρ -> some_input n k (rho_margin ρ) (fun t ε => t = 1 / 3 /\ ε = 0).
Proof. auto using mae_not_calibrated, hinge_not_calibrated, rho_margin_not_calibrated. Qed.

Lemma no_bound_goes_to_0 n k ℓ Γ : (2 <= k < n)%nat ->
  ℓ = mae \/ ℓ = hinge \/ (exists ρ, 0 < ρ /\ ℓ = rho_margin ρ) ->
  bound n k ℓ (fun t ε => t <= Γ ε) -> forall δ, 0 < δ -> exists ε, 0 <= ε <= δ /\ 1 / 3 <= Γ ε.
Proof.
  intros K Three Bound δ Delta. destruct (not_calibrated n k K) as (Mae & Hinge & Margin).
  assert (never_negative ℓ /\ some_input n k ℓ (fun t ε => t = 1 / 3 /\ ε <= δ)) as [L Input].
  { destruct Three as [->|[->|(ρ & Rho%Margin & ->)]]; split; auto;
      (eapply some_input_weaken; [eassumption|]); cbv beta; intros; lra. }
  destruct Input as (p & h & P & In & <- & Small). exists (surrogate_regret n ℓ p h).
  split; [split; auto; rewrite surrogate_regret_weighted; auto using regret_nonneg|].
  apply Classical_Prop.NNPP. intros Breaks. revert Bound. apply one_input_refutes. now exists p, h.
Qed.
