(** * The functions ψ and ψ_β of the logistic loss, as upper envelopes of lines *)

From Topk Require Export Lift.

Definition psi_log t := (1 - t) / 2 * ln (1 - t) + (1 + t) / 2 * ln (1 + t).

Definition psi_beta β t :=
  if Rlt_dec t 1 then
    let u := (t * (1 - β) + sqrt (t ^ 2 * (1 - β) ^ 2 + β ^ 2 * (1 - t ^ 2))) / (β * (1 - t)) in
    t * ln u - ln (1 - β + β * (u + 1 / u) / 2)
  else ln (2 / β).

Definition line β l t := l * t - ln (1 + β * (cosh l - 1)).

Lemma line_1 l t : line 1 l t = l * t - ln (cosh l).
Proof. unfold line. do 2 f_equal. lra. Qed.

Lemma line_1_le β l t : 0 <= β <= 1 -> line 1 l t <= line β l t.
Proof.
  intros B. pose proof (cosh_ge_1 l). apply Rplus_le_compat_l, Ropp_le_contravar, ln_le; nra.
Qed.

Lemma line_at_ln β u t : 0 < u -> line β (ln u) t = t * ln u - ln (1 - β + β * (u + 1 / u) / 2).
Proof.
  intros U. unfold line, cosh. rewrite exp_Ropp, exp_ln, Rmult_comm by auto. do 2 f_equal. lra.
Qed.

(** At t = 1 the lines approach their supremum as the slope grows. *)
Lemma lines_at_1 β ε : 0 < β <= 1 -> (forall l, 0 <= l -> line β l 1 <= ε) -> ln (2 / β) <= ε.
Proof.
  intros B Lines. enough (Le : exp (- ε) <= β / 2).
  { apply ln_le in Le; [|apply exp_pos]. rewrite ln_exp in Le. rewrite ln_div in * by lra. lra. }
  enough (exp (- ε) + 1 <= β / 2 + 1) by lra. apply le_of_fractions. intros c C.
  set (d := 1 - c). assert (D : 0 < d < 1) by (unfold d; lra).
  specialize (Lines (ln (1 / d)) (ln_nonneg _ (div_le_r 1 d 1 ltac:(lra) ltac:(lra)))).
  assert (0 < 1 / d) by (apply Rdiv_lt_0_compat; lra). rewrite line_at_ln in Lines by auto.
  set (rest := β / 2 + (1 - β) * d + β * d * d / 2).
  assert (0 < rest <= β / 2 + d) by (assert (0 < β * d) by nra; unfold rest; nra).
  replace (1 - β + _) with (1 / d * rest) in Lines by (unfold rest; field; lra).
  rewrite ln_mult in Lines by lra.
  pose proof (exp_le (- ε) (ln rest) ltac:(lra)) as Le. rewrite exp_ln in Le by lra.
  pose proof (exp_pos (- ε)). unfold d in *. nra.
Qed.

Lemma psi_beta_of_lines β t ε : 0 < β <= 1 -> 0 <= t <= 1 ->
  (forall l, 0 <= l -> line β l t <= ε) -> psi_beta β t <= ε.
Proof.
  intros B T Lines. unfold psi_beta. destruct Rlt_dec as [Less|].
  - set (u := _ / (β * _)).
    assert (1 <= u); [|cbv zeta; rewrite <- line_at_ln by lra; auto using ln_nonneg].
    apply div_le_r; [nra|].
    enough (β * (1 - t) <= sqrt (t ^ 2 * (1 - β) ^ 2 + β ^ 2 * (1 - t ^ 2))) by nra.
    apply le_sqrt. pose proof (pow2_ge_0 (t * (1 - β))).
    assert (0 <= β ^ 2 * (t * (1 - t))) by (apply Rmult_le_pos; nra). lra.
  - replace t with 1 in Lines by lra. now apply lines_at_1.
Qed.

Lemma psi_log_of_lines t ε : 0 <= t <= 1 -> (forall l, 0 <= l -> line 1 l t <= ε) -> psi_log t <= ε.
Proof.
  intros [T [Less| ->]] Lines; unfold psi_log.
  - pose proof (ln_le (1 - t) (1 + t) ltac:(lra) ltac:(lra)).
    set (l := (ln (1 + t) - ln (1 - t)) / 2). set (m := - (ln (1 + t) + ln (1 - t)) / 2).
    specialize (Lines l ltac:(unfold l; lra)). rewrite line_1 in Lines.
    replace (cosh l) with (exp m) in Lines; [rewrite ln_exp in Lines; unfold l, m in Lines; lra|].
    unfold cosh. replace (- l) with (m + ln (1 - t)) by (unfold l, m; lra).
    replace l with (m + ln (1 + t)) by (unfold l, m; lra). rewrite !exp_plus, !exp_ln; lra.
  - apply lines_at_1 in Lines; [|lra]. replace (2 / 1) with (1 + 1) in Lines; lra.
Qed.

Lemma line_le_psi_log l t : 0 <= t <= 1 -> line 1 l t <= psi_log t.
Proof.
  intros T. rewrite line_1. pose proof (cosh_ge_1 l) as Cosh.
  assert (Pos : forall x, 0 < exp x / cosh l)
    by (intros; apply Rdiv_lt_0_compat; [apply exp_pos|lra]).
  pose proof (gibbs (1 + t) _ ltac:(lra) (Pos l)) as Up.
  pose proof (gibbs (1 - t) _ ltac:(lra) (Pos (- l))) as Down.
  rewrite ln_div, ln_exp in Up, Down by (apply exp_pos || lra).
  assert (exp l / cosh l + exp (- l) / cosh l = 2) by (unfold cosh in *; field; lra).
  unfold psi_log. lra.
Qed.

Lemma pinsker t : 0 <= t <= 1 -> t ^ 2 / 2 <= psi_log t.
Proof.
  intros T. pose proof (line_le_psi_log t t T) as Le. rewrite line_1 in Le.
  pose proof (ln_cosh t (proj1 T)). lra.
Qed.

Lemma psi_log_convex : convex psi_log.
Proof.
  intros m M. exists ((ln (1 + m) - ln (1 - m)) / 2). intros t T. unfold psi_log.
  pose proof (gibbs (1 + t) (1 + m) ltac:(lra) ltac:(lra)).
  pose proof (gibbs (1 - t) (1 - m) ltac:(lra) ltac:(lra)). lra.
Qed.

Lemma psi_log_increasing : increasing psi_log.
Proof.
  apply convex_increasing; [apply psi_log_convex| |].
  - unfold psi_log. rewrite Rplus_0_r, Rminus_0_r, ln_1. lra.
  - intros t T. pose proof (pinsker t ltac:(lra)). nra.
Qed.
