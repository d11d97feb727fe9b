(** * The selector's eight exact curves

    Each curve is the upper envelope of the lines of OneChoice.v, and a line is a bound for
    distributions. Equal scores reach the curve. The last option wins the tie, the one before it is
    best, and the other weights are those at which these options need no other score. *)

From Topk Require Export Selector.

(** ** Each curve is a bound *)

Lemma selector_lines n m ℓ ψ (allowed : R -> Prop) (line : R -> R -> R) :
  (0 < m)%nat -> never_negative ℓ ->
  (forall u, allowed u -> line u 0 <= 0 /\ one_choice m ℓ 2 (line u) /\
     forall t, line u t = line u 0 + t * (line u 1 - line u 0)) ->
  (forall t ε, 0 <= t <= 1 -> (forall u, allowed u -> line u t <= ε) -> ψ t <= ε) ->
  selector_bound n m ℓ (fun t ε => ψ t <= ε).
Proof.
  intros M L Lines Envelope N q p c r Q Each. apply Envelope.
  - apply mean_range; auto. intros x (P & In & Costs)%Each.
    apply (selector_at_one_input n m ℓ (fun _ => 0)); auto; [lra|].
    intros w h a b **. apply regret_nonneg; auto using merit_nonneg.
  - intros u (Zero & Choice & Straight)%Lines. apply (selector_lift n m ℓ (line u)); auto.
    intros s _. exists (line u 1 - line u 0). intros t _. rewrite (Straight s), (Straight t). lra.
Qed.

Lemma share_of_two t : 0 <= t <= 1 -> 0 <= t / (2 - t) <= 1.
Proof. split; [apply div_nonneg|apply div_le_l]; lra. Qed.

Definition logistic_curve t := (2 - t) * psi_log (t / (2 - t)).
Definition root_curve t := (1 - sqrt (1 - t)) ^ 2.
Definition gce_curve α m t := (2 - t) * psi_gce α m (t / (2 - t)).

Lemma logistic_curve_eq t : 0 <= t <= 1 ->
  logistic_curve t = ln (1 + t / (2 - t)) + (1 - t) * ln (1 - t / (2 - t)).
Proof. intros. unfold logistic_curve, psi_log. field. lra. Qed.

Lemma logistic_exact n m : (0 < m)%nat ->
  selector_bound n m logistic (fun t ε => logistic_curve t <= ε).
Proof.
  intros M. apply (selector_lines n m _ _ (fun u => 0 <= u < 1)
    (fun u t => ln (1 + u) + (1 - t) * ln (1 - u))); auto.
  - intros u U. pose proof (ln_upper (1 + u)). pose proof (ln_upper (1 - u)).
    repeat split; [lra| |intros; lra]. intros p h a b **. now apply logistic_gain.
  - intros t ε T Lines. rewrite logistic_curve_eq by auto. destruct T as [T [Less| ->]].
    + apply Lines. split; [apply div_nonneg; lra|].
      apply (Rmult_lt_reg_r (2 - t)); [|field_simplify]; lra.
    + enough (Le : 2 <= exp ε)
        by (apply ln_le in Le; [rewrite ln_exp in Le; replace (1 + _) with 2|]; lra).
      apply le_of_fractions. intros c C. specialize (Lines c ltac:(lra)).
      pose proof (exp_le (ln (1 + c)) ε ltac:(lra)) as Le. rewrite exp_ln in Le; lra.
Qed.

Lemma root_facts t : 0 <= t <= 1 ->
  exists y, 0 <= y <= 1 /\ t = 1 - y ^ 2 /\ root_curve t = (1 - y) ^ 2.
Proof.
  intros T. exists (sqrt (1 - t)). pose proof (sqrt_pos (1 - t)).
  pose proof (sqrt_sqrt (1 - t) ltac:(lra)). unfold root_curve. nra.
Qed.

Lemma root_exact n m ℓ : (0 < m)%nat -> never_negative ℓ ->
  (forall y, 0 < y <= 1 -> one_choice m ℓ 2 (root_line y)) ->
  selector_bound n m ℓ (fun t ε => root_curve t <= ε).
Proof.
  intros M L Choice. apply (selector_lines n m _ _ (fun y => 0 < y <= 1) root_line); auto.
  - intros y Y. repeat split; [apply div_le_l; nra|auto|intros; unfold root_line; lra].
  - intros t ε (y & [[Pos| <-] Y] & -> & ->)%root_facts Lines.
    + eapply Rle_trans; [|now apply (Lines y)]. right. unfold root_line. field. lra.
    + apply le_of_fractions. intros c C. eapply Rle_trans; [|apply (Lines (1 - c)); lra].
      right. unfold root_line. field. lra.
Qed.

Lemma squared_hinge_exact n m : (0 < m)%nat ->
  selector_bound n m squared_hinge (fun t ε => t ^ 2 / (2 - t) <= ε).
Proof.
  intros M. apply (selector_lines n m _ (fun t => t ^ 2 / (2 - t)) (fun d => 0 <= d <= 1)
    (fun d t => 2 * d * t - (2 - t) * d ^ 2)); auto.
  - intros d D. repeat split; [nra| |intros; lra]. intros p h a b **. now apply squared_hinge_gain.
  - intros t ε T Lines. eapply Rle_trans; [|apply (Lines _ (share_of_two t T))]. right. field. lra.
Qed.

Lemma gce_exact n m α : (0 < m)%nat -> 0 < α < 1 ->
  selector_bound n m (gce α) (fun t ε => gce_curve α m t <= ε).
Proof.
  intros M Alpha. pose proof (gce_nonneg α (proj1 Alpha)) as L.
  destruct (psi_gce_scale α Alpha m M) as [Large Scale].
  set (line := fun u t => ((1 + u) ** α + (1 - t) * (1 - u) ** α - (2 - t)) / (α * m ** α)).
  assert (Tilted : forall u t, t <= 1 ->
    line u t = (2 - t) * (tilted α (t / (2 - t)) u - 1) / (α * m ** α)).
  { intros. unfold line, tilted. field. lra. }
  apply (selector_lines n m _ _ (fun u => -1 <= u <= 1) line); auto.
  - intros u U. pose proof (bernoulli (1 + u) α). pose proof (bernoulli (1 - u) α).
    repeat split; [apply div_le_l; [nra|lra]| |intros; unfold line; lra].
    intros p h a b Ha Hb Differ Merit Better _ In First.
    pose proof (Merit a Ha). pose proof (Merit b Hb). rewrite Tilted by lra.
    destruct (Rle_lt_dec 1 (tilted α ((p a - p b) / (2 - (p a - p b))) u)) as [|Loses].
    + apply (gce_choice m p); auto. lra.
    + apply Rle_trans with 0; [|apply regret_nonneg; auto using merit_nonneg].
      assert (Gap : p a - p b <= 1) by lra. apply div_le_l; clear - Alpha Large Loses Gap; nra.
  - intros t ε T Lines. destruct (tilted_attained α Alpha _ (share_of_two t T)) as (u & U & Touch).
    eapply Rle_trans; [|apply (Lines u U)]. rewrite Tilted by lra. unfold gce_curve, psi_gce.
    apply (Rmult_le_compat_l ((2 - t) * (1 / (α * m ** α)))) in Touch;
      [lra|apply Rmult_le_pos; lra].
Qed.

(** ** Nothing larger is a bound. There are o other options. *)

Section Reached.
Variables (n o : nat) (φ : R -> R) (t : R).
Hypothesis Labels : (0 < n)%nat.
Hypothesis T : 0 <= t <= 1.
Let m := S (S o).

Definition three (other best chosen : R) i :=
  if i <? o then other else if i =? o then best else chosen.

Lemma three_best x y z : three x y z o = y.
Proof. unfold three. now rewrite Nat.ltb_irrefl, Nat.eqb_refl. Qed.

Lemma three_chosen x y z : three x y z (S o) = z.
Proof. unfold three. destruct (Nat.ltb_spec (S o) o), (Nat.eqb_spec (S o) o); auto; lia. Qed.

Lemma sum_three (F : R -> R) x y z : ∑ i < m, F (three x y z i) = o * F x + F y + F z.
Proof.
  unfold m. cbn [sum]. rewrite three_best, three_chosen, <- sum_const. do 2 f_equal.
  apply sum_ext. intros i Less%Nat.ltb_lt. unfold three. now rewrite Less.
Qed.

Lemma options : INR m = o + 2 /\ 0 <= o.
Proof. split; [unfold m; rewrite !S_INR; lra|apply pos_INR]. Qed.

Ltac kinds i := unfold three in *; destruct (i <? o); [|destruct (i =? o)].

(** The costs are 1 less these merits, whatever the label. *)
Lemma reached ℓ other best r : selector_bound n m ℓ (fun t ε => φ t <= ε) ->
  0 <= other <= best -> t <= best <= 1 -> sorted r -> complete m ℓ r ->
  φ t <= weighted_regret m ℓ (weights ℓ (three other best (best - t))) r.
Proof.
  intros Bound Other Best Sorted In. set (merit := three _ _ _).
  pose proof (softmax_distribution n (fun _ => 0) Labels) as P. set (p := softmax _ _) in P.
  set (c := fun j (_ : nat) => 1 - merit j).
  assert (Cost : forall j, mean_cost n p c j = 1 - merit j)
    by (intros j; exact (mean_const n p (1 - merit j) P)).
  assert (Range : forall j, 0 <= merit j <= best) by (intros j; unfold merit; kinds j; lra).
  assert (Regret : selector_regret n m ℓ p c r = t).
  { destruct (lemma_20 n m ℓ p c r o (S o)) as [_ ->]; try (unfold m; lia).
    - intros j _. rewrite !Cost. specialize (Range j). unfold merit at 1. rewrite three_best. lra.
    - rewrite top_sorted by (auto; unfold m; lia). apply negb_true_iff, Nat.ltb_ge. unfold m. lia.
    - rewrite !Cost. unfold merit. rewrite three_best, three_chosen. lra. }
  specialize (Bound _ _ (fun _ => p) (fun _ => c) (fun _ => r) one_point). cbn [sum] in Bound.
  rewrite !Rplus_0_l, !Rmult_1_l, Regret in Bound. eapply Rle_trans; [apply Bound|right].
  - intros _ _. split; [|split]; auto. intros j y _ _. specialize (Range j). unfold c. lra.
  - apply regret_ext. intros g. rewrite cost_sensitive_weighted by auto. apply sum_ext. intros j _.
    destruct ℓ; cbn [weights]; rewrite Cost; lra.
Qed.

Lemma equal_scores ℓ : sorted (fun _ => 0) /\ complete m ℓ (fun _ => 0).
Proof.
  split; [intros i j _; lra|]. destruct ℓ; [easy|]. unfold complete. rewrite sum_const. lra.
Qed.

Lemma softmax_equal i : softmax m (fun _ => 0) i = / m.
Proof. unfold softmax. destruct options. rewrite sum_const, exp_0. field. lra. Qed.

Lemma comp_sum_reached {ℓ F} (Form : of_softmax ℓ F) c low :
  selector_bound n m ℓ (fun t ε => φ t <= ε) -> 0 <= c <= 1 ->
  (forall s, distribution m s -> all_positive m s ->
    low <= ∑ i < m, three c 1 (1 - t) i * F (s i)) ->
  φ t <= (o * c + 2 - t) * F (/ m) - low.
Proof.
  intros Bound C Low. destruct (equal_scores ℓ) as [Sorted In].
  eapply Rle_trans; [apply (reached ℓ c 1); eauto; lra|].
  replace (weights ℓ _) with (three c 1 (1 - t)) by now destruct Form as (_ & Φ & -> & _).
  eapply Rle_trans; [apply (regret_le _ _ _ _ low In); intros g _|];
    rewrite (weighted_softmax Form).
  - apply Low; [apply softmax_distribution|intros i _; apply softmax_pos]; unfold m; lia.
  - terms _ as (fun i => three c 1 (1 - t) i * F (/ m)); [|intros; now rewrite softmax_equal].
    rewrite (sum_three (fun w => w * F (/ m))). lra.
Qed.

Lemma logistic_reached : selector_bound n m logistic (fun t ε => φ t <= ε) ->
  φ t <= logistic_curve t.
Proof.
  intros Bound. destruct options as [Size Pos]. set (c := 1 - t / 2).
  assert (C : 0 < c <= 1) by (unfold c; lra).
  set (G := fun w => w * (ln m + ln c + 1) - w * ln w).
  eapply Rle_trans; [apply (comp_sum_reached logistic_softmax c
    (o * G c + G 1 + G (1 - t) - m * c));
    [auto|lra|]|].
  - intros s [_ Total] Positive. rewrite <- sum_three, <- (Rmult_1_r (m * c)), <- Total at 1.
    rewrite <- sum_scal, <- sum_minus. apply sum_le. intros i Hi%Positive.
    assert (0 < m * c) by nra. pose proof (gibbs (three c 1 (1 - t) i) (m * c * s i)) as Gibbs.
    rewrite !ln_mult in Gibbs by lra. specialize (Gibbs ltac:(kinds i; lra) ltac:(nra)). unfold G.
    lra.
  - rewrite logistic_curve_eq, ln_Rinv by lra. unfold G. rewrite ln_1.
    replace (1 + t / _) with (/ c) by (unfold c; field; lra). rewrite ln_Rinv by lra.
    replace ((1 - t) * ln (1 - t / _)) with ((1 - t) * (ln (1 - t) - ln c)).
    + generalize (ln m) (ln c). intros. rewrite Size. unfold c. lra.
    + destruct T as [_ [Less| ->]]; [|lra]. rewrite <- ln_div by lra. do 2 f_equal. unfold c.
      field. lra.
Qed.

Lemma mae_reached : selector_bound n m mae (fun t ε => φ t <= ε) -> φ t <= t / m.
Proof.
  intros Bound. destruct options as [Size Pos].
  eapply Rle_trans; [apply (comp_sum_reached mae_softmax 1 (o * 1 + 1 + (1 - t) - 1));
    [auto|lra|]|].
  - intros s [Some Total] _. apply Rle_trans with (∑ i < m, (three 1 1 (1 - t) i - s i)).
    + rewrite sum_minus, (sum_three (fun w => w)), Total. lra.
    + apply sum_le. intros i Hi%Some. kinds i; nra.
  - right. rewrite Size. field. lra.
Qed.

Lemma gce_reached α : 0 < α < 1 -> selector_bound n m (gce α) (fun t ε => φ t <= ε) ->
  φ t <= gce_curve α m t.
Proof.
  intros Alpha Bound. destruct options as [Size Pos], (exponent_facts α Alpha) as [R Product].
  set (r := 1 / (1 - α)) in *. pose proof (power_nonneg (1 - t) r).
  pose proof (power_le_1 (1 - t) r ltac:(lra) ltac:(lra)). pose proof (share_of_two t T).
  set (A := (1 + (1 - t) ** r) / 2). set (c := A ** (1 - α)).
  assert (0 < A <= 1) by (unfold A; lra).
  assert (C : 0 <= c <= 1) by (split; [apply power_nonneg|apply power_le_1; lra]).
  assert (Mean : power_mean α (t / (2 - t)) = 2 / (2 - t) * c).
  { assert (0 < 2 / (2 - t)) by (apply Rdiv_lt_0_compat; lra). unfold power_mean. fold r.
    replace (1 + t / _) with (2 / (2 - t)) by (field; lra).
    replace (1 - t / _) with (2 / (2 - t) * (1 - t)) by (field; lra). rewrite power_mult by lra.
    replace ((_ + _) / 2) with ((2 / (2 - t)) ** r * A) by (unfold A; lra).
    rewrite power_mult, (power_power _ r _ 1), (power_1 _ 1) by (apply power_nonneg || lra). easy. }
  assert (Norm : r_norm α m (three c 1 (1 - t)) = m / m ** α * c).
  { unfold r_norm. fold r. rewrite (sum_three (fun w => w ** r)), power_of_1. unfold c at 1.
    rewrite (power_power A _ r 1), (power_1 A 1) by lra.
    replace (_ + _ ** r) with (m * A) by (rewrite Size; unfold A; lra).
    rewrite power_mult, (power_plus m 1 (- α)), (power_1 m 1), (power_opp m α (- α)) by lra. easy. }
  destruct (equal_scores (gce α)) as [Sorted In]. pose proof (power_pos m α ltac:(lra)).
  eapply Rle_trans; [apply (reached (gce α) c 1); eauto; lra|]. apply (Rmult_le_reg_l α); [lra|].
  cbn [weights gce]. rewrite gce_regret, Norm; [|auto|unfold m; lia|intros i _; kinds i; lra].
  terms _ as (fun i => three c 1 (1 - t) i * (1 ** α / m ** α));
    [|intros; rewrite softmax_equal, <- power_div by lra; do 2 f_equal; lra].
  rewrite (sum_three (fun w => w * _)), power_of_1. unfold gce_curve, psi_gce. rewrite Mean.
  set (scale := m ** α) in *. rewrite Size. right. field. lra.
Qed.

(** Here the other options have no weight, and their scores go to -∞. *)
Lemma sum_exp_reached : selector_bound n m sum_exp (fun t ε => φ t <= ε) -> φ t <= root_curve t.
Proof.
  intros Bound. destruct options as [Size Pos], (root_facts t T) as (y & Y & Root & ->).
  apply le_of_margins. intros δ Delta.
  assert (exists e, 0 < e <= 1 /\ o * e <= δ / 2) as (e & E & Small).
  { assert (exists e, e * (2 * o + 1 + δ) = δ) as [e Eq]
      by (exists (δ / (2 * o + 1 + δ)); field; lra).
    exists e. assert (0 < e) by nra. nra. }
  pose proof (ln_upper e (proj1 E)). set (r := fun i => ln (three e 1 1 i)).
  assert (Risk : forall g, weighted m sum_exp (three 0 1 (1 - t)) g
                         = / softmax m g o - 1 + (1 - t) * (/ softmax m g (S o) - 1)).
  { intros g. rewrite (weighted_softmax sum_exp_softmax). unfold m at 1. cbn [sum].
    rewrite three_best, three_chosen. terms _ as (fun _ : nat => 0); [rewrite sum_const; lra|].
    intros i Less%Nat.ltb_lt. unfold three. rewrite Less. lra. }
  eapply Rle_trans; [apply (reached sum_exp 0 1 r); auto; try (lra || easy)|].
  { intros i j Less. unfold r, three.
    destruct (Nat.ltb_spec i o), (Nat.ltb_spec j o), (i =? o), (j =? o); rewrite ?ln_1;
      lia || lra. }
  eapply Rle_trans; [apply (regret_le _ _ _ _ (2 * y)); [easy|intros g _]|]; cbn [weights sum_exp];
    rewrite Risk.
  - assert (M : (0 < m)%nat) by (unfold m; lia).
    destruct (softmax_distribution m g M) as [Some Total].
    pose proof (two_terms_le m _ o (S o) Some ltac:(unfold m; lia) ltac:(unfold m;
      lia) ltac:(lia)) as Room.
    pose proof (fun i x => square_tangent _ (1 + y) x
      (Rinv_0_lt_compat _ (softmax_pos m g i M))) as Tangent.
    pose proof (Tangent o 1) as Best. pose proof (Tangent (S o) y) as Chosen.
    rewrite Rinv_inv in Best, Chosen.
    apply (Rmult_le_compat_l _ _ _ (pow2_ge_0 (1 + y))) in Room.
    change (sum m (softmax m g)) with (∑ i < m, softmax m g i) in Room. rewrite Total in Room.
    rewrite Root. lra.
  - unfold r.
    rewrite !(softmax_ln m (three e 1 1)) by (try (intros i _; kinds i; lra); unfold m; lia).
    rewrite (sum_three (fun w => w)), three_best, three_chosen, Rinv_div.
    assert (0 <= t * (o * e)) by (repeat apply Rmult_le_pos; lra). rewrite Root in *. lra.
Qed.

Lemma constrained_reached Φ c best low :
  selector_bound n m (Constrained Φ) (fun t ε => φ t <= ε) -> Φ (- 0) = 1 -> 0 <= best <= c ->
    c <= 1 ->
  best + t <= 1 ->
  (forall g, ∑ i < m, g i = 0 -> low <= ∑ i < m, three c best (best + t) i * Φ (- g i)) ->
  φ t <= o * c + 2 * best + t - low.
Proof.
  intros Bound One Best C Fits Low. destruct (equal_scores (Constrained Φ)) as [Sorted In].
  eapply Rle_trans; [apply (reached (Constrained Φ) (1 - c) (1 - best)); eauto; lra|].
  eapply Rle_trans; [apply (regret_le _ _ _ _ low In); intros g Centred|].
  - apply (Rle_trans _ _ _ (Low g Centred)), sum_le. intros i _. cbn [weights term]. kinds i; lra.
  - unfold weighted. cbn [weights term]. rewrite One, (sum_three (fun w => (1 - w) * 1)). lra.
Qed.

Lemma constrained_exp_reached : selector_bound n m constrained_exp (fun t ε => φ t <= ε) ->
  φ t <= root_curve t.
Proof.
  intros Bound. destruct options as [Size Pos], (root_facts t T) as (y & Y & Root & ->).
  eapply Rle_trans; [apply (constrained_reached _ y (y ^ 2) (y * m) Bound); try nra|rewrite Size;
    lra].
  { now rewrite Ropp_involutive, exp_0. }
  intros g Centred. replace (y ^ 2 + t) with 1 by lra.
  apply Rle_trans with (∑ i < m, (y * (1 + three 0 (ln y) (- ln y) i) + y * g i)).
  - rewrite sum_plus, (sum_three (fun x => y * (1 + x))), sum_scal, Centred, Size. lra.
  - apply sum_le. intros i _. rewrite Ropp_involutive. pose proof (exp_pos (g i)).
    destruct Y as [[Some| <-] _]; [|kinds i; lra].
    pose proof (exp_ineq1_le (g i + three 0 (ln y) (- ln y) i)) as Le.
    apply (Rmult_le_compat_l y) in Le; [|lra]. rewrite exp_plus in Le.
    kinds i; rewrite ?exp_0, ?exp_Ropp, ?exp_ln in Le by auto; try lra.
    replace (y * (_ * / y)) with (exp (g i)) in Le by (field; lra). lra.
Qed.

Lemma squared_hinge_reached : selector_bound n m squared_hinge (fun t ε => φ t <= ε) ->
  φ t <= t ^ 2 / (2 - t).
Proof.
  intros Bound. destruct options as [Size Pos]. pose proof (share_of_two t T) as X.
  assert (Share : t / (2 - t) * (2 - t) = t) by (field; lra).
  replace (t ^ 2 / _) with (t * (t / (2 - t))) by lra. set (x := t / (2 - t)) in *.
  eapply Rle_trans; [apply (constrained_reached _ (1 - x) (1 - t) ((1 - x) * m) Bound);
    try nra|rewrite Size; lra].
  { rewrite Rmax_right; lra. }
  intros g Centred.
  apply Rle_trans with (∑ i < m, ((1 - x) * (2 - three 1 (1 + x) (1 - x) i) + 2 * (1 - x) * g i)).
  - rewrite sum_plus, (sum_three (fun v => (1 - x) * (2 - v))), sum_scal, Centred, Size. lra.
  - apply sum_le. intros i _. pose proof (Rmax_r 0 (1 - - g i)). set (z := Rmax _ _) in *.
    apply Rle_trans with ((1 - x) * (2 * z - three 1 (1 + x) (1 - x) i)); [nra|].
    kinds i; [| |pose proof (pow2_ge_0 (z - (1 - x))); lra].
    + pose proof (Rmult_le_pos (1 - x) _ ltac:(lra) (pow2_ge_0 (z - 1))). lra.
    + pose proof (Rmult_le_pos (1 - t) _ ltac:(lra) (pow2_ge_0 (z - (1 + x)))).
      replace (1 - x) with ((1 - t) * (1 + x)) by lra. lra.
Qed.

Lemma linear_reached Φ : never_negative (Constrained Φ) -> Φ (- 0) = 1 ->
  selector_bound n m (Constrained Φ) (fun t ε => φ t <= ε) -> φ t <= t.
Proof.
  intros L One Bound. eapply Rle_trans; [apply (constrained_reached Φ 0 0 0); auto|]; try lra.
  intros g _. apply sum_nonneg. intros i _. apply Rmult_le_pos; [kinds i; lra|apply L].
Qed.

End Reached.

Lemma exact_15 n m : (1 <= n)%nat -> (2 <= m)%nat ->
  best_bound (selector_bound n m logistic) logistic_curve /\
  best_bound (selector_bound n m sum_exp) root_curve /\
  best_bound (selector_bound n m mae) (fun t => t / m) /\
  forall α, 0 < α < 1 -> best_bound (selector_bound n m (gce α)) (gce_curve α m).
Proof.
  intros N Two. assert (M : (0 < m)%nat) by lia. destruct m as [|[|o]]; try lia.
  repeat split; intros.
  - now apply logistic_exact.
  - now apply (logistic_reached n o).
  - apply root_exact; auto. intros y Y p h a b **. now apply sum_exp_gain.
  - now apply (sum_exp_reached n o).
  - now apply selector_mae.
  - now apply (mae_reached n o).
  - now apply gce_exact.
  - now apply (gce_reached n o).
Qed.

Lemma exact_16 n m : (1 <= n)%nat -> (2 <= m)%nat ->
  best_bound (selector_bound n m constrained_exp) root_curve /\
  best_bound (selector_bound n m squared_hinge) (fun t => t ^ 2 / (2 - t)) /\
  best_bound (selector_bound n m hinge) (fun t => t) /\
  forall ρ, 0 < ρ -> best_bound (selector_bound n m (rho_margin ρ)) (fun t => t).
Proof.
  intros N Two. assert (M : (0 < m)%nat) by lia. destruct m as [|[|o]]; try lia.
  repeat split; intros.
  - apply root_exact; auto. intros y Y p h a b **. now apply constrained_exp_gain.
  - now apply (constrained_exp_reached n o).
  - now apply squared_hinge_exact.
  - now apply (squared_hinge_reached n o).
  - now apply selector_hinge.
  - eapply (linear_reached n o φ t); eauto using hinge_nonneg. cbv beta. rewrite Rmax_right; lra.
  - now apply selector_rho_margin.
  - eapply (linear_reached n o φ t); eauto using rho_margin_nonneg.
    cbv beta. rewrite Rmax_right, Rmin_left; lra.
Qed.

(** ** The printed Theorems 15 and 16 ask less of ε than the corrected ones *)

Lemma selectors_are_loose n m t : (1 <= m <= n)%nat -> 0 < t <= 1 ->
  ((m < n)%nat -> t / n < t / m) /\
  (forall α, 0 < α < 1 -> t ^ 2 / (4 * n ** α) < t ^ 2 / (4 * m ** α / (1 + α))) /\
  t ^ 2 / 4 < t ^ 2 / 2.
Proof.
  intros [M Fewer%le_INR] T. pose proof (at_least_1 m M). assert (0 < t ^ 2) by nra.
  split; [|split]; [intros Less%lt_INR|intros α Alpha|lra].
  - apply Rmult_lt_compat_l, Rinv_lt_contravar; nra.
  - destruct (psi_gce_scale α Alpha m M) as [Large _]. pose proof (power_le m n α ltac:(lra) Fewer).
    assert (0 < 4 * m ** α / (1 + α)) by (apply Rdiv_lt_0_compat; lra).
    apply Rmult_lt_compat_l, Rinv_lt_contravar; [auto|apply Rmult_lt_0_compat; lra|].
    apply (Rmult_lt_reg_r (1 + α)); [lra|]. replace (_ / _ * _) with (4 * m ** α) by (field; lra).
    nra.
Qed.
