(** * GCE: the corrected Theorem 8, and the printed one for α ≤ 1/2

    With r = 1 / (1 - α), the regret is at least a sum of second differences of x ** r, one for
    each swapped pair. *)

From Topk Require Export Constrained Second.

Section OneInput.
Context {n k : nat} {p h : vector} {σ : nat -> nat} (α : R).
Hypotheses (K : (0 < k < n)%nat) (P : distribution n p) (Pairs : pairs n (top n k h) (top n k p) σ).
Hypotheses (Alpha : 0 < α < 1) (T : 0 < lost n k p h <= 1).
Let t := lost n k p h.
Let r := 1 / (1 - α).
Let ε := weighted_regret n (gce α) p h.
Let seconds := ∑ i < n, second r (p i) (p (σ i)).

Lemma gce_regret_nonneg : 0 <= ε.
Proof. apply regret_nonneg; [apply gce_nonneg; lra|exact (proj1 P)|easy]. Qed.

Lemma norm_power w : r_norm α n w ** r = ∑ i < n, w i ** r.
Proof.
  pose proof (exponent_facts α Alpha). unfold r_norm. fold r.
  rewrite (power_power _ _ r 1), power_1; auto using sum_nonneg, power_nonneg. unfold r. lra.
Qed.

Lemma seconds_le_scaled : seconds <= 2 * (r - 1) * r_norm α n p ** (r - 1) * ε.
Proof.
  destruct (exponent_facts α Alpha) as [R Product]. fold r in R, Product.
  assert (N : (0 < n)%nat) by lia.
  assert (Gain : r_norm α n p - r_norm α n (mid p σ) <= α * ε).
  { unfold ε. rewrite gce_regret by (auto; exact (proj1 P)).
    pose proof (holder α Alpha n _ _ (proj1 (mid_distribution K P Pairs))
      (softmax_distribution n h N)).
    enough ((∑ i < n, p i * softmax n h i ** α) - (∑ i < n, mid p σ i * softmax n h i ** α) <= 0)
      by lra.
    eapply Rle_trans;
      [|apply (dev_against_scores K P Pairs (fun x => (exp x / (∑ j < n, exp (h j))) ** α))].
    - rewrite <- sum_minus. apply sum_le. intros. unfold mid, dev, softmax. lra.
    - intros. apply power_le; [lra|now apply softmax_rises]. }
  pose proof (power_tangent r (r_norm α n (mid p σ)) (r_norm α n p) ltac:(lra)
    (power_nonneg _ _) (power_nonneg _ _)) as Tangent. rewrite !norm_power in Tangent.
  apply (Rmult_le_compat_l (r * r_norm α n p ** (r - 1))) in Gain;
    [|apply Rmult_le_pos; [lra|apply power_nonneg]].
  unfold seconds, second. rewrite sum_minus, sum_plus, sum_scal,
    (sum_partner K P Pairs (fun i => p i ** r)).
  replace (2 * (r - 1)) with (2 * r * α) by lra. unfold mid in *. lra.
Qed.

(** The norm is small if no probability is large. *)
Lemma norm_small most : 0 <= most -> (forall i, (i < n)%nat -> p i <= most) ->
  r_norm α n p ** (r - 1) <= most ** ((r - 1) * α).
Proof.
  intros Pos Most. destruct (exponent_facts α Alpha) as [R Product]. fold r in R, Product.
  rewrite <- (power_power _ r α (r - 1)), <- (power_power most (r - 1) α), norm_power by lra.
  apply power_le; [lra|]. rewrite <- (mean_const n p (most ** _) P). apply sum_le. intros i Hi.
  rewrite power_step by now apply P.
  apply Rmult_le_compat_l; [now apply P|apply power_le; auto; lra].
Qed.

Lemma seconds_le : seconds <= 2 * (r - 1) * ε.
Proof.
  pose proof (norm_small 1 ltac:(lra) (fun i Hi => proj2 (distribution_range n p i P Hi))) as Small.
  rewrite power_of_1 in Small. pose proof seconds_le_scaled. pose proof gce_regret_nonneg.
  pose proof (proj1 (exponent_facts α Alpha)) as R. fold r in R.
  apply (Rmult_le_compat_l ((r - 1) * ε)) in Small; [lra|apply Rmult_le_pos; lra].
Qed.

(** To bound the second differences from below, look at a pair with its likelier label first. *)
Lemma seconds_ge slope level share : 0 <= level -> 0 <= share ->
  (forall x y, 0 <= y <= x -> slope * (x - y) / 2 - level - share * (x + y) / 2 <= second r x y) ->
  slope * t - level * (2 * kappa n k) - share <= seconds.
Proof.
  intros Level Share Plane. pose proof (proj1 (exponent_facts α Alpha)) as R. fold r in R.
  assert (Sum : ∑ i < n, (slope * (dev p σ i * swap n k p h i) - level * swap n k p h i ^ 2
                          - share * mid p σ i) <= seconds).
  { apply sum_le. intros i Hi. destruct (partner K P Pairs i Hi) as (Hσ & _ & Hp & _).
    pose proof (proj1 P i Hi) as Pi. pose proof (proj1 P _ Hσ) as Pσ.
    pose proof (second_nonneg r _ _ ltac:(lra) Pi Pσ).
    assert (0 <= share * (p i + p (σ i))) by (apply Rmult_le_pos; lra). unfold swap, dev, mid.
    destruct (top n k p i) eqn:Best, (top n k h i); cbn [indicator]; try lra.
    - pose proof (Plane _ _ (conj Pσ (top_order n k p _ _ Hσ Best Hp))). lra.
    - pose proof (Plane _ _ (conj Pi (top_order n k p _ _ Hi Hp Best))). rewrite second_sym. lra. }
  distribute Sum. rewrite (dev_swap K P Pairs), (proj2 (mid_distribution K P Pairs)) in Sum.
  pose proof (Rmult_le_compat_l _ _ _ Level (swap_count n k p h ltac:(lia))). unfold t. lra.
Qed.

Lemma gce_here_large : 2 <= r ->
  (1 - 2 ** (1 - r)) * kappa n k * (t / kappa n k) ** r / (r - 1) <= ε.
Proof.
  intros R. fold t in T. pose proof (kappa_ge_1 n k K). pose proof (constant_nonneg r R) as C.
  set (c := 1 - 2 ** (1 - r)) in *. set (gap := t / kappa n k).
  assert (0 <= gap) by (apply div_nonneg; lra). pose proof (power_nonneg gap r).
  assert (Le : 2 * c * r * gap ** (r - 1) * t - c * (r - 1) * gap ** r * (2 * kappa n k) - 0
    <= seconds).
  { apply seconds_ge; [repeat apply Rmult_le_pos; lra|lra|]. intros x y Order.
    eapply Rle_trans; [|now apply second_ge_power].
    eapply Rle_trans; [|apply Rmult_le_compat_l, (power_tangent r _ gap); auto; lra].
    rewrite (power_step gap r) by auto. fold c. lra. }
  replace t with (kappa n k * gap) in Le by (unfold gap; field; lra).
  pose proof seconds_le. apply div_le_l; [lra|]. rewrite (power_step gap r) in * by auto. lra.
Qed.

Lemma gce_here_small : r <= 2 -> r * 2 ** (- r) * kappa n k ** (1 - r) * t ^ 2 <= ε.
Proof.
  intros R2. pose proof (proj1 (exponent_facts α Alpha)) as R. fold r in R.
  pose proof (kappa_ge_1 n k K). pose proof (pow2_ge_0 t).
  set (c := r * (r - 1) * (2 * kappa n k) ** (1 - r)).
  assert (0 <= c) by (apply Rmult_le_pos; [nra|apply power_nonneg]).
  assert (0 <= c * t ^ 2) by now apply Rmult_le_pos.
  assert (Le : 2 * c * t * t - c * t ^ 2 * ((r - 1) / (2 * kappa n k)) * (2 * kappa n k)
               - c * t ^ 2 * (2 - r) <= seconds).
  { apply seconds_ge; [apply Rmult_le_pos, div_nonneg; lra|apply Rmult_le_pos; lra|].
    intros x y Order.
    eapply Rle_trans; [|apply (second_small_r r (2 * kappa n k) t); auto; lra]. fold c. lra. }
  replace (_ - _ - _) with (c * t ^ 2) in Le by (field; lra). unfold c in Le.
  rewrite power_mult, (power_plus 2 1 (- r) (1 - r)), (power_1 2 1) in Le by lra.
  pose proof seconds_le. apply (Rmult_le_reg_l (r - 1)); lra.
Qed.

(** At k = 1 the missed label is the likeliest, which makes the norm small. *)
Lemma gce_here_top_1 : k = 1%nat -> 2 <= r -> (1 - 2 ** (1 - r)) * t ^ 2 / (r - 1) <= ε.
Proof.
  intros One R. destruct (top_inhabited n k p ltac:(lia)) as (a & Ha & Best).
  destruct (partner K P Pairs a Ha) as (Hb & Chosen & _). rewrite Best in Chosen.
  assert (Gap : t = p a - p (σ a)) by (unfold t; rewrite One in *; now apply lost_one).
  rewrite One in Best. destruct (top_one n p a p Ha Best) as [_ Most]. fold t in T.
  pose proof (distribution_range n p a P Ha). pose proof (proj1 P _ Hb).
  assert (Pair : 2 * second r (p a) (p (σ a)) <= seconds).
  { eapply Rle_trans; [|apply (two_terms_le n _ a (σ a)); auto].
    - cbv beta. rewrite (proj1 Pairs), (second_sym r (p (σ a))). lra.
    - intros i Hi. apply second_nonneg; [lra|now apply P|now apply P, (partner K P Pairs)].
    - intros Same. rewrite <- Same in Gap. lra. }
  pose proof (second_large_r r (p a) (p (σ a)) R ltac:(lra)) as Second. rewrite <- Gap in Second.
  assert (Small : r_norm α n p ** (r - 1) <= p a ** (r - 2)).
  { eapply Rle_trans; [apply (norm_small (p a)); auto; lra|].
    rewrite (power_plus _ (r - 2) (1 - α)) by (unfold r; field; lra).
    pose proof (power_le_1 (p a) (1 - α) ltac:(lra) ltac:(lra)).
    pose proof (power_nonneg (p a) (r - 2)). nra. }
  pose proof seconds_le_scaled. pose proof gce_regret_nonneg.
  apply (Rmult_le_compat_l ((r - 1) * ε)) in Small; [|apply Rmult_le_pos; lra].
  apply div_le_l; [lra|]. apply (Rmult_le_reg_l (p a ** (r - 2))); [apply power_pos|]; lra.
Qed.

End OneInput.

(** ** The bounds *)

Section Bounds.
Variables (n k : nat) (α : R).
Hypotheses (K : (1 <= k < n)%nat) (Alpha : 0 < α < 1).
Let r := 1 / (1 - α).

Lemma gce_large : 2 <= r -> bound n k (gce α)
  (fun t ε => (1 - 2 ** (1 - r)) * kappa n k * (t / kappa n k) ** r / (r - 1) <= ε).
Proof.
  intros R. pose proof (kappa_ge_1 n k K). pose proof (constant_nonneg r R).
  apply (lift_paired n k _ (fun t => _ * (t / kappa n k) ** r / _) K (gce_nonneg α (proj1 Alpha))).
  - apply (convex_div _ (fun t => _ * (t / kappa n k) ** r)); [lra|]. apply convex_scale; [nra|].
    apply (convex_ext (fun t => t ** r / kappa n k ** r)); [|intros; apply power_div; lra].
    apply (convex_div _ (fun t => t ** r)); [apply power_pos|apply convex_power]; lra.
  - rewrite (power_0 (0 / _)); lra.
  - intros p h σ P Pairs _ T. now apply (gce_here_large α K P Pairs).
Qed.

Lemma gce_small_r : r <= 2 ->
  bound n k (gce α) (fun t ε => r * 2 ** (- r) * kappa n k ** (1 - r) * t ^ 2 <= ε).
Proof.
  intros R. pose proof (proj1 (exponent_facts α Alpha) : 1 < r).
  apply (lift_paired n k _ (fun t => _ * t ^ 2) K (gce_nonneg α (proj1 Alpha))); [|lra|].
  - apply (convex_scale _ (fun t => t ^ 2)), convex_square.
    apply Rmult_le_pos; [apply Rmult_le_pos; [lra|]|]; apply power_nonneg.
  - intros p h σ P Pairs _ T. now apply (gce_here_small α K P Pairs).
Qed.

Lemma gce_top_1 : k = 1%nat -> 2 <= r ->
  bound n k (gce α) (fun t ε => (1 - 2 ** (1 - r)) * t ^ 2 / (r - 1) <= ε).
Proof.
  intros One R. apply (lift_paired n k _ (fun t => _ * t ^ 2 / _) K (gce_nonneg α (proj1 Alpha)));
    [|lra|].
  - apply (convex_div _ (fun t => _ * t ^ 2)); [lra|].
    apply (convex_scale _ (fun t => t ^ 2)); auto using constant_nonneg, convex_square.
  - intros p h σ P Pairs _ T. now apply (gce_here_top_1 α K P Pairs).
Qed.

Lemma gce_beats_square t : α <= 1 / 2 -> (2 <= k)%nat ->
  (t / k) ^ 2 <= r * 2 ** (- r) * kappa n k ** (1 - r) * t ^ 2.
Proof.
  intros Half Two%at_least_2. destruct (exponent_facts α Alpha) as [R Product].
  fold r in R, Product. assert (R2 : r <= 2) by nra.
  pose proof (kappa_ge_1 n k K). pose proof (kappa_range n k).
  rewrite (power_opp 2 r), (power_opp _ (r - 1) (1 - r)), (power_step 2 r) by lra.
  assert (A : 0 < 2 ** (r - 1) <= r)
    by (pose proof (bernoulli 2 (r - 1)); pose proof (power_pos 2 (r - 1)); lra).
  assert (B : 0 < kappa n k ** (r - 1) <= k).
  { pose proof (bernoulli (kappa n k) (r - 1) ltac:(lra) ltac:(lra)).
    split; [apply power_pos; lra|nra]. }
  set (a := 2 ** _) in *. set (b := kappa n k ** _) in *.
  replace ((t / k) ^ 2) with (1 / (k * k) * t ^ 2) by (field; lra).
  apply Rmult_le_compat_r; [apply pow2_ge_0|].
  replace (r * _ * _) with (r / (a * (2 * b))) by (field; lra). apply div_le; [nra|nra|].
  rewrite Rmult_1_l. apply Rmult_le_compat; nra.
Qed.

End Bounds.
