import bz2
import gzip
import lzma
import sys
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

import topklib as tk
from topklib.data import _score_files, _text

CLEAN = "label,cat,café,dog\ncat,1.5,0.25,-1\ndog,0.5,2,3.75\ncafé,0,1.125,0.5\n"
SCORES, LABELS = [[1.5, 0.25, -1], [0.5, 2, 3.75], [0, 1.125, 0.5]], [0, 2, 1]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
WEKA = "inst#,actual,predicted,error,distribution,,\n" + "1,1:oak,1:oak,,*0.7,0.2,0.1\n" * 3


def with_column(*cells, last=False):
    lines = zip(cells, CLEAN.splitlines(), strict=True)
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
    "utf-32": CLEAN.encode("utf-32"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Scores, model 7; final,,\n\nlabel\n" + CLEAN,
    "a title above a long table": "Scores of 1 May, final\n" + EUROPEAN + "\n" * 300,
    "an apostrophe": with_column("it's 'ok'", "a 'b' c", "d", "e"),
    "another separator in each row": with_column("tags", "a;b", "c;d", "e;f"),
    "empty rows": CLEAN.replace("\ndog", "\n\n,,,\n  \ndog") + ",,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "pandas index": with_column("", 0, 1, 2),
    "r row names": CLEAN.splitlines()[0] + with_column("", 1, 2, 3)[19:],
    "id": with_column("Image ID", 907, 12, 55),
    "file names": with_column("photo", "a.jpg", "b.jpg", "c.jpg"),
    "counter": with_column("sample", 1, 2, 3),
    "prediction": with_column("predicted", 0, 2, 1, last=True),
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
    "spaces as separators": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "empty notes": with_column("notes", "", "", "", last=True),
    "few notes": with_column("notes", "", "5", "ok"),
    "a cell of two lines": with_column("notes", '"a, b\nc, d, e, 12"', "", '5" disk'),
    "numpy's savetxt": "# my model\n# "
    + CLEAN.replace(",", " ")
    .replace("\ncat", "\n0.000000e+00")
    .replace("\ndog", "\n2.000000e+00")
    .replace("\ncafé", "\n1.000000e+00"),
    "classes with decimals": "model,7,final\n"
    + CLEAN.replace("cat", "250.001").replace("dog", "250.01"),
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
    assert data.ids.tolist() == ["007", "008", "009"] and not data.notes


@pytest.mark.parametrize(
    "content, message",
    [
        (CLEAN.replace("3.75", "n/a"), "row 3 has 'n/a' in the column 'dog'"),
        (CLEAN.replace("3.75", ""), "row 3 has nothing"),
        (CLEAN.replace("3.75", '"1,234"'), "row 3 has '1,234'"),
        (EUROPEAN.replace("3,75", "1.234"), "row 3 has '1.234'"),
        (CLEAN.replace("3.75", "3,75"), "row 3 has '75' in the column 5, which is past the last"),
        (CLEAN + "dog,1,2,3\n" * 300 + "dog,1,2,3,4\n", "fields"),
        (CLEAN.replace("\ndog", "\nfox"), "no score column for the class 'fox'"),
        (CLEAN.replace("\ndog", "\n"), "row 3 has nothing.*where a label should be"),
        (CLEAN.replace("café", "dog"), "two columns are called 'dog'"),
        ("label,a,b\n1,.1,.2\n2,.1,.2\n", "the class '1', '2'.*counts them from 0"),
        ("label,a,,\n0,.1,.2,.7\n1,.1,.2,.7\n", "columns with no name"),
        (WEKA, "columns with no name: row 2 fills 7 columns"),
        ("\n\n" + CLEAN.replace("\ndog,0.5", "\n\n,,,\ndog,x"), "row 7 has 'x'"),
        ("label,a,b,c\n0,18.67,11.15,70.18\n2,50,25.5,24.5\n", "percentages"),
        ("label\ncat\ndog\n", "two columns or more"),
        ("label,p\n0,0.2\n1,0.7\n", "two columns"),
        (CLEAN.splitlines()[0], "no rows"),
        (b"PK\x03\x04\x14\0 a workbook", "save a workbook as CSV"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"", "empty"),
        ("answer,p_x,p_y\ny,0.25,0.75\nx,0.5,0.5\n", "--label-column"),
        (bytes(range(256)), "not text"),
        (with_column("size", '"5 inch', "small", '"7 inch'), "row 2 .*stray quotation mark"),
        (with_column("size", "", '"5 inch', '7 inch"', last=True), "row 3 .*stray quotation"),
        (with_column("size", "small", '"5 inch', "large"), "quotation mark is not closed"),
        ("label,a,b,c,d\n0,.1,,.3,.4\n2,.1,,.3,.4\n", "'b' stands among the scores"),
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


def test_the_kind_of_scores_is_decided_unless_it_is_stated(tmp_path):
    np.savez(tmp_path / "p.npz", scores=[[0.9, 0.1, 0]], labels=[0])
    assert tk.load_scores(tmp_path / "p.npz").probabilities is True
    assert tk.load_scores(tmp_path / "p.npz", probabilities=False).probabilities is False
    assert tk.load_scores(write(tmp_path, CLEAN)).probabilities is False
    with pytest.raises(ValueError, match="scores.csv: .*does not hold probabilities"):
        tk.load_scores(write(tmp_path, CLEAN), probabilities=True)
    data = tk.load_scores(write(tmp_path, "label;a;b\nb;12,5%;87,5 %\n"))
    assert data.probabilities and data.scores.tolist() == [[0.125, 0.875]]


@pytest.mark.parametrize("gap, ids", [("\n", None), (" \n", None), (",\n", [0, 2, 3])])
def test_an_empty_row_keeps_its_number_and_a_blank_line_has_none(gap, ids, tmp_path):
    path = write(tmp_path, f"a,b\n1.5,2\n{gap}3,4.5\n5,6\n,\n")
    data = tk.load_scores(path, classes=["a", "b"], require_labels=False)
    assert data.scores.tolist() == [[1.5, 2], [3, 4.5], [5, 6]]
    assert np.array_equal(data.ids, ids)


@pytest.mark.parametrize("name", ["id", "Patient"])
def test_ids_stay_text(name, tmp_path):
    ids = [f"{i:05}" for i in range(10_150, 9990, -1)]
    path = write(tmp_path, f"{name},a,b\n" + "".join(f"{each},0.5,1.5\n" for each in ids))
    options = {"classes": ["a", "b"], "require_labels": False}
    assert tk.load_scores(path, **options).ids.tolist() == ids
    grouped = tk.load_scores(path, group_column=name, **options)
    assert grouped.ids.tolist() == grouped.groups.tolist() == ids


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("row", [0, 1500])
def test_one_long_cell_costs_little_memory(row, tmp_path):
    texts = [f"text {i}" for i in range(2000)]
    texts[row] = "x" * 25_000
    frame = pd.DataFrame({"text": texts, "label": ["a", "b"] * 1000, "a": 0.5, "b": 1.5})
    path = write(tmp_path, frame.to_csv(index=False))
    assert tk.load_scores(path).ids.tolist() == texts
    assert peak_bytes(lambda: tk.load_scores(path, group_column="text")) < 10e6


def test_the_size_limit_is_checked_before_reading(tmp_path):
    with open(tmp_path / "large.csv", "wb") as file:
        file.truncate(3 * 2**30)
    with zipfile.ZipFile(tmp_path / "large.npz", "w") as archive:
        archive.writestr("scores.npy", b"never read")
        archive.filelist[0].file_size = 3 * 2**30
    for name in ("large.csv", "large.npz"):
        with pytest.raises(ValueError, match="3.0 GiB, and the limit is 2 GiB"):
            tk.load_scores(tmp_path / name)


@pytest.mark.parametrize(
    "names, encoding",
    [
        ("Bär,Löwe,Möwe", "cp1252"),
        ("cão,maçã,pão", "cp1252"),
        ("it’s,5 €,œuf", "cp1252"),
    ],
)
def test_western_text_that_is_not_unicode(names, encoding, tmp_path):
    text = f"label,{names}\n" + "0,1.5,0.25,-1\n1,0.5,2,3.75\n2,0,1.125,0.5\n"
    data = tk.load_scores(write(tmp_path, text.encode(encoding)))
    assert data.classes.tolist() == names.split(",")


@pytest.mark.parametrize(
    "name, encoding", [("狐狸", "gbk"), ("żółć", "cp1250"), ("кошка", "cp1251"), ("여우", "cp949")]
)
def test_another_encoding_must_be_named(name, encoding, tmp_path):
    assert tk.load_scores(write(tmp_path, CLEAN.replace("café", name))).classes[1] == name
    path = write(tmp_path, CLEAN.replace("café", name).encode(encoding))
    data = tk.load_scores(path, encoding=encoding)
    assert data.classes[1] == name and data.notes == []
    for wrong in ("utf-8", "no such"):
        with pytest.raises(ValueError, match=f"--encoding {wrong}"):
            tk.load_scores(path, encoding=wrong)


@pytest.mark.parametrize("name", ["−é", "😀", "℃ ㎡", "ｃａｔ", "שלום", "É±½", "5\u2009€"])
def test_valid_utf_8_is_never_taken_for_cp1252(name, tmp_path):
    path = write(tmp_path, f"{name},b,label\n−1.5,−2,0\n−1,0.5,1\n")
    assert tk.load_scores(path).classes[0] == " ".join(name.split())


@pytest.mark.slow
def test_thousands_of_classes_at_full_precision(tmp_path):
    scores = np.random.default_rng(0).normal(size=(3, 7000))
    frame = pd.DataFrame(scores).add_prefix("c").assign(label=[6999, 0, 17])
    data = tk.load_scores(write(tmp_path, frame.to_csv(index=False)))
    assert np.allclose(data.scores, scores) and data.labels.tolist() == [6999, 0, 17]


@pytest.mark.parametrize("suffix, module", [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_table(suffix, module, tmp_path, monkeypatch):
    path, packed = tmp_path / f"scores.csv.{suffix}", module.compress(CLEAN.encode() + b"\n" * 999)
    path.write_bytes(packed)
    assert tk.load_scores(path).scores.tolist() == SCORES
    monkeypatch.setattr(_text, "_MOST_UNPACKED", 30 * 2**20)
    path.write_bytes(module.compress(b"1,2\n" * 2**16) * 128)

    def refused():
        with pytest.raises(ValueError, match="unpacks past the limit"):
            tk.load_scores(path)

    assert peak_bytes(refused) < 15 * 2**20
    path.write_bytes(packed[:40])
    with pytest.raises(ValueError, match="damaged"):
        tk.load_scores(path)


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.read_csv(write(tmp_path, with_column("id", "a", "b", "c")), index_col="id")
    frame["tokens"] = [[1, 2], [], [3]]
    frame.astype({"label": "category"}).to_parquet(tmp_path / "scores.parquet")
    data = tk.load_scores(tmp_path / "scores.parquet")
    assert (data.scores.tolist(), data.labels.tolist()) == (SCORES, LABELS)
    assert data.ids.tolist() == ["a", "b", "c"]


def test_parquet_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    pd.DataFrame(np.zeros((100_000, 2)), columns=["a", "b"]).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(_score_files, "LIMIT", 1_500_000)
    monkeypatch.delattr(pd, "read_parquet")
    with pytest.raises(ValueError, match="the limit is"):
        tk.load_scores(tmp_path / "a.parquet")


def test_formats_that_need_something_else(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for suffix, advice in (("parquet", "pyarrow"), ("pt", "np.savez"), ("safetensors", "np.savez")):
        (tmp_path / f"scores.{suffix}").write_bytes(b"never read")
        with pytest.raises(ValueError, match=advice):
            tk.load_scores(tmp_path / f"scores.{suffix}")


def test_labels_in_a_file_of_their_own(tmp_path):
    path = write(tmp_path, pd.DataFrame(SCORES, columns=["cat", "café", "dog"]).to_csv())
    np.save(tmp_path / "numbers.npy", LABELS)
    np.save(tmp_path / "names.npy", ["cat", "dog", "café"])
    np.save(tmp_path / "hot.npy", np.eye(3)[LABELS])
    (tmp_path / "names.csv").write_bytes("label\r\ncat\r\ndog\r\ncafé\r\n".encode())
    for name in ("numbers.npy", "names.npy", "hot.npy", "names.csv"):
        data = tk.load_scores(path, labels=tmp_path / name)
        assert (data.scores.tolist(), data.labels.tolist()) == (SCORES, LABELS)
    np.save(tmp_path / "short.npy", [0, 1])
    with pytest.raises(ValueError, match="same number of rows"):
        tk.load_scores(path, labels=tmp_path / "short.npy")


def test_other_keys_and_one_hot_labels(tmp_path):
    path, p = tmp_path / "s.npz", np.eye(3) * 0.25 + 0.25
    np.savez(path, logits=SCORES, probs=p, labels=np.eye(3, dtype=bool)[LABELS])
    data = tk.load_scores(path)
    assert (data.scores.tolist(), data.labels.tolist()) == (SCORES, LABELS)
    assert np.array_equal(tk.load_scores(path, probabilities=True).scores, p)
    np.savez(path, logits=SCORES, labels=np.tri(3))
    with pytest.raises(ValueError, match="row 1 is not one-hot"):
        tk.load_scores(path)


def test_the_array_of_labels_is_the_one_that_is_named(tmp_path):
    path = tmp_path / "s.npz"
    np.savez(path, scores=SCORES, labels=[0, 0, 0], y_gold=LABELS, y_true=LABELS)
    assert tk.load_scores(path, label_column="y_gold").labels.tolist() == LABELS
    with pytest.raises(ValueError, match="lacks gold; it holds .*y_gold"):
        tk.load_scores(path, label_column="gold")
    with pytest.raises(ValueError, match="'labels', 'y_true' could be the true labels"):
        tk.load_scores(path)


def test_features_keep_their_precision(tmp_path):
    times = [[1700000001], [1700000050], [1700000002]]
    np.savez(tmp_path / "s.npz", scores=SCORES, labels=LABELS, features=times)
    assert tk.load_scores(tmp_path / "s.npz").features.tolist() == times
