(** * Hölder's inequality, the regret of GCE, and the function of Theorem 8 *)

From Topk Require Export Lift.

Section Exponent.
Variable α : R.
Hypothesis Alpha : 0 < α < 1.
Let r := 1 / (1 - α).

Lemma exponent_facts : 1 < r /\ r * (1 - α) = 1.
Proof. assert (r * (1 - α) = 1) by (unfold r; field; lra). nra. Qed.

Definition r_norm n (w : vector) := (∑ i < n, w i ** r) ** (1 - α).

Lemma young x q : 0 <= x -> 0 <= q -> x * q ** α <= α * q + (1 - α) * x ** r.
Proof.
  intros X Q. pose proof exponent_facts.
  pose proof (am_gm q (x ** r) α Q (power_nonneg _ _) ltac:(lra)) as Le.
  rewrite (power_power x _ _ 1), (power_1 x 1) in Le; lra.
Qed.

Lemma holder n w q : nonneg n w -> distribution n q -> ∑ i < n, w i * q i ** α <= r_norm n w.
Proof.
  intros W [Pos Total]. pose proof exponent_facts. unfold r_norm.
  destruct (sum_nonneg n (fun i => w i ** r) (fun i _ => power_nonneg _ _)) as [A|Zero].
  - set (total := ∑ i < n, w i ** r) in *. pose proof (power_pos total (1 - α) A) as Norm.
    assert (Sum : ∑ i < n, / total ** (1 - α) * (w i * q i ** α)
               <= ∑ i < n, (α * q i + (1 - α) / total * w i ** r)).
    { apply sum_le. intros i Hi.
      pose proof (young _ _ (div_nonneg _ _ (W i Hi) Norm) (Pos i Hi)) as Le.
      rewrite power_div, (power_power total _ _ 1), (power_1 total 1) in Le by (auto; lra). lra. }
    distribute Sum. fold total in Sum. rewrite Total in Sum.
    replace (α * 1 + _) with (/ total ** (1 - α) * total ** (1 - α)) in Sum by (field; lra).
    apply Rmult_le_reg_l in Sum; auto using Rinv_0_lt_compat.
  - terms (fun i => w i * q i ** α) as (fun _ : nat => 0).
    + rewrite sum_const, Rmult_0_r. apply power_nonneg.
    + intros i Hi. destruct (W i Hi) as [Wi%(power_pos _ r)| <-]; [|lra].
      pose proof (term_le n (fun i => w i ** r) i (fun i _ => power_nonneg _ _) Hi). simpl in *.
      lra.
Qed.

Lemma holder_attained n w : (0 < n)%nat -> nonneg n w ->
  exists q, distribution n q /\ r_norm n w <= ∑ i < n, w i * q i ** α.
Proof.
  intros N W. pose proof exponent_facts. unfold r_norm. set (total := ∑ i < n, w i ** r).
  destruct (Rlt_le_dec 0 total) as [A|Zero].
  - exists (fun i => w i ** r / total). pose proof (power_pos total α A). repeat split.
    + intros. apply div_nonneg; auto using power_nonneg.
    + unfold Rdiv. rewrite sum_scal_r. fold total. field. lra.
    + terms _ as (fun i => / total ** α * w i ** r).
      * rewrite sum_scal. fold total. right. rewrite <- (power_1 total 1) at 3 by lra.
        rewrite (power_plus total α (1 - α) 1) by lra. field. lra.
      * intros i Hi. rewrite power_div, (power_power _ r α (r - 1))
          by (auto using power_nonneg; lra).
        rewrite (power_step (w i) r) by auto. lra.
  - exists (softmax n w). split; [now apply softmax_distribution|]. rewrite power_0 by auto.
    apply sum_nonneg. intros. apply Rmult_le_pos; auto using power_nonneg.
Qed.

(** ** The regret of GCE *)

Lemma gce_risk n w h :
  α * weighted n (gce α) w h = (∑ i < n, w i) - (∑ i < n, w i * softmax n h i ** α).
Proof.
  rewrite (weighted_softmax (gce_softmax α (proj1 Alpha))), <- sum_minus, <- sum_scal.
  apply sum_ext. intros. field. lra.
Qed.

(** A distribution with zeros is approached by mixing it with the softmax. *)
Lemma gce_competitor n w h q : nonneg n w -> distribution n q ->
  ∑ i < n, w i * q i ** α <= (∑ i < n, w i * softmax n h i ** α) + α * weighted_regret n
    (gce α) w h.
Proof.
  intros W Q. pose proof (distribution_size _ _ Q) as N. destruct Q as [Pos Total].
  pose proof (fun i => softmax_pos n h i N) as Soft. apply le_of_fractions. intros c C.
  set (mix := fun i => c * q i + (1 - c) * softmax n h i).
  eapply Rle_trans; [|apply Rplus_le_compat_l, Rmult_le_compat_l; [lra|]].
  2: apply (softmax_competitor (gce_softmax α (proj1 Alpha)) n w h mix W).
  - rewrite <- !sum_scal, <- sum_plus. apply sum_le. intros i Hi.
    specialize (Pos i Hi). specialize (Soft i). specialize (W i Hi).
    apply Rle_trans with (w i * mix i ** α); [|right; field; lra].
    pose proof (power_le (c * q i) (mix i) α ltac:(lra) ltac:(unfold mix; nra)) as Le.
    rewrite power_mult in Le by lra. pose proof (power_ge_self c α ltac:(lra) ltac:(lra)).
    pose proof (power_nonneg (q i) α). assert (c * q i ** α <= mix i ** α) by nra. nra.
  - intros i Hi%Pos. specialize (Soft i). unfold mix. nra.
  - unfold mix. rewrite sum_plus, !sum_scal, Total, softmax_sum by auto. lra.
Qed.

Lemma gce_regret n w h : (0 < n)%nat -> nonneg n w ->
  α * weighted_regret n (gce α) w h = r_norm n w - (∑ i < n, w i * softmax n h i ** α).
Proof.
  intros N W. apply Rle_antisym.
  - eapply Rle_trans.
    + apply Rmult_le_compat_l, (regret_le _ _ _ _ (((∑ i < n, w i) - r_norm n w) / α)); [lra|easy|].
      intros g _. apply div_le_l; [lra|]. rewrite Rmult_comm, gce_risk.
      pose proof (holder n w _ W (softmax_distribution n g N)). lra.
    + rewrite Rmult_minus_distr_l, gce_risk. right. field. lra.
  - destruct (holder_attained n w N W) as (q & Q & Le). pose proof (gce_competitor n w h q W Q).
    lra.
Qed.

(** ** The power mean of 1 + t and 1 - t is the largest of the affine functions [tilted] *)

Definition power_mean t := (((1 + t) ** r + (1 - t) ** r) / 2) ** (1 - α).
Definition tilted t u := ((1 + t) * (1 + u) ** α + (1 - t) * (1 - u) ** α) / 2.
Let pair (x y : R) (i : nat) := match i with O => x | _ => y end.

Lemma norm_pair t : r_norm 2 (pair (1 + t) (1 - t)) * 2 ** α = 2 * power_mean t.
Proof.
  unfold r_norm, power_mean. simpl. pose proof (power_pos 2 (1 - α) ltac:(lra)).
  pose proof (power_nonneg (1 + t) r). pose proof (power_nonneg (1 - t) r).
  rewrite power_div, Rplus_0_l by lra. rewrite <- (power_1 2 1) at 2 by lra.
  rewrite (power_plus 2 α (1 - α) 1) by lra. field. lra.
Qed.

Lemma tilted_pair t u q : distribution 2 q -> u = q 0%nat - q 1%nat ->
  (∑ i < 2, pair (1 + t) (1 - t) i * q i ** α) * 2 ** α = 2 * tilted t u.
Proof.
  intros [Pos Total] U. simpl in *. unfold tilted.
  replace (1 + u) with (2 * q 0%nat) by lra. replace (1 - u) with (2 * q 1%nat) by lra.
  rewrite !power_mult by (auto; lra). lra.
Qed.

Lemma tilted_le t u : 0 <= t <= 1 -> -1 <= u <= 1 -> tilted t u <= power_mean t.
Proof.
  intros T U. set (q := pair ((1 + u) / 2) ((1 - u) / 2)).
  assert (Q : distribution 2 q) by (split; [intros [|] _|]; simpl; lra).
  pose proof (holder 2 (pair (1 + t) (1 - t)) q ltac:(intros [|] _; simpl; lra) Q) as Le.
  apply (Rmult_le_compat_r _ _ _ (power_nonneg 2 α)) in Le.
  rewrite norm_pair, (tilted_pair t u) in Le; auto; simpl; lra.
Qed.

Lemma tilted_attained t : 0 <= t <= 1 -> exists u, -1 <= u <= 1 /\ power_mean t <= tilted t u.
Proof.
  intros T. destruct (holder_attained 2 (pair (1 + t) (1 - t))) as (q & Q & Le);
    [lia|intros [|] _; simpl; lra|].
  apply (Rmult_le_compat_r _ _ _ (power_nonneg 2 α)) in Le.
  rewrite norm_pair, (tilted_pair t _ q Q eq_refl) in Le. exists (q 0%nat - q 1%nat).
  pose proof (distribution_range 2 q 0 Q ltac:(lia)).
  pose proof (distribution_range 2 q 1 Q ltac:(lia)). lra.
Qed.

Lemma tilted_diagonal t : 0 <= t <= 1 -> 1 + α * (1 + α) / 2 * t ^ 2 <= tilted t t.
Proof.
  intros T. pose proof (second_difference (1 + α) t ltac:(lra) T) as Le.
  rewrite !(power_plus _ 1 α (1 + α)), !(power_1 _ 1) in Le by lra. unfold tilted. lra.
Qed.

(** ** The function ψ of Theorem 8 *)

Definition psi_gce (n : nat) t := 1 / (α * n ** α) * (power_mean t - 1).

Lemma psi_gce_scale (n : nat) : (0 < n)%nat -> 1 <= n ** α /\ 0 < 1 / (α * n ** α).
Proof.
  intros N%at_least_1. pose proof (power_ge_1 n α ltac:(lra) N).
  split; [|apply Rdiv_lt_0_compat]; nra.
Qed.

Lemma psi_gce_0 n : psi_gce n 0 = 0.
Proof.
  unfold psi_gce, power_mean. rewrite Rplus_0_r, Rminus_0_r, power_of_1.
  replace ((1 + 1) / 2) with 1 by lra. rewrite power_of_1. lra.
Qed.

Lemma psi_gce_convex n : (0 < n)%nat -> convex (psi_gce n).
Proof.
  intros [_ Scale]%psi_gce_scale. apply (convex_scale _ (fun t => power_mean t - 1)); [lra|].
  intros m M. destruct (tilted_attained m ltac:(lra)) as (u & U & Touch).
  exists (((1 + u) ** α - (1 - u) ** α) / 2). intros t T.
  pose proof (tilted_le t u T U). unfold tilted in *. lra.
Qed.

Lemma psi_gce_lower n t : (0 < n)%nat -> 0 <= t <= 1 -> t ^ 2 / (2 * n ** α) <= psi_gce n t.
Proof.
  intros [Large Scale]%psi_gce_scale T.
  replace (t ^ 2 / _) with (1 / (α * n ** α) * (α / 2 * t ^ 2)) by (field; lra).
  apply Rmult_le_compat_l; [lra|].
  pose proof (tilted_le t t T ltac:(lra)). pose proof (tilted_diagonal t T).
  pose proof (pow2_ge_0 (α * t)). lra.
Qed.

Lemma psi_gce_increasing n : (0 < n)%nat -> increasing (psi_gce n).
Proof.
  intros N. apply convex_increasing; auto using psi_gce_convex, psi_gce_0. intros t T.
  eapply Rlt_le_trans; [|apply psi_gce_lower; auto; lra].
  destruct (psi_gce_scale n N). apply Rdiv_lt_0_compat; nra.
Qed.

(** Three uses of Bernoulli's inequality. *)
Lemma psi_gce_upper n t : α <= 1 / 2 -> (0 < n)%nat -> 0 <= t <= 1 -> psi_gce n t <= t ^ 2.
Proof.
  intros Half [Large Scale]%psi_gce_scale T. destruct exponent_facts as [R Product].
  assert (Range : 0 <= r - 1 <= 1) by nra.
  assert (Inner : ((1 + t) ** r + (1 - t) ** r) / 2 <= 1 + (r - 1) * t ^ 2).
  { rewrite (power_step (1 + t)), (power_step (1 - t)) by lra.
    pose proof (Rmult_le_compat_l (1 + t) _ _ ltac:(lra) (bernoulli (1 + t) _ ltac:(lra) Range)).
    pose proof (Rmult_le_compat_l (1 - t) _ _ ltac:(lra) (bernoulli (1 - t) _ ltac:(lra) Range)).
    lra. }
  pose proof (pow2_ge_0 t). apply (power_le _ _ (1 - α)) in Inner; [|lra].
  fold (power_mean t) in Inner.
  pose proof (bernoulli (1 + (r - 1) * t ^ 2) (1 - α) ltac:(nra) ltac:(lra)) as Outer.
  replace ((1 - α) * _) with (α * t ^ 2) in Outer by (unfold r; field; lra).
  apply Rle_trans with (1 / (α * n ** α) * (α * t ^ 2)); [apply Rmult_le_compat_l; lra|].
  replace (_ * (α * t ^ 2)) with (t ^ 2 / n ** α) by (field; lra). apply div_le_l; nra.
Qed.

End Exponent.
