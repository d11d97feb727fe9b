(** * The case k = 1, Theorem 8 from its parts, looseness, and that no statement is empty *)

From Topk Require Export GCE Exact SumExp Failures DeadZone RecallFails Transfer Asymptotic.

(** ** k = 1 *)

Lemma top_1_square n ℓ c : (1 <= n)%nat -> never_negative ℓ -> 0 < c ->
  one_choice n ℓ 1 (fun t => t ^ 2 / c) -> bound n 1 ℓ (fun t ε => t ^ 2 / c <= ε).
Proof.
  intros. apply (top_1_bound n ℓ (fun t => t ^ 2 / c)); auto; [|lra].
  apply (convex_div c (fun t => t ^ 2)); auto using convex_square.
Qed.

Lemma theorem_7_at_1 n : (1 <= n)%nat -> bound n 1 mae (fun t ε => t <= n * ε).
Proof.
  intros N. pose proof (at_least_1 n N). eapply weaken; [lia|auto| |].
  - apply (top_1_bound n mae (fun t => t / n)); auto using mae_one; [|lra].
    apply (convex_div n (fun t => t)); [lra|apply convex_id].
  - intros t ε _ _ Le. replace t with (n * (t / n)) by (field; lra). cbv beta in Le. nra.
Qed.

Lemma corrected_13_at_1 n : (1 <= n)%nat -> bound n 1 constrained_exp (fun t ε => t ^ 2 / 4 <= ε).
Proof. intros. apply top_1_square; auto using constrained_exp_one; lra. Qed.

Lemma corrected_14_at_1 n : (1 <= n)%nat -> bound n 1 squared_hinge (fun t ε => t ^ 2 / 2 <= ε).
Proof. intros. apply top_1_square; auto using squared_hinge_one; lra. Qed.

Lemma theorem_13_at_1 n : (1 <= n)%nat -> bound n 1 constrained_exp (fun t ε => t <= 2 * sqrt ε).
Proof. intros. eapply weaken; [lia|auto|now apply corrected_13_at_1|auto using le_twice_sqrt]. Qed.

Lemma theorem_14_at_1 n : (1 <= n)%nat -> bound n 1 squared_hinge (fun t ε => t <= 2 * sqrt ε).
Proof.
  intros. eapply weaken; [lia|auto|now apply corrected_14_at_1|].
  cbv beta. intros. apply le_twice_sqrt. lra.
Qed.

Lemma theorem_18_at_1 n : (1 <= n)%nat -> bound n 1 hinge (fun t ε => t <= ε).
Proof. intros. apply (top_1_bound n _ (fun t => t)); auto using hinge_one, convex_id. Qed.

Lemma theorem_19_at_1 n ρ : (1 <= n)%nat -> 0 < ρ -> bound n 1 (rho_margin ρ) (fun t ε => t <= ε).
Proof. intros. apply (top_1_bound n _ (fun t => t)); auto using rho_margin_one, convex_id. Qed.

Lemma theorems_at_1 n : (1 <= n)%nat ->
  bound n 1 mae (fun t ε => t <= n * ε) /\
  bound n 1 constrained_exp (fun t ε => t <= 2 * sqrt ε) /\
  bound n 1 squared_hinge (fun t ε => t <= 2 * sqrt ε) /\
  bound n 1 hinge (fun t ε => t <= ε) /\
  forall ρ, 0 < ρ -> bound n 1 (rho_margin ρ) (fun t ε => t <= ε).
Proof.
  auto 7 using theorem_7_at_1, theorem_13_at_1, theorem_14_at_1, theorem_18_at_1, theorem_19_at_1.
Qed.

Lemma corrected_13 n k : (1 <= k < n)%nat ->
  bound n 1 constrained_exp (fun t ε => t ^ 2 / 4 <= ε) /\
  bound n k constrained_exp (fun t ε => t ^ 2 * (t / 4) ** (1 / n) / (4 * kappa n k) <= ε).
Proof. split; [apply corrected_13_at_1; lia|now apply constrained_exp_any_k]. Qed.

Lemma corrected_14 n k : (1 <= k < n)%nat ->
  bound n 1 squared_hinge (fun t ε => t ^ 2 / 2 <= ε) /\
  bound n k squared_hinge (fun t ε => n ^ 2 * t ^ 4 / (2 * kappa n k * (1 + (n + 2) * t) ^ 2) <= ε).
Proof. split; [apply corrected_14_at_1; lia|now apply squared_hinge_any_k]. Qed.

(** ** Theorem 8 *)

Lemma gce_paper_at_1 n α : (1 <= n)%nat -> 0 < α < 1 ->
  bound n 1 (gce α) (fun t ε => psi_gce α n t <= ε).
Proof.
  intros N Alpha. pose proof (gce_nonneg α (proj1 Alpha)).
  apply top_1_bound; auto using psi_gce_convex, psi_gce_0, gce_one_label.
Qed.

Lemma exponent_side α : 0 < α < 1 ->
  (α <= 1 / 2 -> 1 / (1 - α) <= 2) /\ (1 / 2 <= α -> 2 <= 1 / (1 - α)).
Proof. split; intros; [apply div_le_l|apply div_le_r]; lra. Qed.

Lemma theorem_8 n k α : (1 <= k <= n)%nat -> 0 < α < 1 -> α <= 1 / 2 \/ k = 1%nat ->
  bound n k (gce α) (fun t ε => t <= k * inverse (psi_gce α n) ε).
Proof.
  intros K Alpha Case. pose proof (gce_nonneg α (proj1 Alpha)) as L.
  apply (weaken n k _ (fun t ε => psi_gce α n (t / k) <= ε) _ K L);
    [|intros; apply printed_form; auto; lia].
  destruct (Nat.eq_dec k 1) as [->|NotOne]; [|destruct (Nat.eq_dec k n) as [->|NotAll]].
  - apply (weaken _ _ _ _ _ K L (gce_paper_at_1 n α (proj2 K) Alpha)).
    intros t ε _ _. now replace (t / 1%nat) with t by (simpl; lra).
  - apply (weaken _ _ _ _ _ K L (all_labels n _ (proj1 K))).
    intros t ε _ Pos ->. unfold Rdiv. now rewrite Rmult_0_l, psi_gce_0.
  - destruct Case as [Half|]; [|lia]. assert (Inside : (1 <= k < n)%nat) by lia.
    apply (weaken _ _ _ _ _ K L
      (gce_small_r n k α Inside Alpha (proj1 (exponent_side α Alpha) Half))).
    intros t ε T _. pose proof (share_range t k (proj1 K) (proj1 T)).
    pose proof (gce_beats_square n k α Inside Alpha t Half ltac:(lia)).
    pose proof (psi_gce_upper α Alpha n (t / k) Half ltac:(lia) ltac:(lra)). lra.
Qed.

Lemma corrected_8 n k α : (1 <= k < n)%nat -> 0 < α < 1 -> let r := 1 / (1 - α) in
  (α <= 1 / 2 -> bound n k (gce α)
    (fun t ε => r * 2 ** (- r) * kappa n k ** (1 - r) * t ^ 2 <= ε)) /\
  (α >= 1 / 2 ->
   bound n k (gce α) (fun t ε => (1 - 2 ** (1 - r)) * kappa n k * (t / kappa n k) ** r / (r - 1)
     <= ε)).
Proof. split; intros; [apply gce_small_r|apply gce_large]; auto; apply exponent_side; lra. Qed.

Lemma corrected_8_at_1 n α : (2 <= n)%nat -> 0 < α < 1 -> let r := 1 / (1 - α) in
  let c := if Rlt_dec α (1 / 2) then r * 2 ** (- r) else (1 - 2 ** (1 - r)) / (r - 1) in
  bound n 1 (gce α) (fun t ε => Rmax (c * t ^ 2) (psi_gce α n t) <= ε).
Proof.
  intros N Alpha r c M q p h Q Each. apply Rmax_lub; [|apply gce_paper_at_1; auto; lia].
  unfold c. destruct Rlt_dec.
  - pose proof (proj1 (corrected_8 n 1 α ltac:(lia) Alpha) ltac:(lra) M q p h Q Each) as Le.
    unfold kappa in Le. rewrite Nat.min_l in Le by lia. change (INR 1) with 1 in Le.
    rewrite power_of_1 in Le. unfold r. lra.
  - pose proof (gce_top_1 n 1 α ltac:(lia) Alpha eq_refl
      (proj2 (exponent_side α Alpha) ltac:(lra)) M q p h Q Each). unfold r. lra.
Qed.

(** ** The printed Theorems 5, 6 and 8 ask for less than is true *)

Lemma are_loose n k t : (2 <= k < n)%nat -> 0 < t <= 1 ->
  psi_log (t / k) < psi_log t /\ psi_exp (t / k) < k * psi_exp t /\
  forall α, 0 < α <= 1 / 2 -> let r := 1 / (1 - α) in
  psi_gce α n (t / k) < r * 2 ** (- r) * kappa n k ** (1 - r) * t ^ 2.
Proof.
  intros K T. pose proof (at_least_2 k (proj1 K)).
  assert (Share : 0 < t / k <= t / 2) by (split; [apply Rdiv_lt_0_compat|apply div_le]; nra).
  split; [|split].
  - apply psi_log_increasing; lra.
  - pose proof (psi_exp_increasing (t / k) t ltac:(lra) ltac:(lra)).
    assert (0 <= psi_exp t); [|nra].
    pose proof (sqrt_le_1_alt (1 - t ^ 2) 1 ltac:(nra)). rewrite sqrt_1 in *. unfold psi_exp. lra.
  - intros α Half r. assert (Alpha : 0 < α < 1) by lra.
    eapply Rlt_le_trans; [|apply (gce_beats_square n k α); auto; (lia || lra)].
    (* ψ falls as n grows, and is at most the square even for one label. *)
    eapply Rlt_le_trans; [|apply (psi_gce_upper α Alpha 1); (lia || lra)].
    pose proof (psi_gce_increasing α Alpha n ltac:(lia) 0 (t / k) ltac:(lra) ltac:(lra)) as Pos.
    rewrite psi_gce_0 in Pos. pose proof (at_least_2 n ltac:(lia)).
    assert (1 < n ** α).
    { rewrite power_exp by lra. pose proof (exp_ineq1_le (α * ln n)).
      pose proof (ln_le 2 n ltac:(lra) ltac:(lra)). pose proof ln_lt_2. nra. }
    replace (psi_gce α 1 (t / k)) with (n ** α * psi_gce α n (t / k)); [nra|].
    unfold psi_gce. change (INR 1) with 1. rewrite power_of_1. field. lra.
Qed.

(** ** The definitions mean what they should *)

Lemma inverses_are_inverses n α t : (1 <= n)%nat -> 0 < α < 1 -> 0 <= t <= 1 ->
  inverse psi_log (psi_log t) = t /\ inverse psi_exp (psi_exp t) = t /\
  inverse (psi_gce α n) (psi_gce α n t) = t.
Proof.
  repeat split; apply inverse_cancels;
    auto using psi_log_increasing, psi_exp_increasing, psi_gce_increasing.
Qed.

Lemma best_risk_exists n p ℓ : distribution n p -> one_of_eight ℓ ->
  forall low, low <= inf (complete n ℓ) (risk n p (loss n ℓ)) <->
              forall h, complete n ℓ h -> low <= risk n p (loss n ℓ) h.
Proof.
  intros P L%eight_nonneg low. split.
  - intros Low h In. eapply Rle_trans; [exact Low|]. apply (inf_spec _ _ h 0 In).
    intros g _. rewrite risk_weighted; auto using weighted_nonneg.
  - destruct (complete_regular n 1 ℓ (distribution_size n p P) p) as (h & In & _).
    intros Low. now apply (inf_spec _ _ h).
Qed.

Lemma one_input_suffices n k ℓ ψ : (1 <= k <= n)%nat -> convex ψ ->
  (forall p h, distribution n p -> complete n ℓ h ->
     ψ (topk_regret n k ℓ p h) <= surrogate_regret n ℓ p h) ->
  bound n k ℓ (fun t ε => ψ t <= ε).
Proof.
  intros K Convex Each. apply lift; auto. intros p h P In.
  rewrite <- (topk_regret_lost n k ℓ), <- surrogate_regret_weighted; auto.
Qed.

(** ** The hypotheses of each kind of bound can be met, and with a positive regret *)

Lemma some_recall_regret n k : (1 <= k < n)%nat ->
  exists D f, never_empty n D /\ 0 < recall_regret n k D f.
Proof.
  intros K. do 2 eexists. split; [apply (certain_valid n k K)|].
  eapply Rlt_le_trans; [|apply (example_regret n k K)].
  pose proof (share n k K). pose proof (kappa_ge_1 n k K). nra.
Qed.

Lemma recall_bounds_not_empty n k error : (1 <= k < n)%nat ->
  ~ recall_bound n k error (fun t _ => t = 0).
Proof.
  intros K Bound. destruct (some_recall_regret n k K) as (D & f & Valid & Pos).
  specialize (Bound _ _ (fun _ => D) (fun _ => f) one_point (fun _ _ => Valid)). simpl in Bound.
  lra.
Qed.

Lemma bounds_not_empty n k ℓ : (1 <= k < n)%nat -> ~ bound n k ℓ (fun t _ => t = 0).
Proof.
  intros K. destruct (some_recall_regret n k K) as (D & f & P%normalised_distribution & Pos).
  destruct (complete_regular n k ℓ ltac:(lia) f) as (h & In & Same).
  apply one_input_refutes. exists (normalised n D), h. split; [|split]; auto.
  rewrite recall_regret_lost in Pos by lia. rewrite topk_regret_lost by (auto; lia).
  replace (lost _ _ _ h) with (lost n k (normalised n D) f); [lra|].
  apply sum_ext. intros. unfold swap. now rewrite Same.
Qed.

Lemma selector_bounds_not_empty n m ℓ : (1 <= n)%nat -> (2 <= m)%nat ->
  ~ selector_bound n m ℓ (fun t _ => t = 0).
Proof.
  intros N M Bound. pose proof (softmax_distribution n (fun _ => 0) N) as P.
  set (p := softmax _ _) in P.
  destruct (complete_regular m 1 ℓ ltac:(lia) p) as (r & In & _).
  destruct (top_inhabited m 1 r ltac:(lia)) as (b & Hb & Top).
  (* The chosen option costs 1, and the others nothing. *)
  set (c := fun j (_ : nat) => ⟦j =? b⟧).
  assert (Cost : forall j, mean_cost n p c j = ⟦j =? b⟧)
    by (intros j; exact (mean_const n p ⟦j =? b⟧ P)).
  assert (exists a, (a < m)%nat /\ a <> b) as (a & Ha & Other%Nat.eqb_neq)
    by (destruct b; [exists 1%nat|exists O]; lia).
  destruct (lemma_20 n m ℓ p c r a b) as [_ Regret]; auto.
  { intros. rewrite !Cost, Other. apply indicator_range. }
  specialize (Bound _ _ (fun _ => p) (fun _ => c) (fun _ => r) one_point
    (fun _ _ => conj P (conj In (fun j _ _ _ => indicator_range _)))).
  rewrite !Cost, Other, Nat.eqb_refl in Regret. simpl in *. lra.
Qed.

Lemma bounds_are_not_empty n k m ℓ error : (1 <= k < n)%nat -> (2 <= m)%nat ->
  ~ bound n k ℓ (fun t _ => t = 0) /\ ~ selector_bound n m ℓ (fun t _ => t = 0) /\
  ~ recall_bound n k error (fun t _ => t = 0).
Proof.
  repeat split;
    [apply bounds_not_empty|apply selector_bounds_not_empty|apply recall_bounds_not_empty]; lia.
Qed.
