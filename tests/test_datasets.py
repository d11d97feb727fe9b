import bz2
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import topklib as tk

X, Y = [[0.5, 0], [0, 2], [1, 1]], [[1, 0, 1], [0, 0, 0], [0, 1, 0]]
XML = """<labels xmlns="http://mulan.sourceforge.net/labels">
<label name="a"/><label name="b c"><label name="d"/></label></labels>"""
HEAD = (
    "% toy\n@relation toy\n@attribute a {0,1}\n@attribute x numeric\n@attribute y real\n"
    "@attribute 'b c' {0,1}\n@attribute d {0,1}\n@data\n"
)
DENSE = HEAD + "1,0.5,0,0,1\n0,0,2,0,0\n0,1,1,1,0\n"
SVM = "0,2 1:0.5\n 2:2\n1 1:1 2:1\n"
XC = "3 2 3\n0,2 0:0.5\n 1:2\n1 0:1 1:1\n"


def dense(matrix):
    return (matrix.toarray() if scipy.sparse.issparse(matrix) else matrix).tolist()


def load(tmp_path, suffix, text, xml=XML):
    for part in ("train", "test"):
        (tmp_path / f"toy-{part}.{suffix}").write_bytes(text.encode())
    if xml:
        (tmp_path / "toy.xml").write_text(xml)
    return tk.load_dataset(tmp_path / f"toy-train.{suffix}")


@pytest.mark.parametrize(
    "suffix, text, sparse",
    [
        ("arff", DENSE, False),
        ("arff", "\ufeff" + DENSE.replace("\n", "\r\n"), False),
        ("arff", DENSE.replace("d {0,1}", "d {1,0}"), False),
        ("arff", HEAD + "{0 1,1 0.5,4 1}\n{2 2}\n{1 1,2 1,3 1}\n", True),
        ("arff", DENSE.replace("x numeric", "x integer [0,12]").replace("e y", "e\ty"), False),
        ("arff", DENSE.replace("x numeric", "x INTEGER"), False),
        ("arff", HEAD + DENSE[len(HEAD) :].replace("\n", ",\n"), False),
        ("svm", SVM, True),
        ("svm", "# made by hand\n0, 2 1:0.5 # first\n\n 2:2\n1 2:1 1:1\n  \n", True),
        ("txt", XC, True),
        ("txt", "\ufeff" + XC.replace("\n", "\r\n"), True),
    ],
)
def test_multilabel_text(tmp_path, suffix, text, sparse):
    data = load(tmp_path, suffix, text)
    assert (data.name, data.multilabel) == ("toy", True)
    assert [dense(part) for part in (data.x_train, data.y_train, data.x_test, data.y_test)] == [
        X,
        Y,
        X,
        Y,
    ]
    assert scipy.sparse.issparse(data.x_train) == scipy.sparse.issparse(data.y_train) == sparse


@pytest.mark.parametrize(
    "suffix, text, xml, message",
    [
        ("arff", DENSE, None, "toy-train.arff: .*toy.xml, which is missing"),
        ("arff", DENSE, "<labels>", "toy.xml: .*not valid XML"),
        ("arff", DENSE, XML.replace('"d"', '"e"'), "toy-train.arff: the label 'e'"),
        ("arff", DENSE.replace("0.5", "?"), XML, "'x' is missing in data row 1"),
        ("arff", DENSE + "1,2 %\n", XML, "toy-train.arff: it is not valid ARFF"),
        ("arff", HEAD + "{9 1}\n", XML, "not valid ARFF"),
        ("arff", HEAD, XML, "no rows"),
        ("svm", SVM + "1 x:y\n", None, "toy-train.svm: .*svmlight.*'x'"),
        ("svm", SVM + "1 2:1 2:3\n", None, "sorted and unique"),
        ("svm", SVM + "49999999 1:1\n", None, "to 3999999, not 49999999"),
        ("svm", SVM + "1 99999999:1\n", None, "100,000,000 features, and the limit"),
        ("arff", HEAD + "1,0.5,0,0,1,{3}\n", XML, "toy-train.arff: its rows have weights"),
        ("arff", HEAD + "{0 1,1 0.5,4 1}, {0.5}\n", XML, "its rows have weights"),
        ("svm", XC.replace("3 2 3", "3 2 49999999"), None, "header gives"),
        ("arff", DENSE.replace("relation toy", "relation 'toy: -C 5'"), None, "one feature"),
        ("svm", SVM + "-1 1:1\n", None, "whole numbers"),
        ("svm", SVM + "1 1:nan\n", None, "NaN.*row 3"),
        ("svm", XC[: XC.index("1 0:1")], None, "header gives"),
    ],
)
def test_malformed_text_names_the_file_and_the_cause(tmp_path, suffix, text, xml, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, suffix, text, xml)


def test_a_single_file_is_split(tmp_path):
    (tmp_path / "all.svm").write_text("".join(f"{i % 3} 1:{i + 1}\n" for i in range(10)))
    data = tk.load_dataset(tmp_path / "all.svm")
    assert data.x_test.shape[0] == 3
    assert sorted(dense(data.x_train) + dense(data.x_test)) == [[i + 1] for i in range(10)]


def test_npz_with_names_and_with_sparse_parts(tmp_path):
    path = tmp_path / "own.npz"
    np.savez(path, x_train=X, y_train=["b", "a", "b"], x_test=X, y_test=["c", "a", "a"])
    data = tk.load_dataset(path)
    assert (data.y_train.tolist(), data.y_test.tolist()) == ([1, 0, 1], [2, 0, 0])
    y = scipy.sparse.csr_array(Y)
    np.savez(
        path,
        x_train=X,
        x_test=X,
        y_test=Y,
        **{f"y_train_{k}": getattr(y, k) for k in ("data", "indices", "indptr", "shape")},
    )
    assert dense(tk.load_dataset(path).y_train) == Y


@pytest.mark.parametrize(
    "change, message",
    [
        ({"x_test": None}, "lacks x_test"),
        ({"y_test": [0, 1]}, r"\(3, 2\).*\(2,\)"),
        ({"x_test": np.eye(3)}, r"\(3, 2\).*\(3, 3\)"),
        ({"y_test": [0, 1, 5], "classes": ["a", "b"]}, r"test rows.*0\.\.1"),
        ({"x_train": [[0, 0], [np.nan, 0], [0, 0]]}, "NaN in row 1"),
        ({"classes": np.array(["a", None])}, "never unpickled"),
    ],
)
def test_a_bad_npz(tmp_path, change, message):
    arrays = {"x_train": X, "y_train": [0, 1, 0], "x_test": X, "y_test": [0, 1, 1]} | change
    np.savez(tmp_path / "bad.npz", **{name: x for name, x in arrays.items() if x is not None})
    with pytest.raises(ValueError, match=f"bad.npz: .*{message}"):
        tk.load_dataset(tmp_path / "bad.npz")


def test_an_unknown_name_lists_the_embedded_sets():
    with pytest.raises(FileNotFoundError, match="letter, banking77, yeast"):
        tk.load_dataset("cifar100")


def test_mulans_own_files(real_data):
    bibtex = tk.load_dataset(real_data / "multilabel" / "bibtex-train.arff")
    assert (bibtex.x_train.shape, bibtex.y_test.shape) == ((4880, 1836), (2515, 159))
    assert (bibtex.y_train.sum() + bibtex.y_test.sum()) / 7395 == pytest.approx(2.402, abs=1e-3)
    assert tk.load_dataset(real_data / "multilabel" / "emotions-train.arff").y_test.shape == (
        202,
        6,
    )


@pytest.mark.parametrize(
    "train, test, name",
    [
        ("strain_train.svm", "strain_test.svm", "strain"),
        ("train_delays-train.svm", "train_delays-test.svm", "train_delays"),
        ("train_constraints.txt", "test_constraints.txt", "constraints"),
        ("contestTrain.svm", "contestTest.svm", "contest"),
        ("toy_training.svm", "toy_test.svm", "toy"),
        ("toy.train", "toy.test", "toy"),
        ("toy_train.svm.bz2", "toy_test.svm", "toy"),
    ],
)
def test_the_test_file_is_found(train, test, name, tmp_path):
    (tmp_path / train).write_bytes((bz2.compress if "bz2" in train else bytes)(SVM.encode()))
    (tmp_path / test).write_text("1 1:7\n")
    data = tk.load_dataset(tmp_path / train)
    assert (data.name, dense(data.x_train), dense(data.x_test)) == (name, X, [[7, 0]])


def test_a_missing_test_file_is_said(tmp_path):
    for name in ("strain.svm", "strain_train.svm"):
        (tmp_path / name).write_text(SVM)
    assert tk.load_dataset(tmp_path / "strain.svm").name == "strain"
    with pytest.warns(UserWarning, match="no test file"):
        assert tk.load_dataset(tmp_path / "strain_train.svm").name == "strain"


@pytest.mark.parametrize("header", ["", "4 2 3\n"])
def test_a_row_without_labels_or_features_is_kept(header, tmp_path):
    x, y = [X[0], [0, 0], X[2], [0, 0]], [Y[0], Y[1], Y[2], Y[1]]
    dump_svmlight_file(x, y, str(tmp_path / "dump"), multilabel=True)
    data = load(tmp_path, "svm", header + (tmp_path / "dump").read_text())
    assert (dense(data.x_train), dense(data.y_train)) == (x, y)


@pytest.mark.parametrize("a, b", [(1700000001, 1700000050), (48.8583701, 48.8583702)])
def test_features_that_float32_would_merge(a, b, tmp_path):
    assert dense(load(tmp_path, "svm", f"0 1:{a}\n1 1:{b}\n").x_train) == [[a], [b]]
    data = load(tmp_path, "arff", HEAD + f"1,{a},0,0,1\n0,{b},2,0,0\n")
    assert data.x_test[:, 0].tolist() == [a, b]
    np.savez(tmp_path / "a.npz", x_train=[[a], [b]], x_test=[[1]], y_train=[0, 1], y_test=[0])
    data = tk.load_dataset(tmp_path / "a.npz")
    assert data.x_train.tolist() == [[a], [b]] and data.x_test.dtype == np.float64


def test_ordinary_features_are_float32(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(20_000, 20)), np.arange(20_000) % 2
    np.savez(tmp_path / "a.npz", x_train=x, x_test=x, y_train=y, y_test=y)
    assert tk.load_dataset(tmp_path / "a.npz").x_train.dtype == np.float32


@pytest.mark.parametrize("count, classes", [(2, ["a", "Tom's cat"]), (-2, ["c", "d"])])
def test_mekas_count_of_labels(count, classes, tmp_path):
    names = ("a", r"'Tom\'s cat'", "c", "d")
    text = f"@relation 'toy: -C {count}'\n" + "".join(f"@attribute {n} {{0,1}}\n" for n in names)
    data = load(tmp_path, "arff", text + "@data\n1,0,0,1\n", xml=None)
    assert data.classes.tolist() == classes
    assert dense(data.y_train) == [[1, 0] if count > 0 else [0, 1]]


def test_an_escaped_label_and_an_xml_file_of_a_shorter_name(tmp_path):
    for part in ("train", "test"):
        (tmp_path / f"x-{part}-sparse.arff").write_text(DENSE.replace("b c", r"Tom\'s cat"))
    (tmp_path / "x.xml").write_text(XML.replace("b c", "Tom's cat"))
    data = tk.load_dataset(tmp_path / "x-train-sparse.arff")
    assert data.classes[1] == "Tom's cat" and dense(data.y_test) == Y


def test_the_training_file_is_no_test_file(tmp_path):
    for name in ("a.svm", "copy.svm"):
        (tmp_path / name).write_text(SVM)
        with pytest.raises(ValueError, match="holds the training rows"):
            tk.load_dataset(tmp_path / "a.svm", test=tmp_path / name)


def test_the_encoding_of_a_data_set(tmp_path):
    (tmp_path / "toy.xml").write_bytes(XML.replace("b c", "żółć").encode())
    (tmp_path / "toy.arff").write_bytes(DENSE.replace("b c", "żółć").encode("cp1250"))
    assert tk.load_dataset(tmp_path / "toy.arff", encoding="cp1250").classes[1] == "żółć"
    (tmp_path / "toy.xml").write_bytes(XML.replace("b c", "café").encode())
    (tmp_path / "toy.arff").write_bytes(DENSE.replace("b c", "café").encode("cp1252"))
    assert tk.load_dataset(tmp_path / "toy.arff").classes[1] == "café"


def test_many_categories_need_little_memory(tmp_path):
    kinds = ",".join(f"k{i}" for i in range(50_000))
    text = HEAD.replace("y real", f"y {{{kinds}}}") + "1,0.5,k49999,0,1\n0,0,k0,1,0\n"
    tracemalloc.start()
    try:
        data, peak = load(tmp_path, "arff", text), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.argwhere(data.x_train).tolist() == [[0, 0], [0, 50_000], [1, 1]] and peak < 2**28


@pytest.mark.slow
def test_banking77_is_text_with_features_made_from_it():
    data = tk.load_dataset("banking77")
    assert (data.x_train.shape, data.x_test.shape) == ((10003, 384), (3080, 384))
    assert len(data.classes) == 77 and len(data.text_train) == 10003
    assert data.text_test[0] == "How do I locate my card?"
    assert data.classes[data.y_test[0]] == "card_arrival"
    nearest = (data.x_test[::10] @ data.x_train.T).argmax(1)
    assert np.mean(data.y_train[nearest] == data.y_test[::10]) > 0.7
    data.x_train[:] = 0
    assert (
        tk.load_dataset("banking77").x_train.any() and tk.load_dataset("letter").text_test is None
    )


def test_a_header_above_features_that_are_numbered_from_one(tmp_path):
    assert dense(load(tmp_path, "svm", "3 2 3\n" + SVM).x_train) == [[0, *row] for row in X]
