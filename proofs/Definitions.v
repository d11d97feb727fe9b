(** * Definitions

    This page and Statements.v are all that a reader must check; docs/machine-checked.md explains
    the notation. [f x] means f(x), [fun x => ...] is x ↦ ..., and [A -> B] is "if A then B".
    Labels are 0, ..., n - 1. A vector is a function of the label, of which only those n values
    matter. *)

From Coq Require Export Reals.
From Coq Require List.
From Coquelicot Require Lub.
Open Scope R_scope.
Coercion INR : nat >-> R. (* A whole number may stand for a real one. *)

(** ** Notation *)

Definition vector := nat -> R.
Fixpoint sum (n : nat) (f : vector) : R := match n with O => 0 | S m => sum m f + f m end.
Notation "∑ i < n , f" := (sum n (fun i => f))
  (at level 41, i name, n at level 10, f at level 41).
Definition indicator (b : bool) : R := if b then 1 else 0.
Notation "⟦ b ⟧" := (indicator b).
Definition sum_except (n y : nat) (f : vector) := ∑ j < n, ⟦negb (j =? y)⟧ * f j.

(* x to a real power. Coq's own [Rpower] has 0 ^ r = 1, where the paper needs 0. *)
Definition power (x r : R) := if Rlt_dec 0 x then exp (r * ln x) else 0.
Infix "**" := power (at level 30, right associativity).

(* The infimum of f over a set, or 0 if the set is empty or f has no lower bound on it.
   See [inf_is_infimum]. *)
Definition inf {A} (set : A -> Prop) (f : A -> R) : R :=
  Rbar.real (Lub.Glb_Rbar (fun value => exists a, set a /\ value = f a)).

(* ψ⁻¹(ε), the largest t in [0, 1] with ψ(t) ≤ ε. See [inverses_are_inverses]. *)
Definition inverse (ψ : R -> R) (ε : R) := - inf (fun t => 0 <= t <= 1 /\ ψ t <= ε) (fun t => - t).

(* f(ε) ≈ g(ε) for small ε: their ratio tends to 1. *)
Definition roughly (f g : R -> R) := forall δ, 0 < δ ->
  exists η, 0 < η /\ forall ε, 0 < ε < η -> (1 - δ) * g ε <= f ε <= (1 + δ) * g ε.

Definition distribution (n : nat) (p : vector) :=
  (forall y, (y < n)%nat -> 0 <= p y) /\ ∑ y < n, p y = 1.

(** ** Mao, Mohri and Zhong, section 2: the top-k loss, and regrets at one input *)

(* Label j is sorted before label i. A tie goes to the higher index. *)
Definition before (h : vector) (j i : nat) : bool :=
  if Rlt_dec (h i) (h j) then true else if Rlt_dec (h j) (h i) then false else i <? j.

(* y is among the k predicted labels: fewer than k labels are sorted before it. *)
Definition top (n k : nat) (h : vector) (y : nat) : bool :=
  if Rlt_dec (∑ j < n, ⟦before h j y⟧) k then true else false.

Definition topk_loss n k h y := 1 - ⟦top n k h y⟧.

(* The conditional error C(h, x), and the conditional regret C(h, x) - C*(H, x).
   Here h is the scores at x, and H is the set of scores that the class can give x. *)
Definition risk n (p : vector) (loss : vector -> nat -> R) h := ∑ y < n, p y * loss h y.
Definition regret {A} (H : A -> Prop) (C : A -> R) h := C h - inf H C.

(* Definition 3, but ignoring the order within the top k: H can make every prediction. *)
Definition regular n k (H : vector -> Prop) :=
  forall g, exists h, H h /\ forall y, (y < n)%nat -> top n k h y = top n k g y.

(** ** Sections 3 and 4: the eight surrogate losses *)

Inductive surrogate := CompSum (Φ : R -> R) | Constrained (Φ : R -> R).

Definition logistic        := CompSum (fun u => ln (1 + u)).
Definition sum_exp         := CompSum (fun u => u).
Definition mae             := CompSum (fun u => 1 - 1 / (1 + u)).
Definition gce α           := CompSum (fun u => 1 / α * (1 - (1 / (1 + u)) ** α)).
Definition constrained_exp := Constrained (fun u => exp (- u)).
Definition squared_hinge   := Constrained (fun u => Rmax 0 (1 - u) ^ 2).
Definition hinge           := Constrained (fun u => Rmax 0 (1 - u)).
Definition rho_margin ρ    := Constrained (fun u => Rmin (Rmax 0 (1 - u / ρ)) 1).

Definition one_of_four ℓ :=
  ℓ = logistic \/ ℓ = sum_exp \/ ℓ = mae \/ exists α, 0 < α < 1 /\ ℓ = gce α.
Definition one_of_eight ℓ := one_of_four ℓ \/
  ℓ = constrained_exp \/ ℓ = squared_hinge \/ ℓ = hinge \/ exists ρ, 0 < ρ /\ ℓ = rho_margin ρ.

Definition loss n (ℓ : surrogate) (h : vector) y :=
  match ℓ with
  | CompSum Φ     => Φ (sum_except n y (fun j => exp (h j - h y)))
  | Constrained Φ => sum_except n y (fun j => Φ (- h j))
  end.

(* A symmetric and complete class gives an input any scores, subject to the loss's constraint. *)
Definition complete n (ℓ : surrogate) (h : vector) : Prop :=
  match ℓ with CompSum _ => True | Constrained _ => ∑ y < n, h y = 0 end.

Definition topk_regret n k ℓ p := regret (complete n ℓ) (risk n p (topk_loss n k)).
Definition surrogate_regret n ℓ p := regret (complete n ℓ) (risk n p (loss n ℓ)).

(** ** Bounds

    The paper's theorems relate t and ε, which are E(h) - E*(H) + M(H) for the target loss and for
    the surrogate. By the definition of M, that is the mean of the conditional regret. Here there
    are N inputs, and input x has the probability [q x], the label distribution [p x] and the
    scores [h x]. *)

Definition bound n k ℓ (claim : R -> R -> Prop) := forall N q p h,
  distribution N q ->
  (forall x, (x < N)%nat -> distribution n (p x) /\ complete n ℓ (h x)) ->
  claim (∑ x < N, q x * topk_regret n k ℓ (p x) (h x))
        (∑ x < N, q x * surrogate_regret n ℓ (p x) (h x)).

(* One input with these properties, at which the minimizability gaps are 0. *)
Definition some_input n k ℓ (property : R -> R -> Prop) := exists p h,
  distribution n p /\ complete n ℓ h /\
  property (topk_regret n k ℓ p h) (surrogate_regret n ℓ p h).

(* ε ≥ ψ(t) is a bound of this kind, and no such bound asks more of ε at any t. *)
Definition best_bound (kind : (R -> R -> Prop) -> Prop) (ψ : R -> R) :=
  kind (fun t ε => ψ t <= ε) /\
  forall φ, kind (fun t ε => φ t <= ε) -> forall t, 0 <= t <= 1 -> φ t <= ψ t.

(** ** Whole models, which give scores to each of the N inputs *)

Definition model := nat -> vector.
Definition all_models N n ℓ (h : model) := forall x, (x < N)%nat -> complete n ℓ (h x).

(* E(h), from the conditional errors. Over a class H, its [regret] is E(h) - E*(H). *)
Definition mean N (q : vector) (C : nat -> vector -> R) (h : model) := ∑ x < N, q x * C x (h x).
Definition mean_risk n N q (p : nat -> vector) loss := mean N q (fun x => risk n (p x) loss).

Definition joint n N q (p : nat -> vector) :=
  distribution N q /\ forall x, (x < N)%nat -> distribution n (p x).

(* The second half of each theorem: H is symmetric and complete, its approximation error is 0,
   and t and ε have no minimizability gaps added. *)
Definition estimation_bound n k ℓ (claim : R -> R -> Prop) := forall N q p (H : model -> Prop) h,
  let E := mean_risk n N q p in
  joint n N q p ->
  (forall x v, (x < N)%nat -> complete n ℓ v <-> exists g, H g /\ g x = v) ->
  inf H (E (loss n ℓ)) = inf (all_models N n ℓ) (E (loss n ℓ)) ->
  H h -> claim (regret H (E (topk_loss n k)) h) (regret H (E (loss n ℓ)) h).

(* Definition 9 at k = 1: some model of H almost surely puts the true label strictly first. *)
Definition realizable n N (q : vector) (p : nat -> vector) (H : model -> Prop) :=
  exists h, H h /\ forall x y j, (x < N)%nat -> (y < n)%nat -> (j < n)%nat ->
    0 < q x * p x y -> j <> y -> h x j < h x y.

Definition closed_under_scaling (H : model -> Prop) :=
  forall h σ, H h -> 0 < σ -> H (fun x y => σ * h x y).

(** ** Section 5: a selector r scores m options, and option j costs [c j y] if the label is y *)

Definition selector_loss m (c : nat -> vector) r y := ∑ j < m, ⟦top m 1 r j⟧ * c j y.

Definition cost_sensitive_loss m ℓ (c : nat -> vector) (r : vector) y :=
  match ℓ with
  | CompSum _     => ∑ j < m, (1 - c j y) * loss m ℓ r j
  | Constrained Φ => ∑ j < m, c j y * Φ (- r j)
  end.

Definition selector_regret n m ℓ p c := regret (complete m ℓ) (risk n p (selector_loss m c)).
Definition cost_sensitive_regret n m ℓ p c :=
  regret (complete m ℓ) (risk n p (cost_sensitive_loss m ℓ c)).

Definition selector_bound n m ℓ (claim : R -> R -> Prop) := forall N q p c r,
  distribution N q ->
  (forall x, (x < N)%nat -> distribution n (p x) /\ complete m ℓ (r x) /\
     forall j y, (j < m)%nat -> (y < n)%nat -> 0 <= c x j y <= 1) ->
  claim (∑ x < N, q x * selector_regret n m ℓ (p x) (c x) (r x))
        (∑ x < N, q x * cost_sensitive_regret n m ℓ (p x) (c x) (r x)).

(** ** Menon, Rawat, Reddi and Kumar, supplement: several labels are true at once *)

(* At one input, the true labels are [labels D s] with probability [chance D s], for s < cases D. *)
Definition label_set := nat -> bool.
Record label_law := { cases : nat; chance : vector; labels : nat -> label_set }.
Definition expect D (f : label_set -> R) := ∑ s < cases D, chance D s * f (labels D s).
Definition size n (y : label_set) := ∑ i < n, ⟦y i⟧.
Definition never_empty n D :=
  distribution (cases D) (chance D) /\ forall s, (s < cases D)%nat -> 0 < size n (labels D s).

Definition marginal D i := expect D (fun y => ⟦y i⟧).
Definition normalised n D i := expect D (fun y => ⟦y i⟧ / size n y). (* P(y'ᵢ = 1 | x) *)

Definition hits n k f (y : label_set) := ∑ i < n, ⟦y i⟧ * ⟦top n k f i⟧.
Definition precision n k D f := expect D (fun y => hits n k f y / k).
Definition recall n k D f := expect D (fun y => hits n k f y / size n y).
Definition precision_regret n k D := regret (fun _ => True) (fun f => - precision n k D f).
Definition recall_regret n k D := regret (fun _ => True) (fun f => - recall n k D f).

(* Binary losses. The square loss takes a probability, and the log loss takes its logit. *)
Definition square_loss (y : bool) f := (⟦y⟧ - f) ^ 2.
Definition log_loss (y : bool) f := ln (1 + exp (if y then - f else f)).

Definition sigmoid z := exp z / (1 + exp z).
Definition softmax n (h : vector) i := exp (h i) / (∑ j < n, exp (h j)).

(* A base loss is strictly proper if the best scores are just those that [link] turns into the
   true probabilities. *)
Definition minimises {A} (C : A -> R) f := forall g, C f <= C g.
Definition proper_binary (b : bool -> R -> R) (link : R -> R) := forall p z, 0 <= p <= 1 ->
  minimises (fun z => p * b true z + (1 - p) * b false z) z <-> link z = p.
Definition proper_multiclass n ℓ (link : vector -> vector) := forall p f, distribution n p ->
  minimises (risk n p ℓ) f <-> forall i, (i < n)%nat -> link f i = p i.

(* The reductions, from a binary loss b or a multiclass loss ℓ. *)
Definition ova n (b : bool -> R -> R) (f : vector) (y : label_set) := ∑ i < n, b (y i) (f i).
Definition ova_n n (b : bool -> R -> R) (f : vector) (y : label_set) :=
  ∑ i < n, (⟦y i⟧ / size n y * b true (f i) + (1 - ⟦y i⟧ / size n y) * b false (f i)).
Definition pal n (ℓ : vector -> nat -> R) f (y : label_set) := ∑ i < n, ⟦y i⟧ * ℓ f i.
Definition pal_n n (ℓ : vector -> nat -> R) f (y : label_set) :=
  ∑ i < n, ⟦y i⟧ / size n y * ℓ f i.

(* Pick-one-label lists the true labels, and draws one of them uniformly. This is its mean loss. *)
Definition pol n (ℓ : vector -> nat -> R) f (y : label_set) :=
  let list := List.filter y (List.seq 0 n) in
  (∑ j < (length list), ℓ f (List.nth j list O)) / length list.

(* f is a Bayes scorer of a reduction, and its regret in that reduction. *)
Definition bayes D (reduction : vector -> label_set -> R) :=
  minimises (fun f => expect D (reduction f)).
Definition reduction_regret (reduction : vector -> label_set -> R) D :=
  regret (fun _ => True) (fun f => expect D (reduction f)).

(* What Proposition 9 assumes of any multiclass loss ℓ: it is not negative, and t ≤ Ψ(ε). *)
Definition multiclass_bound n k (ℓ : vector -> nat -> R) (Ψ : R -> R) :=
  (forall f y, 0 <= ℓ f y) /\ forall N q p f, joint n N q p ->
  let mean_regret loss := mean N q (fun x => regret (fun _ => True) (risk n (p x) loss)) f in
  mean_regret (topk_loss n k) <= Ψ (mean_regret ℓ).

(* The two things that Proposition 10 bounds the recall regret by. *)
Definition ova_n_regret n b := reduction_regret (ova_n n b).
Definition largest_error n D (f : vector) :=
  - inf (fun i => (i < n)%nat) (fun i => - Rabs (f i - normalised n D i)).

Definition recall_bound n k (error : label_law -> vector -> R) (claim : R -> R -> Prop) :=
  forall N q D f,
  distribution N q ->
  (forall x, (x < N)%nat -> never_empty n (D x)) ->
  claim (∑ x < N, q x * recall_regret n k (D x) (f x)) (∑ x < N, q x * error (D x) (f x)).

Definition some_labels n k (error : label_law -> vector -> R) (property : R -> R -> Prop) :=
  exists D f,
  never_empty n D /\ (forall i, 0 <= f i <= 1) /\ property (recall_regret n k D f) (error D f).
