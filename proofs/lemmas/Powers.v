(** * Inequalities for exp, ln and real powers *)

From Topk Require Export Sums.
From Coquelicot Require Import Hierarchy Derive AutoDerive.

(** ** exp and ln *)

Lemma exp_le x y : x <= y -> exp x <= exp y.
Proof. intros [Less| ->]; [left; now apply exp_increasing|lra]. Qed.

Lemma ln_le x y : 0 < x -> x <= y -> ln x <= ln y.
Proof. intros Pos [Less| ->]; [left; now apply ln_increasing|lra]. Qed.

Lemma exp_minus x y : exp (x - y) = exp x / exp y.
Proof. unfold Rminus. now rewrite exp_plus, exp_Ropp. Qed.

Lemma ln_div x y : 0 < x -> 0 < y -> ln (x / y) = ln x - ln y.
Proof. intros. unfold Rdiv. rewrite ln_mult, ln_Rinv; auto using Rinv_0_lt_compat. Qed.

Lemma exp_tangent m x : exp m * (1 + (x - m)) <= exp x.
Proof.
  replace (exp x) with (exp m * exp (x - m)) by (rewrite <- exp_plus; f_equal; lra).
  apply Rmult_le_compat_l; [left; apply exp_pos|apply exp_ineq1_le].
Qed.

Lemma ln_upper x : 0 < x -> ln x <= x - 1.
Proof. intros. pose proof (exp_ineq1_le (ln x)) as Tangent. rewrite exp_ln in Tangent; lra. Qed.

Lemma ln_nonneg x : 1 <= x -> 0 <= ln x.
Proof. intros. rewrite <- ln_1. apply ln_le; lra. Qed.

(** One term of Gibbs' inequality. It holds at x = 0, where x ln x is 0. *)
Lemma gibbs x y : 0 <= x -> 0 < y -> x * ln y + x - y <= x * ln x.
Proof.
  intros [X| <-] Y; [|lra]. pose proof (exp_tangent (ln x) (ln y)) as Tangent.
  rewrite !exp_ln in Tangent; lra.
Qed.

Lemma rises (f df : R -> R) a b : a <= b ->
  (forall x, a <= x <= b -> is_derive f x (df x) /\ 0 <= df x) -> f a <= f b.
Proof.
  intros [Less| ->] Slope; [|lra]. destruct (MVT_cor2 f df a b Less) as (c & Mean & Between).
  - intros. now apply is_derive_Reals, Slope.
  - destruct (Slope c); [lra|nra].
Qed.

Lemma cosh_ge_1 l : 1 <= cosh l.
Proof. unfold cosh. pose proof (exp_ineq1_le l). pose proof (exp_ineq1_le (- l)). lra. Qed.

Lemma sinh_le x : 0 <= x -> sinh x <= x * cosh x.
Proof.
  intros Pos. enough (0 * cosh 0 - sinh 0 <= x * cosh x - sinh x) by (rewrite sinh_0 in *; lra).
  apply (rises (fun x => x * cosh x - sinh x) (fun x => x * sinh x)); auto.
  intros y Hy. unfold cosh, sinh. split; [auto_derive; auto; lra|].
  pose proof (exp_le (- y) y). nra.
Qed.

Lemma ln_cosh l : 0 <= l -> ln (cosh l) <= l ^ 2 / 2.
Proof.
  intros Pos.
  enough (0 ^ 2 / 2 - ln (cosh 0) <= l ^ 2 / 2 - ln (cosh l)) by (rewrite cosh_0, ln_1 in *; lra).
  apply (rises (fun x => x ^ 2 / 2 - ln (cosh x)) (fun x => x - sinh x / cosh x)); auto.
  intros y Hy. pose proof (cosh_ge_1 y). split.
  - unfold cosh, sinh in *. auto_derive; [lra|field; lra].
  - enough (sinh y / cosh y <= y) by lra. apply div_le_l; [lra|apply sinh_le; lra].
Qed.

(** ** The laws of powers, with 0 ** r = 0 *)

Lemma power_exp x r : 0 < x -> x ** r = exp (r * ln x).
Proof. unfold power. destruct Rlt_dec; lra. Qed.

Lemma power_0 x r : x <= 0 -> x ** r = 0.
Proof. unfold power. destruct Rlt_dec; lra. Qed.

Lemma power_pos x r : 0 < x -> 0 < x ** r.
Proof. intros. rewrite power_exp; auto using exp_pos. Qed.

Lemma power_nonneg x r : 0 <= x ** r.
Proof. unfold power. pose proof (exp_pos (r * ln x)). destruct Rlt_dec; lra. Qed.

Lemma power_of_1 r : 1 ** r = 1.
Proof. now rewrite power_exp, ln_1, Rmult_0_r, exp_0 by lra. Qed.

Lemma power_1 x r : 0 <= x -> r = 1 -> x ** r = x.
Proof. intros [X| <-] ->; [now rewrite power_exp, Rmult_1_l, exp_ln|apply power_0; lra]. Qed.

Lemma power_plus x a b c : c = a + b -> x ** c = x ** a * x ** b.
Proof. intros ->. unfold power. destruct Rlt_dec; [rewrite <- exp_plus; f_equal|]; lra. Qed.

Lemma power_step x r : 0 <= x -> x ** r = x * x ** (r - 1).
Proof. intros. now rewrite (power_plus x 1 (r - 1) r), (power_1 x 1) by lra. Qed.

Lemma power_mult x y r : 0 <= x -> 0 <= y -> (x * y) ** r = x ** r * y ** r.
Proof.
  intros [X| <-] [Y| <-]; rewrite ?Rmult_0_l, ?Rmult_0_r, ?(power_0 0); try lra.
  rewrite !power_exp, ln_mult, <- exp_plus by nra. f_equal. lra.
Qed.

Lemma power_div x y r : 0 <= x -> 0 < y -> (x / y) ** r = x ** r / y ** r.
Proof.
  intros X Y. pose proof (power_pos y r Y). replace x with (x / y * y) at 2 by (field; lra).
  rewrite (power_mult (x / y)) by (auto using div_nonneg; lra). field. lra.
Qed.

Lemma power_power x a b c : c = a * b -> (x ** a) ** b = x ** c.
Proof.
  intros ->. destruct (Rlt_le_dec 0 x); [|now rewrite !(power_0 x), power_0 by lra].
  rewrite !(power_exp x), power_exp, ln_exp by auto using exp_pos. f_equal. lra.
Qed.

Lemma power_opp x a b : 0 < x -> b = - a -> x ** b = / x ** a.
Proof. intros X ->. rewrite !power_exp, <- exp_Ropp by auto. f_equal. lra. Qed.

Lemma power_le x y r : 0 <= r -> x <= y -> x ** r <= y ** r.
Proof.
  intros Pos Le. destruct (Rlt_le_dec 0 x); [|rewrite power_0; auto using power_nonneg].
  rewrite !power_exp by lra. apply exp_le, Rmult_le_compat_l, ln_le; auto.
Qed.

Lemma power_le_1 x r : 0 <= r -> x <= 1 -> x ** r <= 1.
Proof. intros. rewrite <- (power_of_1 r). now apply power_le. Qed.

Lemma power_ge_1 x r : 0 <= r -> 1 <= x -> 1 <= x ** r.
Proof. intros. rewrite <- (power_of_1 r) at 1. now apply power_le. Qed.

Lemma power_le_self x r : 1 <= r -> 0 <= x <= 1 -> x ** r <= x.
Proof. intros. rewrite power_step by lra. pose proof (power_le_1 x (r - 1)). nra. Qed.

Lemma power_ge_self x a : a <= 1 -> 0 <= x <= 1 -> x <= x ** a.
Proof.
  intros. rewrite <- (power_1 x 1), (power_plus x a (1 - a) 1) at 1 by lra.
  pose proof (power_le_1 x (1 - a) ltac:(lra) ltac:(lra)). pose proof (power_nonneg x a). nra.
Qed.

(** ** Convexity *)

Lemma am_gm x y a : 0 <= x -> 0 <= y -> 0 <= a <= 1 -> x ** a * y ** (1 - a) <= a * x + (1 - a) * y.
Proof.
  intros [X| <-] [Y| <-] A; rewrite ?(power_0 0) by lra; try nra.
  rewrite !power_exp, <- exp_plus by auto. set (m := a * ln x + (1 - a) * ln y).
  pose proof (exp_tangent m (ln x)) as AtX. pose proof (exp_tangent m (ln y)) as AtY.
  rewrite exp_ln in AtX, AtY by auto.
  apply (Rmult_le_compat_l a) in AtX; [|lra]. apply (Rmult_le_compat_l (1 - a)) in AtY; [|lra].
  set (mean := exp m) in *. unfold m in *. lra.
Qed.

Lemma bernoulli x a : 0 <= x -> 0 <= a <= 1 -> x ** a <= 1 + a * (x - 1).
Proof.
  intros X A. pose proof (am_gm x 1 a X ltac:(lra) A) as Le. rewrite power_of_1 in Le. lra.
Qed.

Lemma power_midpoint x y a : 0 <= x -> 0 <= y -> 0 < x + y -> 0 <= a <= 1 ->
  x ** a + y ** a <= 2 * ((x + y) / 2) ** a.
Proof.
  intros X Y Pos A. set (m := (x + y) / 2). assert (M : 0 < m) by (unfold m; lra).
  pose proof (am_gm x m a X ltac:(lra) A). pose proof (am_gm y m a Y ltac:(lra) A).
  pose proof (power_plus m a (1 - a) 1 ltac:(lra)) as Split. rewrite (power_1 m 1) in Split by lra.
  apply (Rmult_le_reg_r (m ** (1 - a))); [now apply power_pos|].
  assert (y = 2 * m - x) as Mirror by (unfold m; lra). clearbody m. subst y. lra.
Qed.

Lemma power_tangent r x y : 1 <= r -> 0 <= x -> 0 <= y ->
  y ** r + r * y ** (r - 1) * (x - y) <= x ** r.
Proof.
  intros R X Y. assert (A : 0 <= 1 / r <= 1) by (split; [apply div_le_r|apply div_le_l]; lra).
  pose proof (am_gm _ _ _ (power_nonneg x r) (power_nonneg y r) A) as Le.
  rewrite (power_power x _ _ 1), (power_power y _ _ (r - 1)), (power_1 x 1) in Le
    by (lra || field; lra).
  apply (Rmult_le_compat_l r) in Le; [|lra].
  replace (r * (_ + _)) with (x ** r + (r - 1) * y ** r) in Le by (field; lra).
  rewrite (power_step y r) in * by auto. lra.
Qed.

(** ** The second difference of x ** r, for 1 ≤ r ≤ 2 *)

Lemma first_difference a x : 0 <= a <= 1 -> 0 <= x < 1 ->
  2 * a * x <= exp (a * ln (1 + x)) - exp (a * ln (1 - x)).
Proof.
  intros A X. set (f := fun x => exp (a * ln (1 + x)) - exp (a * ln (1 - x)) - 2 * a * x).
  enough (Le : f 0 <= f x) by (unfold f in Le; rewrite Rplus_0_r, Rminus_0_r in Le; lra).
  apply (rises f (fun x =>
    a * (exp (a * ln (1 + x) - ln (1 + x)) + exp (a * ln (1 - x) - ln (1 - x)) - 2))); [lra|].
  intros y Y. split.
  - unfold f. auto_derive; [lra|]. rewrite !exp_minus, !exp_ln by lra. unfold Rminus. field. lra.
  - pose proof (exp_ineq1_le (a * ln (1 + y) - ln (1 + y))).
    pose proof (exp_ineq1_le (a * ln (1 - y) - ln (1 - y))).
    pose proof (ln_upper (1 + y) ltac:(lra)). pose proof (ln_upper (1 - y) ltac:(lra)).
    apply Rmult_le_pos; nra.
Qed.

Lemma second_difference_inside r x : 1 <= r <= 2 -> 0 <= x < 1 ->
  2 + r * (r - 1) * x ^ 2 <= (1 + x) ** r + (1 - x) ** r.
Proof.
  intros R X. rewrite !power_exp by lra.
  set (f := fun x => exp (r * ln (1 + x)) + exp (r * ln (1 - x)) - r * (r - 1) * x ^ 2).
  enough (Le : f 0 <= f x)
    by (unfold f in Le; rewrite Rplus_0_r, Rminus_0_r, ln_1, Rmult_0_r, exp_0 in Le; lra).
  apply (rises f (fun x =>
    r * (exp ((r - 1) * ln (1 + x)) - exp ((r - 1) * ln (1 - x)) - 2 * (r - 1) * x))); [lra|].
  intros y Y. split.
  - unfold f. auto_derive; [lra|].
    rewrite !Rmult_minus_distr_r, !Rmult_1_l, !exp_minus, !exp_ln by lra.
    unfold Rminus. field. lra.
  - pose proof (first_difference (r - 1) y ltac:(lra) ltac:(lra)). apply Rmult_le_pos; lra.
Qed.

Lemma second_difference r x : 1 <= r <= 2 -> 0 <= x <= 1 ->
  2 + r * (r - 1) * x ^ 2 <= (1 + x) ** r + (1 - x) ** r.
Proof.
  intros R [X [Less| ->]]; [apply second_difference_inside; lra|].
  (* The value at 1 is at least the value at any smaller point. *)
  rewrite (power_0 (1 - 1)), power_step by lra.
  enough (r * (r - 1) <= 2 * (1 + 1) ** (r - 1) - 2) by lra.
  apply le_of_fractions. intros c C. pose proof (sqrt_pos c).
  pose proof (sqrt_sqrt c ltac:(lra)) as Sq.
  set (x := sqrt c) in *. assert (x < 1) by nra.
  pose proof (second_difference_inside r x R ltac:(lra)) as Inside.
  rewrite (power_step (1 + x)), (power_step (1 - x)) in Inside by lra.
  pose proof (power_le (1 + x) (1 + 1) (r - 1) ltac:(lra) ltac:(lra)).
  pose proof (power_le (1 - x) (1 + 1) (r - 1) ltac:(lra) ltac:(lra)). rewrite <- Sq. nra.
Qed.
