(** * Tactics that evaluate the definitions and the theorems at sample points *)

From Coq Require Import List.
From Interval Require Import Tactic.
From Topk Require Export Definitions.
From Topk Require Import Assembled.
From Topk Require Export Statements.
Export List.ListNotations.
Open Scope list_scope.

Definition vec (values : list R) i := nth i values 0.
Definition law (chances : list R) (sets : list (list bool)) :=
  {| cases := length chances; chance := vec chances; labels s i := nth i (nth s sets []) false |}.

(** At t, the claim is false for [low] and true for [high], or the other way round. *)
Definition turns_true (claim : R -> R -> Prop) t low high := ~ claim t low /\ claim t high.
Definition turns_false (claim : R -> R -> Prop) t low high := claim t low /\ ~ claim t high.

(** ** Numbers *)

Ltac unfold_definitions :=
  cbv - [Rplus Rminus Rmult Rdiv Rinv Ropp pow sqrt exp ln Rabs Rmax Rmin Rlt_dec power IZR Q2R
         Rle Rlt Rge Rgt top].

Ltac compare :=
  lra || (try apply Rminus_le; try apply Rminus_lt; interval with (i_prec 70)).

(** Settle one prediction, comparison, maximum, power or 0 ln 0, which [interval] cannot read. *)
Ltac settle :=
  match goal with
  | |- context [top ?n ?k ?h ?i] =>
    let value := fresh in
    eassert (value : top n k h i = _)
      by (unfold top; unfold_definitions; repeat settle; reflexivity);
    rewrite value; clear value; cbv iota
  | |- context [Rlt_dec ?a ?b] =>
    lazymatch a with context [Rlt_dec] => fail | _ => idtac end;
    let known := fresh in let case := fresh in
    first [assert (known : a < b) by lra | assert (known : ~ a < b) by lra];
    generalize (Rlt_dec a b); intros [case|case];
    try (elim (known case) || elim (case known)); clear known case
  | |- context [?x ** ?r] =>
    lazymatch x with context [power] => fail | _ => idtac end;
    first [rewrite (power_0 x r) by lra | rewrite (power_exp x r) by compare]
  | |- context [Rmax ?a ?b] =>
    first [rewrite (Rmax_right a b) by compare | rewrite (Rmax_left a b) by compare]
  | |- context [Rmin ?a ?b] =>
    first [rewrite (Rmin_right a b) by lra | rewrite (Rmin_left a b) by lra]
  | |- context [?a * ln ?b] => replace (a * ln b) with 0 by (replace a with 0 by lra; lra)
  end.

Ltac evaluate := unfold_definitions; repeat settle; try split; first [reflexivity | compare].

Ltac each_label :=
  let i := fresh in intros i ?;
  do 8 (try (destruct i as [|i]; [unfold_definitions; lra|])); lia.

Ltac side :=
  first [lia | lra | left; lra | right; reflexivity | each_label | split; [each_label|evaluate]].

(** ** Bounds *)

Lemma scaled_inverse_above ψ k t ε : 0 < k -> 0 <= t / k <= 1 -> ψ (t / k) <= ε ->
  t <= k * inverse ψ ε.
Proof.
  intros K T Le%le_inverse; auto. replace t with (k * (t / k)) at 1 by (field; lra). nra.
Qed.

Lemma scaled_inverse_below ψ k t ε : increasing ψ -> 0 < k -> 0 < t ->
  ψ 0 <= ε <= ψ (t / k * (1 - 1e-12)) -> k * inverse ψ ε < t.
Proof.
  intros Rises K T Between. pose proof (Rdiv_lt_0_compat t k T K).
  apply inverse_le in Between; [|auto|lra]. replace t with (k * (t / k)) by (field; lra). nra.
Qed.

Ltac rises :=
  first [exact psi_log_increasing | exact psi_exp_increasing | apply psi_gce_increasing; side].

Ltac inequality :=
  lazymatch goal with
  | |- ~ _ <= _ => apply Rlt_not_le; inequality
  | |- ~ _ > _ => apply Rle_not_gt; inequality
  | |- _ > _ => apply Rlt_gt; inequality
  | |- _ <= _ * inverse _ _ => apply scaled_inverse_above; evaluate
  | |- _ * inverse _ _ < _ => apply scaled_inverse_below; [rises|evaluate..]
  | |- context [inverse ?ψ ?ε] => rewrite <- (Rmult_1_l (inverse ψ ε)); inequality
  | _ => evaluate
  end.

(** Take the claim from a theorem, whose hypotheses must be met, and find where it turns. *)
Ltac turning theorem :=
  eexists; split; [apply theorem; side|split; cbv beta zeta; inequality].

(** Take the best bound from a theorem, whose hypotheses must be met, and evaluate it. *)
Ltac best theorem := eexists; split; [apply theorem; side|evaluate].

(** ** Regrets. The first label must be a likeliest one. *)

Lemma gce_regret_value α n w h : 0 < α < 1 -> (0 < n)%nat -> nonneg n w ->
  weighted_regret n (gce α) w h = (r_norm α n w - (∑ i < n, w i * softmax n h i ** α)) / α.
Proof. intros. rewrite <- gce_regret by auto. field. lra. Qed.

Ltac closed_form :=
  lazymatch goal with
  | |- context [logistic] => rewrite logistic_regret by side
  | |- context [sum_exp] => rewrite sum_exp_regret by side
  | |- context [mae] => rewrite (mae_regret _ _ _ 0) by side
  | |- context [gce] => rewrite gce_regret_value by side
  | |- context [constrained_exp] => rewrite constrained_exp_regret by side
  | |- context [squared_hinge] => rewrite squared_hinge_regret by side
  | |- context [hinge] => rewrite (hinge_regret _ _ _ 0) by (side || evaluate)
  | |- context [rho_margin] => rewrite (rho_margin_regret _ _ _ _ 0) by (side || evaluate)
  end.

Ltac surrogate := rewrite surrogate_regret_weighted by side; closed_form; evaluate.
Ltac target := rewrite topk_regret_lost by side; evaluate.
Ltac selector best chosen :=
  rewrite (fun n m ℓ p c r A B C D => proj2 (lemma_20 n m ℓ p c r best chosen A B C D))
    by (side || evaluate); evaluate.
