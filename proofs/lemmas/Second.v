(** * Lower bounds on the second differences of x ** r *)

From Topk Require Export Powers.
From Coquelicot Require Import Hierarchy Derive AutoDerive.

Definition second r x y := x ** r + y ** r - 2 * ((x + y) / 2) ** r.

Lemma second_sym r x y : second r x y = second r y x.
Proof. unfold second. rewrite (Rplus_comm x). lra. Qed.

Lemma second_nonneg r x y : 1 <= r -> 0 <= x -> 0 <= y -> 0 <= second r x y.
Proof.
  intros R X Y. pose proof (power_tangent r x ((x + y) / 2) R X ltac:(lra)).
  pose proof (power_tangent r y ((x + y) / 2) R Y ltac:(lra)). unfold second. lra.
Qed.

Lemma second_scale r c x y : 0 <= c -> 0 <= x -> 0 <= y ->
  second r (c * x) (c * y) = c ** r * second r x y.
Proof.
  intros. unfold second. replace ((c * x + c * y) / 2) with (c * ((x + y) / 2)) by lra.
  rewrite !power_mult by lra. lra.
Qed.

(** ** Second differences for r ≥ 2 *)

Lemma power_derivative r x : 2 <= r -> 0 <= x ->
  derivable_pt_lim (fun x => x ** r) x (r * x ** (r - 1)).
Proof.
  intros R [X| <-].
  - apply is_derive_Reals, (is_derive_ext_loc (fun x => Rpower x r)).
    + apply (filter_imp (fun y => 0 < y)); [intros; now rewrite power_exp|now apply open_gt].
    + rewrite power_exp by auto. now apply is_derive_Reals, derivable_pt_lim_power.
  - intros ε Pos. exists (mkposreal _ (Rmin_pos _ _ Pos Rlt_0_1)). simpl.
    intros u U [Near%Rabs_def2 Small%Rabs_def2]%Rmin_Rgt. rewrite Rplus_0_l, !(power_0 0) by lra.
    destruct (Rle_lt_dec u 0); [rewrite power_0 by auto; apply Rabs_def1; lra|].
    rewrite power_step by lra. replace (_ - r * 0) with (u ** (r - 1)) by (field; lra).
    pose proof (power_nonneg u (r - 1)). pose proof (power_le_self u (r - 1)). apply Rabs_def1; lra.
Qed.

Lemma falling_power_derivative r x u : 2 <= r -> 0 <= 1 - x * u ->
  derivable_pt_lim (fun u => (1 - x * u) ** r) u (r * (1 - x * u) ** (r - 1) * - x).
Proof.
  intros R Pos. apply (derivable_pt_lim_comp (fun u => 1 - x * u) (fun y => y ** r)).
  - apply is_derive_Reals. auto_derive; [auto|lra].
  - now apply power_derivative.
Qed.

Lemma slopes_rise a x u v : 1 <= a -> 0 <= x <= 1 -> 0 <= u -> u <= v < 1 ->
  x * (1 - u) ** a - (1 - x * u) ** a <= x * (1 - v) ** a - (1 - x * v) ** a.
Proof.
  intros A X U V. rewrite !power_exp by nra.
  apply (rises (fun u => x * exp (a * ln (1 - u)) - exp (a * ln (1 - x * u)))
    (fun u => a * x * (exp (a * ln (1 - x * u) - ln (1 - x * u)) - exp
      (a * ln (1 - u) - ln (1 - u)))));
    [lra|]. intros y Y. assert (0 < 1 - y <= 1 - x * y) by nra. split.
  - auto_derive; [lra|]. rewrite !exp_minus, !exp_ln by lra. unfold Rminus. field. lra.
  - pose proof (ln_le (1 - y) (1 - x * y) ltac:(lra) ltac:(lra)).
    apply Rmult_le_pos; [nra|]. apply Rge_le, Rge_minus, Rle_ge, exp_le. nra.
Qed.

(** The function u ↦ (1 - x u) ** r - x² (1 - u) ** r is convex. Compare it at 0, 1/2 and 1. *)
Lemma second_at_1 r x : 2 <= r -> 0 <= x <= 1 -> (1 - 2 ** (1 - r)) * x ^ 2 <= second r 1 (1 - x).
Proof.
  intros R X. set (f := fun u => (1 - x * u) ** r - x ^ 2 * (1 - 1 * u) ** r).
  set (df := fun u => r * x * (x * (1 - u) ** (r - 1) - (1 - x * u) ** (r - 1))).
  assert (Slope : forall u, 0 <= u <= 1 -> derivable_pt_lim f u (df u)).
  { intros u U. replace (df u) with
      (r * (1 - x * u) ** (r - 1) * - x - x ^ 2 * (r * (1 - 1 * u) ** (r - 1) * - (1)))
      by (unfold df; rewrite Rmult_1_l; lra).
    apply (derivable_pt_lim_minus (fun u => (1 - x * u) ** r) (fun u => x ^ 2 * (1 - 1 * u) ** r));
      [|apply (derivable_pt_lim_scal (fun u => (1 - 1 * u) ** r))];
      apply falling_power_derivative; nra. }
  destruct (MVT_cor2 f df 0 (1 / 2)) as (u & Left & U); [lra|intros; apply Slope; lra|].
  destruct (MVT_cor2 f df (1 / 2) 1) as (v & Right & V); [lra|intros; apply Slope; lra|].
  assert (df u <= df v) by (apply Rmult_le_compat_l; [nra|apply slopes_rise; lra]).
  assert (Convex : 2 * f (1 / 2) <= f 0 + f 1) by lra. unfold f in Convex.
  rewrite !Rmult_0_r, Rminus_0_r, !Rmult_1_r, (power_0 (1 - 1)) in Convex by lra.
  replace (1 - 1 * (1 / 2)) with (1 / 2) in Convex by lra.
  rewrite power_div, !power_of_1 in Convex by lra.
  unfold second. replace ((1 + (1 - x)) / 2) with (1 - x * (1 / 2)) by lra.
  rewrite (power_plus 2 1 (- r) (1 - r)), (power_1 2 1), (power_opp 2 r (- r)), power_of_1 by lra.
  lra.
Qed.

Lemma constant_nonneg r : 2 <= r -> 0 <= 1 - 2 ** (1 - r).
Proof.
  intros R. rewrite (power_opp 2 (r - 1)) by lra. pose proof (power_ge_1 2 (r - 1)).
  pose proof (div_le_l 1 (2 ** (r - 1)) 1). lra.
Qed.

Lemma second_large_r r x y : 2 <= r -> 0 <= y <= x ->
  (1 - 2 ** (1 - r)) * (x ** (r - 2) * (x - y) ^ 2) <= second r x y.
Proof.
  intros R Order. destruct (Req_dec x 0) as [Zero|].
  { rewrite (power_0 x) by lra. pose proof (second_nonneg r x y). lra. }
  assert (exists z, y = x * (1 - z)) as [z ->] by (exists (1 - y / x); field; lra).
  assert (Z : 0 <= z <= 1) by (assert (0 < x) by lra; nra).
  replace (second _ _ _) with (second r (x * 1) (x * (1 - z))) by now rewrite Rmult_1_r.
  rewrite second_scale by lra.
  eapply Rle_trans; [|apply Rmult_le_compat_l, second_at_1; auto using power_nonneg].
  rewrite (power_step x r), (power_step x (r - 1)) by lra. replace (r - 1 - 1) with (r - 2); lra.
Qed.

Lemma second_ge_power r x y : 2 <= r -> 0 <= y <= x ->
  (1 - 2 ** (1 - r)) * (x - y) ** r <= second r x y.
Proof.
  intros R Order. eapply Rle_trans; [|now apply second_large_r].
  apply Rmult_le_compat_l; [now apply constant_nonneg|].
  rewrite (power_step _ r), (power_step _ (r - 1)) by lra. replace (r - 1 - 1) with (r - 2) by lra.
  pose proof (power_le (x - y) x (r - 2) ltac:(lra) ltac:(lra)). pose proof (pow2_ge_0 (x - y)).
  nra.
Qed.

(** ** Second differences for r ≤ 2, against a plane that touches where K labels share the mass *)

Lemma second_small_r r K t x y : 1 <= r <= 2 -> 0 < K -> 0 <= y <= x ->
  r * (r - 1) * K ** (1 - r) * (t * (x - y) - t ^ 2 * ((2 - r) * ((x + y) / 2) + (r - 1) / K))
    <= second r x y.
Proof.
  intros R Pos Order. pose proof (power_pos K (1 - r) Pos) as Scale.
  assert (Factor : 0 <= r * (r - 1) * K ** (1 - r)) by (repeat apply Rmult_le_pos; lra).
  destruct (Req_dec x 0) as [->|].
  { replace y with 0 by lra. apply Rle_trans with 0; [|apply second_nonneg; lra].
    assert (0 <= t ^ 2 * ((r - 1) / K))
      by (apply Rmult_le_pos; [apply pow2_ge_0|apply div_nonneg; lra]).
    set (c := _ * K ** _) in *. nra. }
  assert (exists m z, 0 < m /\ x = m * (1 + z) /\ y = m * (1 - z)) as (m & z & M & -> & ->).
  { exists ((x + y) / 2), ((x - y) / (x + y)). repeat split; [lra|field; lra..]. }
  assert (Z : 0 <= z <= 1) by nra. rewrite second_scale by lra.
  assert (Second : r * (r - 1) * z ^ 2 <= second r (1 + z) (1 - z)).
  { unfold second. replace (_ / 2) with 1 by lra. rewrite power_of_1.
    pose proof (second_difference r z R Z). lra. }
  eapply Rle_trans; [|apply Rmult_le_compat_l, Second; apply power_nonneg].
  pose proof (bernoulli (K * m) (2 - r) ltac:(nra) ltac:(lra)) as Concave.
  pose proof (power_pos (K * m) (2 - r) ltac:(nra)) as Y.
  assert (Power : m ** r = m ^ 2 * K * K ** (1 - r) / (K * m) ** (2 - r)).
  { rewrite power_mult, (power_plus K 1 (1 - r) (2 - r)), (power_1 K 1),
      (power_opp m (r - 2) (2 - r)),
      (power_step m r), (power_step m (r - 1)) by lra.
    replace (r - 1 - 1) with (r - 2) by lra. pose proof (power_pos m (r - 2) M). field. lra. }
  rewrite Power. set (y := (K * m) ** _) in *.
  apply Rle_trans with (r * (r - 1) * K ** (1 - r) * (K / y * (m * z) ^ 2)); [|right; field; lra].
  apply Rmult_le_compat_l; auto.
  eapply Rle_trans; [|apply (square_tangent _ t); now apply Rdiv_lt_0_compat]. rewrite Rinv_div.
  assert (Le : y / K <= (2 - r) * m + (r - 1) / K) by (apply div_le_l; [|field_simplify]; lra).
  apply (Rmult_le_compat_l _ _ _ (pow2_ge_0 t)) in Le. lra.
Qed.
