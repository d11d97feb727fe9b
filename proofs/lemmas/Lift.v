(** * From one input to finitely many, by Jensen's inequality *)

From Topk Require Export TopK Weighted.

(** ** Convex functions on [0, 1], as those that lie above a tangent at each inner point *)

Definition convex (ψ : R -> R) := forall m, 0 < m < 1 ->
  exists slope, forall t, 0 <= t <= 1 -> ψ m + slope * (t - m) <= ψ t.

Lemma convex_ext ψ φ : convex ψ -> (forall t, 0 <= t <= 1 -> φ t = ψ t) -> convex φ.
Proof.
  intros Convex Same m M. destruct (Convex m M) as [slope Above].
  exists slope. intros t T. rewrite !Same by lra. auto.
Qed.

Lemma convex_scale c ψ : 0 <= c -> convex ψ -> convex (fun t => c * ψ t).
Proof.
  intros Pos Convex m M. destruct (Convex m M) as [slope Above].
  exists (c * slope). intros t T%Above. nra.
Qed.

Lemma convex_div c ψ : 0 < c -> convex ψ -> convex (fun t => ψ t / c).
Proof.
  intros Pos%Rinv_0_lt_compat Convex.
  apply (convex_ext _ _ (convex_scale (/ c) ψ ltac:(lra) Convex)).
  intros. lra.
Qed.

Lemma convex_id : convex (fun t => t).
Proof. intros m _. exists 1. intros. lra. Qed.

Lemma convex_affine a b : convex (fun t => a * t - b).
Proof. intros m _. exists a. intros. lra. Qed.

Lemma convex_square : convex (fun t => t ^ 2).
Proof. intros m _. exists (2 * m). intros t _. pose proof (pow2_ge_0 (t - m)). lra. Qed.

Lemma convex_power r : 1 <= r -> convex (fun t => t ** r).
Proof. intros R m M. exists (r * m ** (r - 1)). intros t T. apply power_tangent; lra. Qed.

(** If the mean is an end of the interval, then so is every value that has weight. *)
Lemma mean_at_end N q (t : vector) ψ a sign : distribution N q -> sign <> 0 ->
  (forall x, (x < N)%nat -> 0 <= sign * (t x - a)) -> ∑ x < N, q x * t x = a ->
  ∑ x < N, q x * ψ (t x) = ψ a.
Proof.
  intros Q Sign Side Mean. rewrite <- (mean_const N q (ψ a) Q). apply sum_ext. intros x Hx.
  assert (Pos : nonneg N (fun x => sign * (q x * t x - q x * a))).
  { intros y Hy. pose proof (proj1 Q y Hy). specialize (Side y Hy). nra. }
  pose proof (term_le N _ x Pos Hx) as Le. specialize (Pos x Hx). cbv beta in *.
  distribute Le. rewrite Mean, mean_const in Le by auto.
  assert (Zero : sign * (q x * (t x - a)) = 0) by lra.
  apply Rmult_integral in Zero as [|[->| ->%Rminus_diag_uniq]%Rmult_integral]; lra.
Qed.

Lemma jensen N q (t e : vector) ψ : convex ψ -> distribution N q ->
  (forall x, (x < N)%nat -> 0 <= t x <= 1 /\ ψ (t x) <= e x) ->
  ψ (∑ x < N, q x * t x) <= ∑ x < N, q x * e x.
Proof.
  intros Convex Q Each.
  apply Rle_trans with (∑ x < N, q x * ψ (t x)); [|apply mean_le; auto; apply Each].
  destruct (mean_range N q t Q ltac:(apply Each)) as [[Low|Zero] [High|One]].
  - destruct (Convex _ (conj Low High)) as [slope Above]. set (m := ∑ x < N, q x * t x) in *.
    eapply Rle_trans; [|apply mean_le; [auto|intros x Hx; apply Above, Each, Hx]].
    terms _ as (fun x => q x * (ψ m - slope * m) + slope * (q x * t x)); [|intros; lra].
    rewrite sum_plus, sum_scal, mean_const by auto. fold m. lra.
  - rewrite One, (mean_at_end N q t ψ 1 (-1)); auto; try lra. intros x Hx%Each. lra.
  - rewrite <- Zero, (mean_at_end N q t ψ 0 1); auto; try lra. intros x Hx%Each. lra.
  - lra.
Qed.

(** ** Top-k bounds *)

Definition at_each_input n k ℓ (ψ : R -> R) := forall p h, distribution n p -> complete n ℓ h ->
  ψ (lost n k p h) <= weighted_regret n ℓ (weights ℓ p) h.

Lemma lift n k ℓ ψ : (0 < k <= n)%nat -> convex ψ -> at_each_input n k ℓ ψ ->
  bound n k ℓ (fun t ε => ψ t <= ε).
Proof.
  intros K Convex One N q p h Q Each. apply jensen; auto. intros x [P In]%Each.
  rewrite topk_regret_lost, surrogate_regret_weighted by auto. auto using lost_range.
Qed.

Lemma weaken n k ℓ (A B : R -> R -> Prop) : (0 < k <= n)%nat -> never_negative ℓ ->
  bound n k ℓ A -> (forall t ε, 0 <= t <= 1 -> 0 <= ε -> A t ε -> B t ε) -> bound n k ℓ B.
Proof.
  intros K L Bound Implies N q p h Q Each. apply Implies; [| |now apply Bound].
  - apply mean_range; auto. intros x [P _]%Each. rewrite topk_regret_lost; auto using lost_range.
  - apply mean_nonneg; auto. intros x [P In]%Each.
    rewrite surrogate_regret_weighted; auto using regret_nonneg.
Qed.

Lemma all_labels n ℓ : (0 < n)%nat -> bound n n ℓ (fun t _ => t = 0).
Proof.
  intros Pos N q p h Q Each. rewrite <- (mean_const N q 0 Q). apply sum_ext. intros x [P _]%Each.
  now rewrite topk_regret_lost, lost_all by (auto; lia).
Qed.

(** ** The inverse of an increasing function *)

Definition increasing (ψ : R -> R) := forall s t, 0 <= s -> s < t <= 1 -> ψ s < ψ t.

Lemma convex_increasing ψ : convex ψ -> ψ 0 = 0 -> (forall t, 0 < t <= 1 -> 0 < ψ t) ->
  increasing ψ.
Proof.
  intros Convex Zero Pos s t [S| <-] T; [|rewrite Zero; auto].
  destruct (Convex s) as [slope Above]; [lra|].
  pose proof (Above 0 ltac:(lra)). pose proof (Above t ltac:(lra)). pose proof (Pos s ltac:(lra)).
  assert (0 < slope) by nra. nra.
Qed.

Lemma le_inverse ψ t ε : 0 <= t <= 1 -> ψ t <= ε -> t <= inverse ψ ε.
Proof.
  intros T Le. unfold inverse.
  pose proof (inf_spec (fun t => 0 <= t <= 1 /\ ψ t <= ε) (fun t => - t) t (-1) (conj T Le)
    ltac:(intros; lra)). lra.
Qed.

Lemma inverse_le ψ t ε : increasing ψ -> 0 <= t -> ψ 0 <= ε <= ψ t -> inverse ψ ε <= t.
Proof.
  intros Rises T E. unfold inverse.
  enough (- t <= inf (fun t => 0 <= t <= 1 /\ ψ t <= ε) (fun t => - t)) by lra.
  apply (inf_spec _ _ 0); [lra|]. intros s S. specialize (Rises t s). lra.
Qed.

Lemma inverse_cancels ψ t : increasing ψ -> 0 <= t <= 1 -> inverse ψ (ψ t) = t.
Proof.
  intros Rises T. apply Rle_antisym; [apply inverse_le|apply le_inverse]; auto; try lra.
  destruct T as [[Pos| <-] ?]; [specialize (Rises 0 t)|]; lra.
Qed.

Lemma share_range t k : (0 < k)%nat -> 0 <= t -> 0 <= t / k <= t.
Proof. intros K%at_least_1 T. split; [apply div_nonneg|apply div_le_l]; nra. Qed.

Lemma printed_form ψ k t ε : (0 < k)%nat -> 0 <= t <= 1 -> ψ (t / k) <= ε -> t <= k * inverse ψ ε.
Proof.
  intros K T Le. pose proof (share_range t k K (proj1 T)). apply at_least_1 in K.
  apply le_inverse in Le; [|lra]. replace t with (k * (t / k)) at 1 by (field; lra). nra.
Qed.
