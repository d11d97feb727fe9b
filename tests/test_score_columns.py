"""Which columns of a file are the classes, and which class each label means."""

import numpy as np
import pandas as pd
import pytest
import scipy.special

import topklib as tk

RNG = np.random.default_rng(0)
Y = RNG.integers(4, size=300)
LOGITS = (RNG.normal(size=(300, 4)) + 1.5 * np.eye(4)[Y]).round(4)
P = scipy.special.softmax(LOGITS, 1)
ANIMALS = np.array(["cat", "dog", "fox", "owl"])
EXTRAS = {
    "loss": -np.log(P[np.arange(300), Y]),
    "weight": np.ones(300),
    "night": RNG.integers(2, size=300),
}


def load(tmp_path, content, **options):
    text = content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False)
    (tmp_path / "scores.csv").write_text(text)
    return tk.load_scores(tmp_path / "scores.csv", **options)


def columns(names=ANIMALS, scores=LOGITS):
    return dict(zip(names, scores.T, strict=False))


def right(data, scores=LOGITS, labels=Y):
    same = data.scores.shape == scores.shape and np.allclose(data.scores, scores)
    return same and np.array_equal(data.labels, labels)


def noted(data, *words):
    return any(all(word in note for word in words) for note in data.notes)


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    "names, labels, scores",
    [
        ([f"logit_{j}" for j in range(4)], Y, LOGITS),
        ([f"{j}_prob" for j in range(4)], Y, P),
        ([f"{name}_prob" for name in ANIMALS], ANIMALS[Y], P.round(3)),
        ([f"score_{name}" for name in ANIMALS], Y, LOGITS),
        (ANIMALS, ANIMALS[Y], P),
        (ANIMALS, ANIMALS[Y], np.log(P)),
    ],
)
def test_a_numeric_column_that_is_no_class(names, labels, scores, first, extra, tmp_path):
    parts = [{extra: EXTRAS[extra]}, columns(names, scores)]
    data = load(tmp_path, {"label": labels} | parts[not first] | parts[first])
    assert right(data, scores) and noted(data, repr(extra), "Not read")


@pytest.mark.parametrize("labels", [Y, ANIMALS[Y]])
def test_ids_and_counts_are_no_classes(labels, tmp_path):
    content = {"id": np.arange(300), "label": labels} | columns() | {"fold": np.arange(300) % 5}
    assert right(load(tmp_path, content))
    votes = RNG.multinomial(9, P)
    assert right(
        load(tmp_path, {"id": content["id"], "label": labels} | columns(scores=votes)), votes
    )


def test_a_stranger_among_probabilities_is_never_a_class(tmp_path):
    content = columns([f"p_{name}" for name in ANIMALS], P) | {"p_max": P.max(1)}
    assert right(load(tmp_path, {"label": ANIMALS[Y]} | content), P)
    with pytest.raises(ValueError, match="'p_max'.*--score-columns"):
        load(tmp_path, {"label": Y} | content)


def test_what_the_rule_does_not_decide_is_refused_and_can_be_settled(tmp_path):
    content = {"label": ANIMALS[Y]} | columns() | {"tilt, x": RNG.normal(size=300)}
    with pytest.raises(ValueError, match="no label names 'tilt, x', .*--score-columns"):
        load(tmp_path, content)
    with pytest.raises(ValueError, match="no label names 'cat', .*'tilt, x'"):
        load(tmp_path, content | {"label": Y})
    for chosen in ("cat,dog, fox,owl", "???", list(ANIMALS), "[cd]*,*o[xw]*"):
        data = load(tmp_path, content, score_columns=chosen)
        assert right(data) and not data.notes
    assert load(tmp_path, content, score_columns='???,"tilt, x"').classes[4] == "tilt, x"
    with pytest.raises(ValueError, match="no columns are called 'p_\\*'.*--score-columns"):
        load(tmp_path, content, score_columns="p_*")


@pytest.mark.parametrize("stems", [range(4), ANIMALS])
def test_two_sets_of_scores_are_refused(stems, tmp_path):
    content = {"label": Y} | columns([f"logit_{j}" for j in stems])
    content |= columns([f"p_{j}" for j in stems], P)
    with pytest.raises(ValueError, match="--score-columns"):
        load(tmp_path, content)
    assert right(load(tmp_path, content, score_columns="p_*"), P)


@pytest.mark.parametrize("name", ["loss", "id", "y"])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_class_that_never_occurs_is_kept(name, place, tmp_path):
    names, rows = np.array([*ANIMALS[:place], name, *ANIMALS[place + 1 :]]), place != Y
    prefixed = [f"logit_{each}" for each in names]
    for labels in (Y[rows], names[Y[rows]]):
        for header, scores, chosen in (
            (names, P, None),
            (prefixed, LOGITS, None),
            (names, LOGITS, "*"),
        ):
            content = {"label": labels} | columns(header, scores[rows])
            assert right(load(tmp_path, content, score_columns=chosen), scores[rows], Y[rows])


def test_a_rare_class_among_votes_or_rounded_probabilities_is_kept(tmp_path):
    for rows in ("0,3,1,1\n1,1,4,0\n2,2,1,2", "0,.67,.33,0\n1,.2,.8,0"):
        assert load(tmp_path, f"label,U,V,W\n{rows}\n").classes.tolist() == list("UVW")


@pytest.mark.parametrize(
    "pattern", ["{}_prob", "P({})", "P (class={})", "confidence({})", "prob.{}", "{}"]
)
def test_labels_are_found_inside_names(pattern, tmp_path):
    for names, label in ((["0", "1", "10", "2"], "2"), (ANIMALS, "owl"), ("3210", "0.000e+00")):
        header = ",".join(map(pattern.format, names))
        data = load(tmp_path, f"label,{header}\n{label},.1,.1,.1,.7\n")
        assert data.labels.tolist() == [3] and data.classes.tolist() == list(names)


def test_numbers_in_names_against_positions(tmp_path):
    data = load(tmp_path, {"label": Y} | columns(["V1", "V2", "V3", "V4"]))
    assert right(data)
    assert right(load(tmp_path, {"label": Y + 1} | columns(["V1", "V2", "V3", "V4"])))
    swapped = np.array([0, 1, 3, 2])
    path = tmp_path / "s.npz"
    np.savez(path, scores=[[1, 1, 1, 7]], labels=[2], classes=["0", "1", "10", "2"])
    assert tk.load_scores(path).labels.tolist() == [3]
    np.savez(path, scores=LOGITS, labels=swapped[Y], classes=list("0132"))
    assert right(tk.load_scores(path)) and not tk.load_scores(path).notes
    np.savez(path, scores=LOGITS, labels=Y, classes=list("0132"))  # as torchvision's folders count
    with pytest.raises(ValueError, match="could count the columns from 0"):
        tk.load_scores(path)


@pytest.mark.parametrize("truth", ["y_true", "annotation"])
@pytest.mark.parametrize("spelling", [ANIMALS, np.arange(4)])
def test_a_label_column_that_may_be_the_prediction_is_refused(truth, spelling, tmp_path):
    top = LOGITS.argmax(1)
    content = {"label": spelling[top], truth: spelling[Y]} | columns()
    with pytest.raises(ValueError, match=f"'{truth}'.*--label-column"):
        load(tmp_path, content)
    assert right(load(tmp_path, content, label_column=truth))
    assert right(load(tmp_path, content, label_column="label"), labels=top)
    assert right(load(tmp_path, {"id": range(300), "label": spelling[top]} | columns()), labels=top)


def test_groups(tmp_path):
    subjects = [f"{i % 50:03}" for i in range(300)]
    content = {"label": Y, "Subject": subjects} | columns()
    data = load(tmp_path, content, group_column="subject")
    assert right(data) and data.groups.tolist() == subjects and not data.notes
    assert load(tmp_path, content).groups is None
    with pytest.raises(ValueError, match="row 3 has nothing.*where a group should be"):
        load(tmp_path, content | {"Subject": ["a", " ", *subjects[2:]]}, group_column="Subject")
    with pytest.raises(ValueError, match="'site'.*--group-column"):
        load(tmp_path, content, group_column="site")
    np.savez(tmp_path / "s.npz", scores=P, labels=Y, groups=subjects, site=Y, odd=Y * np.nan)
    assert tk.load_scores(tmp_path / "s.npz").groups.tolist() == subjects
    assert np.array_equal(tk.load_scores(tmp_path / "s.npz", group_column="site").groups, Y)
    with pytest.raises(ValueError, match="row 0 has no group"):
        tk.load_scores(tmp_path / "s.npz", group_column="odd")


@pytest.mark.parametrize(
    "model, pattern, stems",
    [
        (ANIMALS, "{}", ANIMALS),
        (ANIMALS, "p_{}", ANIMALS),
        (ANIMALS, "P (class={})", ANIMALS),
        ([f"p_{name}" for name in ANIMALS], "p_{}", ANIMALS),
        ([f"p_{name}" for name in ANIMALS], "{}", ANIMALS),
        (np.arange(4), "logit_{}", range(4)),
        (list("0123"), "{}", range(4)),
        ([f"logit_{j}" for j in range(4)], "logit_{}", range(4)),
        ([f"{j}_prob" for j in range(4)], "{}_prob", range(4)),
        (["7", "y", "id", "target"], "{}", ["7", "y", "id", "target"]),
    ],
)
def test_columns_come_back_in_a_models_order(model, pattern, stems, tmp_path):
    named = list(columns(map(pattern.format, stems)).items())
    content = {"file": [f"{i}.png" for i in range(300)], "loss": EXTRAS["loss"]} | dict(named[::-1])
    data = load(tmp_path, content, classes=model, require_labels=False)
    assert np.array_equal(data.scores, LOGITS) and data.classes.tolist() == list(model)
    assert data.labels is None and data.ids[1] == "1.png"
    assert right(load(tmp_path, {"label": np.array(stems)[Y]} | content, classes=model))
    del content[named[2][0]]
    with pytest.raises(ValueError, match=f"for the class '{model[2]}'"):
        load(tmp_path, content, classes=model, require_labels=False)


def test_column_numbers_as_labels_count_the_files_order(tmp_path):
    reverse = columns(ANIMALS[::-1], LOGITS[:, ::-1])
    assert right(load(tmp_path, {"label": 3 - Y} | reverse, classes=ANIMALS))
    with pytest.raises(ValueError, match="could count the model's classes"):
        load(tmp_path, {"label": Y} | reverse, classes=ANIMALS)


def test_columns_are_taken_by_position_when_names_say_nothing(tmp_path):
    options = {"classes": np.arange(4), "require_labels": False}
    for more in (columns(), {"loss": EXTRAS["loss"]} | columns(["V1", "V2", "V3", "V4"])):
        data = load(tmp_path, more, **options)
        assert np.array_equal(data.scores, LOGITS) and noted(data, "by position")
    with pytest.raises(ValueError, match="3 score columns, and the model 4"):
        load(tmp_path, columns(ANIMALS[:3]), **options)
    with pytest.raises(ValueError, match="3 classes, and none for 'p3'"):
        load(tmp_path, columns(["p0", "p1", "p2", "p3"]), classes=[0, 1, 2], require_labels=False)
    np.save(tmp_path / "new.npy", LOGITS)
    np.savetxt(tmp_path / "new.txt", LOGITS)
    np.savez(tmp_path / "new.npz", scores=LOGITS[:, ::-1], classes=ANIMALS[::-1])
    for name in ("new.npy", "new.txt", "new.npz"):
        data = tk.load_scores(tmp_path / name, classes=ANIMALS, require_labels=False)
        assert np.array_equal(data.scores, LOGITS) and data.labels is None
    with pytest.raises(ValueError, match="4 score columns, and the model 3"):
        tk.load_scores(tmp_path / "new.npy", classes=ANIMALS[:3], require_labels=False)


@pytest.mark.parametrize("names", [["cat", "dog"], ["0", "1"], ["true", "false"], ["x", "y"]])
@pytest.mark.parametrize("separator, decimal", [",.", ";,", "\t.", " ."])
def test_two_classes_without_labels(names, separator, decimal, tmp_path):
    text = pd.DataFrame(columns(names)).to_csv(index=False, sep=separator, decimal=decimal)
    data = load(tmp_path, text, require_labels=False)
    assert np.array_equal(data.scores, LOGITS[:, :2]) and data.classes.tolist() == names
    with pytest.raises(ValueError, match="--label-column.*--labels"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    "text, first_row",
    [
        ("0,1,2\n5,0,4\n1,1,7\n", [5, 0, 4]),
        ("3,1,5\n5,0,4\n1,1,7\n", [3, 1, 5]),
        ("1,0,0\n.5,.25,.25\n", [1, 0, 0]),
        ("a,b,c\n1,0,0\n0,.25,.75\n", [1, 0, 0]),
        ("a,b,c\n2,3,.5\n", [2, 3, 0.5]),
    ],
)
def test_whole_numbers_as_a_header_and_as_scores(text, first_row, tmp_path):
    data = load(tmp_path, text, classes=[0, 1, 2], require_labels=False)
    assert data.scores[0].tolist() == first_row


def test_labels_from_one_do_not_make_a_class_of_the_first_column(tmp_path):
    with pytest.raises(ValueError, match="no label names 'loss'"):
        load(tmp_path, {"label": Y + 1, "loss": EXTRAS["loss"]} | columns())


def test_a_models_probabilities_in_another_order_beside_their_maximum(tmp_path):
    turned = np.array([1, 2, 3, 0])
    content = columns([f"p_{name}" for name in ANIMALS[turned]], P[:, turned])
    content |= {"label": ANIMALS[Y], "p_max": P.max(1)}
    assert right(load(tmp_path, content, classes=ANIMALS), P)
