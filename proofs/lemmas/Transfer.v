(** * The multilabel paper's Proposition 9

    Pick-all-labels is the multiclass problem whose inputs have the weights q N / C and the label
    distributions marginal / N, with each regret multiplied by C. The normalised reduction is the
    multiclass problem on p′. *)

From Topk Require Export Proper Logistic Models.

Lemma regret_scaled (C B : vector -> R) c shift f : 0 <= c -> (forall g, 0 <= B g) ->
  (forall g, C g = c * B g - shift) -> regret (fun _ => True) C f = c * regret (fun _ => True) B f.
Proof.
  intros Pos Low Same. unfold regret. rewrite Same.
  enough (inf (fun _ => True) C = c * inf (fun _ => True) B - shift) by lra.
  assert (Below : forall g : vector, True -> c * inf (fun _ => True) B - shift <= C g).
  { intros g _. rewrite Same. pose proof (inf_spec (fun _ => True) B g 0 I (fun b _ => Low b)).
    nra. }
  apply Rle_antisym; [|now apply (inf_spec _ C f)]. apply le_of_margins. intros δ Delta.
  assert (exists η, δ = (c + 1) * η) as [η ->] by (exists (δ / (c + 1)); field; lra).
  assert (0 < η) by nra. destruct (inf_approached (fun _ => True) B f η) as (g & _ & Near); auto.
  pose proof (inf_spec _ C g _ I Below) as Le. rewrite Same in Le. nra.
Qed.

Definition plain_regret n p loss := regret (fun _ => True) (risk n p loss).

(** An input with no true label has no weight, so any distribution serves there. *)
Definition shares n D : vector :=
  if Rlt_dec 0 (expect D (size n)) then fun i => marginal D i / expect D (size n)
  else softmax n (fun _ => 0).

Section OneInput.
Variables (n : nat) (D : label_law).
Hypothesis Labels : (0 < n)%nat.
Hypothesis Q : distribution (cases D) (chance D).

Lemma size_nonneg : 0 <= expect D (size n).
Proof. rewrite expect_size. apply sum_nonneg. intros. now apply marginal_range. Qed.

Lemma shares_valid : distribution n (shares n D).
Proof. unfold shares. destruct Rlt_dec; auto using shares_distribution, softmax_distribution. Qed.

Lemma pal_as_multiclass ℓ f : expect D (pal n ℓ f) = expect D (size n) * risk n (shares n D) ℓ f.
Proof.
  unfold shares. destruct Rlt_dec as [|Zero]; [now apply pal_shares|].
  pose proof size_nonneg. rewrite pal_risk. unfold risk. rewrite <- sum_scal. apply sum_ext.
  intros i Hi. pose proof (marginal_range D i Q).
  pose proof (term_le n (fun i => marginal D i) i
    (fun j _ => proj1 (marginal_range D j Q)) Hi) as Le.
  rewrite <- expect_size in Le. replace (marginal D i) with 0 by lra.
  replace (expect D (size n)) with 0; lra.
Qed.

Lemma pal_regret ℓ f : (forall g y, 0 <= ℓ g y) ->
  reduction_regret (pal n ℓ) D f = expect D (size n) * plain_regret n (shares n D) ℓ f.
Proof.
  intros Pos. apply (regret_scaled _ _ _ 0); [apply size_nonneg|..]; intros g.
  - apply mean_nonneg; auto using shares_valid.
  - rewrite pal_as_multiclass. lra.
Qed.

Lemma precision_as_multiclass k f : (0 < k)%nat ->
  precision_regret n k D f = expect D (size n) / k * plain_regret n (shares n D) (topk_loss n k) f.
Proof.
  intros K%at_least_1. pose proof size_nonneg.
  apply (regret_scaled _ _ _ (expect D (size n) / k)); [apply div_nonneg; lra|..]; intros g.
  - apply mean_nonneg; auto using shares_valid, topk_loss_nonneg.
  - pose proof (pal_as_multiclass (topk_loss n k) g) as Risk. rewrite pal_risk in Risk.
    unfold risk at 1, topk_loss at 1 in Risk.
    rewrite (sum_ext _ _ (fun i => marginal D i - marginal D i * ⟦top n k g i⟧)), sum_minus,
      <- expect_size in Risk by (intros; lra).
    rewrite lemma_1. apply (f_equal (fun x => x / k)) in Risk. lra.
Qed.

End OneInput.

Lemma proposition_9_precision n k ℓ Ψ N q D f : (1 <= k <= n)%nat -> multiclass_bound n k ℓ Ψ ->
  distribution N q -> (forall x, (x < N)%nat -> distribution (cases (D x)) (chance (D x))) ->
  let C := ∑ x < N, q x * expect (D x) (size n) in
  let t := ∑ x < N, q x * precision_regret n k (D x) (f x) in
  let ε := ∑ x < N, q x * reduction_regret (pal n ℓ) (D x) (f x) in
  (0 < C -> t <= C / k * Ψ (ε / C)) /\
  (1 <= C -> (forall a b, 0 <= a <= b -> Ψ a <= Ψ b) -> t <= C / k * Ψ ε).
Proof.
  intros K [Pos Bound] Q Each C t ε. assert (Labels : (0 < n)%nat) by lia.
  pose proof (at_least_1 k (proj1 K)).
  assert (Sharp : 0 < C -> t <= C / k * Ψ (ε / C)).
  { intros Some. set (weight := fun x => q x * expect (D x) (size n) / C).
    specialize (Bound N weight (fun x => shares n (D x)) f). cbv beta zeta in Bound.
    replace (ε / C) with (mean N weight (fun x => plain_regret n (shares n (D x)) ℓ) f).
    - eapply Rle_trans; [|apply Rmult_le_compat_l, Bound].
      + unfold mean. rewrite <- sum_scal. right. apply sum_ext. intros x Hx.
        rewrite precision_as_multiclass by (auto; lia). unfold weight, plain_regret. field. lra.
      + apply div_nonneg; lra.
      + split; [split|auto using shares_valid].
        * intros x Hx. apply div_nonneg, Some.
          apply Rmult_le_pos; [now apply Q|auto using size_nonneg].
        * unfold weight, Rdiv. rewrite sum_scal_r. fold C. field. lra.
    - unfold ε, Rdiv. rewrite <- sum_scal_r. apply sum_ext. intros x Hx.
      rewrite pal_regret by auto. unfold weight. lra. }
  split; auto. intros Large Rises. eapply Rle_trans; [apply Sharp; lra|].
  apply Rmult_le_compat_l, Rises; [apply div_nonneg; lra|].
  enough (0 <= ε) by (split; [apply div_nonneg|apply div_le_l]; nra).
  apply mean_nonneg; auto. intros x Hx. unfold reduction_regret, regret.
  apply Rge_le, Rge_minus, Rle_ge, (inf_spec _ (fun g => expect (D x) (pal n ℓ g)) _ 0 I).
  intros g _. apply mean_nonneg; auto. intros s _. apply sum_nonneg. intros.
  apply Rmult_le_pos; [apply indicator_range|auto].
Qed.

Lemma proposition_9_recall n k ℓ Ψ : (1 <= k <= n)%nat -> multiclass_bound n k ℓ Ψ ->
  recall_bound n k (reduction_regret (pal_n n ℓ)) (fun t ε => t <= Ψ ε).
Proof.
  intros K [_ Bound] N q D f Q Each.
  specialize (Bound N q (fun x => normalised n (D x)) f
    (conj Q (fun x Hx => normalised_distribution n _ (Each x Hx)))).
  eapply Rle_trans; [|eapply Rle_trans; [exact Bound|]]; right; [|f_equal];
    apply sum_ext; intros x Valid%Each; f_equal.
  - rewrite recall_regret_lost, <- (topk_regret_lost n k logistic);
      auto using normalised_distribution.
  - apply regret_ext. intros. now rewrite pal_n_risk.
Qed.

(** ** The softmax loss meets the hypotheses, and for it the printed bound is loose *)

Lemma psi_log_0 : psi_log 0 = 0.
Proof. unfold psi_log. rewrite Rplus_0_r, Rminus_0_r, ln_1. lra. Qed.

Lemma proposition_9_softmax n k : (1 <= k <= n)%nat -> let Ψ := inverse psi_log in
  multiclass_bound n k (loss n logistic) Ψ /\ (forall a b, 0 <= a <= b -> Ψ a <= Ψ b) /\
  forall C t, 1 < C -> 0 < t < 1 -> Ψ (psi_log t / C) < Ψ (psi_log t).
Proof.
  intros K Ψ. pose proof psi_log_0 as Zero. split; [split|split].
  - intros. now apply loss_nonneg.
  - intros N q p f [Q P]. apply (theorem_5_without_k n k K N q p f Q). split; [auto|easy].
  - intros a b Order. apply Ropp_le_contravar, (inf_spec _ _ 0); [lra|].
    intros s S. pose proof (le_inverse psi_log s b). unfold inverse in *. lra.
  - intros C t Large T. unfold Ψ. rewrite inverse_cancels by (apply psi_log_increasing || lra).
    pose proof (psi_log_increasing 0 t ltac:(lra) ltac:(lra)) as Pos.
    destruct (psi_log_convex t T) as [slope Above]. pose proof (Above 0 ltac:(lra)) as Steep.
    assert (exists u, psi_log t = C * u) as [u U] by (exists (psi_log t / C); field; lra).
    assert (0 < u < psi_log t /\ 0 < slope) as [Smaller Slope] by nra.
    (* The tangent at t reaches the smaller value at t - d. *)
    assert (exists d, slope * d = psi_log t - u) as [d Step]
      by (exists ((psi_log t - u) / slope); field; lra).
    assert (0 < d <= t) by nra. specialize (Above (t - d) ltac:(lra)).
    replace (psi_log t / C) with u by (rewrite U; field; lra).
    pose proof (inverse_le psi_log (t - d) u psi_log_increasing). lra.
Qed.
