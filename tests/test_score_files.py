import zipfile

import numpy as np
import pytest

import topklib as tk

CLEAN = "label,cat,café,dog\ncat,1.5,0.25,-1\ndog,0.5,2,3.75\ncafé,0,1.125,0.5\n"
SCORES, LABELS = [[1.5, 0.25, -1], [0.5, 2, 3.75], [0, 1.125, 0.5]], [0, 2, 1]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def with_column(*cells, last=False):
    lines = zip(cells, CLEAN.splitlines())
    return "".join(f"{line},{cell}\n" if last else f"{cell},{line}\n" for cell, line in lines)


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": EUROPEAN,
    "excel's hint": "sep=;\n" + EUROPEAN,
    "quoted decimal commas": "\n".join(
        '"' + line.replace(";", '","') + '"' for line in EUROPEAN.splitlines()
    ),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Scores, model 7; final,,\n\nlabel\n" + CLEAN,
    "empty rows": CLEAN.replace("\ndog", "\n\n,,,\n  \ndog") + ",,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "pandas index": with_column("", 0, 1, 2),
    "r row names": CLEAN.splitlines()[0] + with_column("", 1, 2, 3)[19:],
    "id": with_column("Image ID", 907, 12, 55),
    "fractional id": with_column("id", 1.1, 1.2, 2.1),
    "file names": with_column("photo", "a.jpg", "b.jpg", "c.jpg"),
    "counter": with_column("sample", 1, 2, 3),
    "prediction": with_column("predicted", 0, 1, 1, last=True),
    "letter case": CLEAN.replace("label,cat", "LABEL,Cat").replace("\ndog", "\nDOG"),
    "prefixed names": CLEAN.replace("cat,café,dog", "p_cat,p_café,p_dog"),
    "column numbers": CLEAN.replace("\ncat", "\n0")
    .replace("\ndog", "\n2.0")
    .replace("\ncafé", "\n1"),
    "classes from one": CLEAN.replace("cat", "1").replace("café", "2").replace("dog", "3"),
    "classes that look like columns": CLEAN.replace("cat", "id")
    .replace("café", "NA")
    .replace("dog", "y"),
    "typeset minus": CLEAN.replace("-", "−"),
}


def write(tmp_path, content):
    path = tmp_path / "scores.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(form, tmp_path):
    data = tk.load_scores(write(tmp_path, FORMS[form]))
    assert data.scores.tolist() == SCORES and data.labels.tolist() == LABELS
    assert form.startswith("classes") or data.classes[1] == "café"


def test_ids_and_the_label_column(tmp_path):
    path = write(tmp_path, with_column("id", "007", "008", "009").replace("label", "Tier"))
    with pytest.raises(ValueError, match="--label-column"):
        tk.load_scores(path)
    data = tk.load_scores(path, label_column="tier")
    assert data.ids.tolist() == ["007", "008", "009"] and "'id'" in data.notes[0]


@pytest.mark.parametrize(
    "content, message",
    [
        (CLEAN.replace("3.75", "n/a"), "row 3 has 'n/a' in the column 'dog'"),
        (CLEAN.replace("3.75", ""), "row 3 has nothing"),
        (CLEAN.replace("3.75", '"1,234"'), "row 3 has '1,234'"),
        (EUROPEAN.replace("3,75", "1.234"), "row 3 has '1.234'"),
        (CLEAN.replace("3.75", "3,75"), "row 3 has 5 fields"),
        (CLEAN + "dog,1,2,3\n" * 300 + "dog,1,2,3,4\n", "fields"),
        (CLEAN.replace("\ndog", "\nfox"), "row 3 has the label 'fox'"),
        (CLEAN.replace("\ndog", "\n"), "row 3 has no label"),
        (CLEAN.replace("café,dog", "dog,dog"), "two columns are called 'dog'"),
        ("label,1,2,3\n0,.1,.2,.3\n1,.1,.2,.3\n2,.1,.2,.3\n", "row 2 has the label '0'"),
        ("label,p\n0,0.2\n1,0.7\n", "two columns"),
        (CLEAN.splitlines()[0], "no rows"),
        (b"PK\x03\x04 a workbook", "save it as CSV"),
        (b"", "empty"),
    ],
)
def test_a_bad_table_names_the_file_and_the_cause(content, message, tmp_path):
    with pytest.raises(ValueError, match=f"scores.csv: .*{message}"):
        tk.load_scores(write(tmp_path, content))


def test_arrays(tmp_path):
    np.savez(
        tmp_path / "all.npz",
        scores=SCORES,
        labels=[b"a", b"c", b"b"],
        classes=list("abc"),
        features=np.eye(3),
    )
    np.save(tmp_path / "val_logits.npy", np.float16(SCORES))
    with pytest.raises(ValueError, match="--labels"):
        tk.load_scores(tmp_path / "val_logits.npy")
    np.save(tmp_path / "val_labels.npy", LABELS)
    for name in ("all.npz", "val_logits.npy"):
        data = tk.load_scores(tmp_path / name)
        assert data.scores.tolist() == SCORES and data.labels.tolist() == LABELS
    np.save(tmp_path / "val_labels.npy", np.array([0, 2, None]))
    with pytest.raises(ValueError, match="val_labels.npy: .*never unpickled"):
        tk.load_scores(tmp_path / "val_logits.npy")


def test_the_kind_of_scores_is_never_guessed(tmp_path):
    np.savez(tmp_path / "p.npz", scores=[[0.9, 0.1, 0]], labels=[0])
    assert "look like probabilities" in tk.load_scores(tmp_path / "p.npz").notes[0]
    assert tk.load_scores(tmp_path / "p.npz", probabilities=True).notes == []
    with pytest.raises(ValueError, match="leave out --probabilities"):
        tk.load_scores(write(tmp_path, CLEAN), probabilities=True)


def test_the_size_limit_is_checked_before_reading(tmp_path):
    with open(tmp_path / "large.csv", "wb") as file:
        file.truncate(3 * 2**30)
    with zipfile.ZipFile(tmp_path / "large.npz", "w") as archive:
        archive.writestr("scores.npy", b"never read")
        archive.filelist[0].file_size = 3 * 2**30
    for name in ("large.csv", "large.npz"):
        with pytest.raises(ValueError, match="3.0 GiB, and the limit is 2 GiB"):
            tk.load_scores(tmp_path / name)
