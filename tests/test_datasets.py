import numpy as np
import pytest
import scipy.sparse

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
        ("svm", SVM, True),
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
        ("svm", SVM + "1 x:y\n", None, "toy-train.svm: .*svmlight"),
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
    with pytest.raises(FileNotFoundError, match="letter and yeast"):
        tk.load_dataset("cifar100")


def test_mulans_own_files(real_data):
    bibtex = tk.load_dataset(real_data / "multilabel" / "bibtex-train.arff")
    assert (bibtex.x_train.shape, bibtex.y_test.shape) == ((4880, 1836), (2515, 159))
    assert (bibtex.y_train.sum() + bibtex.y_test.sum()) / 7395 == pytest.approx(2.402, abs=1e-3)
    assert tk.load_dataset(real_data / "multilabel" / "emotions-train.arff").y_test.shape == (
        202,
        6,
    )
