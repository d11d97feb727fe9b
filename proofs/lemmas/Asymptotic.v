(** * The remark after Theorem 8

    The power mean has the slope 0 and the second derivative r - 1 at t = 0. So ψ is roughly
    r t² / (2 n^α), and its inverse is roughly the inverse of that. *)

From Topk Require Export Holder.
From Coquelicot Require Import Hierarchy Derive AutoDerive.

Lemma roughly_square (f df : R -> R) c : 0 < c -> f 0 = 0 -> df 0 = 0 -> is_derive df 0 (2 * c) ->
  (forall t, 0 <= t < 1 -> is_derive f t (df t)) -> roughly f (fun t => c * t ^ 2).
Proof.
  intros C Zero Flat Second%is_derive_Reals First δ Delta.
  destruct (Second (δ * (2 * c))) as [η Near]; [nra|].
  exists (Rmin η 1). split; [apply Rmin_pos; [apply cond_pos|lra]|].
  intros t [T [Small Inside]%Rmin_Rgt].
  assert (Slope : forall x, 0 <= x <= t -> (1 - δ) * c * (2 * x) <= df x <= (1 + δ) * c * (2 * x)).
  { intros x [[X| <-] Le]; [|lra]. specialize (Near x ltac:(lra) ltac:(apply Rabs_def1; lra)).
    rewrite Rplus_0_l, Flat in Near. apply Rabs_def2 in Near.
    replace (df x) with ((df x - 0) / x * x) by (field; lra). set (ratio := _ / x) in *. nra. }
  assert (Side : forall sign a, (forall x, 0 <= x <= t -> 0 <= sign * (df x - a * (2 * x))) ->
    sign * (f 0 - a * 0 ^ 2) <= sign * (f t - a * t ^ 2)).
  { intros sign a Pos.
    apply (rises (fun x => sign * (f x - a * x ^ 2)) (fun x => sign * (df x - a * (2 * x))));
      [lra|].
    intros x X. split; auto. specialize (First x ltac:(lra)). auto_derive; [now exists (df x)|].
    replace (Derive _ x) with (df x) by (symmetry; now apply is_derive_unique). lra. }
  pose proof (Side 1 ((1 - δ) * c) ltac:(intros x X%Slope; lra)).
  pose proof (Side (-1) ((1 + δ) * c) ltac:(intros x X%Slope; lra)). lra.
Qed.

Lemma roughly_scaled f g F G c : roughly f g -> 0 <= c ->
  (forall t, 0 < t < 1 -> F t = c * f t /\ G t = c * g t) -> roughly F G.
Proof.
  intros Near C Same δ Delta. destruct (Near δ Delta) as (η & Eta & Within).
  exists (Rmin η 1). split; [apply Rmin_pos; lra|]. intros t [T [Small Inside]%Rmin_Rgt].
  destruct (Same t) as [-> ->]; [lra|]. specialize (Within t ltac:(lra)). nra.
Qed.

Lemma psi_gce_roughly α n : 0 < α < 1 -> (0 < n)%nat ->
  roughly (psi_gce α n) (fun t => t ^ 2 / (2 * (1 - α) * n ** α)).
Proof.
  intros Alpha N. destruct (psi_gce_scale α Alpha n N) as [Large Scale]. set (r := 1 / (1 - α)).
  set (M := fun t => (exp (r * ln (1 + t)) + exp (r * ln (1 - t))) / 2).
  set (dM := fun t => (exp (r * ln (1 + t)) / (1 + t) - exp (r * ln (1 - t)) / (1 - t)) / 2).
  assert (Pos : forall x y, 0 < (exp x + exp y) / 2).
  { intros. pose proof (exp_pos x). pose proof (exp_pos y). lra. }
  assert (Half : (1 + 1) * / 2 = 1) by lra.
  apply (roughly_scaled (fun t => exp ((1 - α) * ln (M t)) - 1) (fun t => α * r / 2 * t ^ 2) _ _
    (1 / (α * n ** α))); [|lra|].
  - apply (roughly_square _ (fun t => exp ((1 - α) * ln (M t)) * dM t / M t)); unfold M, dM.
    4: auto_derive.
    1-5: unfold Rdiv, Rminus;
      repeat rewrite ?Ropp_0, ?Rplus_0_r, ?ln_1, ?Rmult_0_r, ?exp_0, ?Half; try lra.
    + destruct (exponent_facts α Alpha) as [R _]. fold r in R. nra.
    + unfold r. field. lra.
    + intros t T. specialize (Pos (r * ln (1 + t)) (r * ln (1 + - t))).
      auto_derive; [lra|]. unfold Rminus, Rdiv. unfold r in *. field. lra.
  - intros t T. split; [|unfold r; field; lra]. unfold psi_gce, power_mean, M. fold r.
    now rewrite (power_exp (1 + t)), (power_exp (1 - t)), (power_exp (_ / 2)) by (auto; lra).
Qed.

Lemma inverse_roughly ψ c : increasing ψ -> ψ 0 = 0 -> 0 < c -> roughly ψ (fun t => t ^ 2 / c) ->
  roughly (inverse ψ) (fun ε => sqrt (c * ε)).
Proof.
  intros Rises Zero C Near wide Wide.
  assert (exists δ, 0 < δ <= 1 / 2 /\ δ <= wide) as (δ & Delta & Narrow).
  { exists (Rmin wide (1 / 2)). apply Rmin_case_strong; lra. }
  destruct (Near δ) as (η & Eta & Within); [lra|].
  assert (exists a, 0 < a <= 1 / 2 /\ 2 * a <= η) as (a & A & Small).
  { exists (Rmin (η / 2) (1 / 2)). apply Rmin_case_strong; lra. }
  exists (a ^ 2 / c). split; [apply Rdiv_lt_0_compat; nra|]. intros ε [Pos Less].
  apply (Rmult_lt_compat_l c) in Less; auto.
  replace (c * (_ / c)) with (a ^ 2) in Less by (field; lra).
  apply sqrt_lt in Less; [|lra]. pose proof (sqrt_lt_R0 (c * ε) ltac:(nra)) as Root.
  assert (Square : forall x, (x * sqrt (c * ε)) ^ 2 / c = x ^ 2 * ε).
  { intros x. rewrite Rpow_mult_distr, pow2_sqrt by nra. field. lra. }
  set (u := sqrt (c * ε)) in *. assert (0 < δ * u <= u / 2) by nra.
  destruct (Within ((1 - δ) * u)) as [_ Low], (Within ((1 + δ) * u)) as [High _]; try lra.
  rewrite Square in Low, High.
  assert ((1 + δ) * (1 - δ) ^ 2 <= 1 <= (1 - δ) * (1 + δ) ^ 2) as Factors by (clear - Delta; nra).
  enough ((1 - δ) * u <= inverse ψ ε <= (1 + δ) * u) by (assert (δ * u <= wide * u) by nra; lra).
  split; [apply le_inverse|apply inverse_le]; auto; try lra; clear - Low High Factors Pos Zero; nra.
Qed.

(** A function cannot be roughly two things of which one is a fixed factor smaller. *)
Lemma roughly_unique f g G a η : roughly f g -> 0 < a < 1 -> 0 < η ->
  (forall ε, 0 < ε < η -> 0 < g ε <= a * G ε \/ 0 < G ε <= a * g ε) -> ~ roughly f G.
Proof.
  intros Near A Eta Apart Other. set (δ := (1 - a) / 4).
  assert (Delta : 0 < δ < 1) by (unfold δ; lra).
  assert (Gap : (1 + δ) * a < 1 - δ) by (unfold δ; nra). clearbody δ.
  destruct (Near δ) as (η1 & Eta1 & One), (Other δ) as (η2 & Eta2 & Two); try lra.
  assert (exists ε, 0 < ε < η /\ 0 < ε < η1 /\ 0 < ε < η2) as (ε & Cases%Apart & X%One & Y%Two).
  { exists (Rmin η (Rmin η1 η2) / 2). unfold Rmin. repeat destruct Rle_dec; lra. }
  assert (Never : forall x y, 0 < x <= a * y -> ~ (1 - δ) * y <= (1 + δ) * x).
  { clear - A Delta Gap. intros x y Le. assert (0 < y) by nra. nra. }
  destruct Cases as [Case|Case]; apply Never in Case; lra.
Qed.

Lemma remark_after_theorem_8 n k α : (1 <= k <= n)%nat -> 0 < α < 1 ->
  let Γ ε := k * inverse (psi_gce α n) ε in
  roughly Γ (fun ε => k * sqrt (2 * (1 - α) * n ** α * ε)) /\
  ~ roughly Γ (fun ε => k * sqrt (2 * n ** α) * ε) /\
  ~ roughly Γ (fun ε => k * sqrt (2 * n ** α * ε)).
Proof.
  intros K Alpha Γ. assert (N : (0 < n)%nat) by lia. pose proof (at_least_1 k (proj1 K)).
  destruct (psi_gce_scale α Alpha n N) as [Large _].
  assert (Near : roughly Γ (fun ε => k * sqrt (2 * (1 - α) * n ** α * ε))).
  { eapply (roughly_scaled _ _ _ _ k); [|lra|split; reflexivity].
    apply inverse_roughly; auto using psi_gce_increasing, psi_gce_0, psi_gce_roughly. nra. }
  assert (A : 0 < sqrt (1 - α) < 1) by (split; [apply sqrt_lt_R0|apply sqrt_lt]; lra).
  assert (B : 0 < k * sqrt (2 * n ** α)) by (apply Rmult_lt_0_compat, sqrt_lt_R0; lra).
  assert (Split : forall ε, 0 < ε ->
    k * sqrt (2 * (1 - α) * n ** α * ε) = k * sqrt (2 * n ** α) * (sqrt (1 - α) * sqrt ε)).
  { intros ε Pos. rewrite Rmult_assoc with (r1 := INR k), <- !sqrt_mult by nra. do 2 f_equal. lra. }
  split; [auto|split].
  - apply (roughly_unique _ _ _ (1 / 2) ((1 - α) / 4) Near); try lra. intros ε [Pos Small]. right.
    rewrite Split, <- sqrt_mult by lra. pose proof (le_sqrt (2 * ε) ((1 - α) * ε) ltac:(nra)).
    set (b := k * _) in *. nra.
  - apply (roughly_unique _ _ _ (sqrt (1 - α)) 1 Near); try lra. intros ε [Pos _]. left.
    rewrite Split, (sqrt_mult _ ε) by lra. split; [|lra].
    apply Rmult_lt_0_compat, Rmult_lt_0_compat, sqrt_lt_R0; lra.
Qed.
