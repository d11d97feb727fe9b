"""Tables of features, as people save them."""

import numpy as np
import pandas as pd
import pytest

import topklib as tk

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "length": RNG.normal(5, 1, 60).round(2),
        "colour": RNG.choice(["rot", "grün", "light blue"], 60),
        "species": RNG.choice(["iris", "rosé, wild", "=lily"], 60),
        "legs": RNG.integers(9, size=60),
    }
)
pytestmark = pytest.mark.filterwarnings("error")


def load(path, table=None, **options):
    if table is not None:
        table.to_csv(path, index=False)
    return tk.load_dataset(path, **{"label_column": "species"} | options)


def test_a_pair_by_hand(tmp_path):
    (tmp_path / "pets-train.csv").write_text(
        "kg,fur,label\n4,long,cat\n30.5,short,dog\n3,short,cat\n"
    )
    (tmp_path / "pets-test.csv").write_text("label,fur,kg\ndog,curly,20\ncat,long,5\n")
    with pytest.warns(match="'fur' is left out"):  # three values in five rows
        assert tk.load_dataset(tmp_path / "pets-train.csv").x_test.tolist() == [[20], [5]]
    with open(tmp_path / "pets-train.csv", "a") as file:
        file.write("2,long,cat\n")
    data = tk.load_dataset(tmp_path / "pets-train.csv")
    assert (data.name, data.classes.tolist()) == ("pets", ["cat", "dog"])
    assert data.x_train.tolist() == [[4, 1, 0], [30.5, 0, 1], [3, 0, 1], [2, 1, 0]]
    assert data.x_test.tolist() == [[20, 0, 0], [5, 1, 0]]
    assert (data.y_train.tolist(), data.y_test.tolist()) == ([0, 1, 0, 0], [1, 0])
    (tmp_path / "pets-test.csv").rename(tmp_path / "held.csv")
    named = tk.load_dataset(tmp_path / "pets-train.csv", test=tmp_path / "held.csv")
    assert np.array_equal(named.x_test, data.x_test)


SAVED = {
    "a.parquet": lambda path: TABLE.astype({"colour": "category"}).to_parquet(path),
    "excel.csv": lambda path: TABLE.to_csv(
        path, index=False, sep=";", decimal=",", encoding="utf-8-sig"
    ),
    "unicode.txt": lambda path: TABLE.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "windows.csv": lambda path: TABLE.to_csv(path, index=False, lineterminator=",\r\n"),
    "quoted.csv.gz": lambda path: TABLE.rename(columns=str.title).to_csv(
        path, index=False, quoting=1
    ),
    "title.csv": lambda path: path.write_text(
        f"Plants\n\n{TABLE.to_csv(index=False)}\n\n", "utf-8"
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_is_saved_it_reads_the_same(name, tmp_path):
    SAVED[name](tmp_path / name)
    clean, other = load(tmp_path / "clean.csv", TABLE), load(tmp_path / name)
    assert clean.x_train.shape == (42, 5) and clean.classes.tolist() == [
        "=lily",
        "iris",
        "rosé, wild",
    ]
    for part in ("x_train", "y_train", "x_test", "y_test", "classes"):
        assert np.array_equal(getattr(clean, part), getattr(other, part))


@pytest.mark.parametrize("column", ["length", "colour", "species"])
@pytest.mark.parametrize("missing", [None, "NA", "?", " "])
def test_a_missing_value_names_its_row_and_column(column, missing, tmp_path):
    table = TABLE.astype(object)
    table.loc[7, column] = missing
    with pytest.raises(
        ValueError, match=f"a.csv: row 9 has .* in the column '{column}', .*missing"
    ):
        load(tmp_path / "a.csv", table)


@pytest.mark.parametrize(
    "changes, options, message",
    [
        ({"length": ["5.1cm", *TABLE.length[1:]]}, {}, "row 2 has '5.1cm' in the column 'length'"),
        ({"legs": [np.inf, *TABLE.legs[1:]]}, {}, "row 2 has 'inf' in the column 'legs'"),
        ({}, {"label_column": None}, "--label-column. The columns are 'length', 'colour'"),
        ({}, {"label_column": "length"}, "holds no classes"),
        ({"species": "iris"}, {}, "needs at least 2"),
        ({"legs": [f"${i}.63" for i in range(500, 560)]}, {}, r"row 2 has '\$500.63'.*no unit"),
        ({"legs": [f"8 {i},09" for i in range(300, 360)]}, {}, "'8 300,09'.*thousands"),
        ({"legs": [f"{i} kg" for i in range(60)]}, {}, "'0 kg'.*no unit"),
        ({"legs": ["950", "1,200", "15,300"] * 20}, {}, "row 3 has '1,200'.*thousands"),
        ({"species": ["Hi", "hi", "hi", "lo"] * 15}, {}, "row 2 has 'Hi'.*other rows have 'hi'"),
        ({"colour": ["Rot", *TABLE.colour[1:]]}, {}, "row 2 has 'Rot'.*other rows have 'rot'"),
    ],
)
def test_what_is_unclear_is_refused(changes, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "a.csv", TABLE.assign(**changes), **options)


@pytest.mark.parametrize(
    "changes, note",
    [
        ({"PassengerId": RNG.permutation(6000)[:60]}, "'PassengerId' numbers the rows"),
        ({"passenger": range(1, 61)}, "'passenger' numbers the rows"),
        ({"passenger": 10 * RNG.permutation(90)[:60]}, "'passenger' numbers the rows"),
        ({"remark": [f"plant {i}" for i in range(60)]}, "'remark' is left out"),
    ],
)
def test_a_column_that_only_tells_rows_apart_is_no_feature(changes, note, tmp_path):
    with pytest.warns(match=note):
        data = load(tmp_path / "a.csv", TABLE.assign(**changes))
    assert np.array_equal(data.x_train, load(tmp_path / "b.csv", TABLE).x_train)


@pytest.mark.parametrize(
    "cells, width",
    [
        (["2", "4", "5more"] * 20, 3),
        (["EU", "NA", "AS"] * 20, 3),
        (["New York", "New\xa0York", "Bern"] * 20, 2),
        (np.arange(60) ** 2, 1),
    ],
)
def test_categories_and_measurements(cells, width, tmp_path):
    assert load(tmp_path / "a.csv", TABLE.assign(more=cells)).x_train.shape[1] == 5 + width


@pytest.mark.parametrize(
    "separator, cells, values",
    [
        (";", ["950", "1,200"], [950, 1.2]),
        (";", ["0.5", "1.200"], [0.5, 1.2]),
        (";", ["950", "1.200"], None),
        ("\t", ["950", "1.200"], [950, 1.2]),
        ("\t", ["0,500", "1,200"], [0.5, 1.2]),
        ("\t", ["950", "1,200"], None),
        (";", ["12,5 %", "−3%"], [0.125, -0.03]),
    ],
)
def test_the_decimal_mark(separator, cells, values, tmp_path):
    rows = [("x", "species"), *zip(cells * 2, "abba", strict=True)]
    (tmp_path / "a.csv").write_text("\n".join(map(separator.join, rows)), "utf-8")
    if values is None:
        with pytest.raises(ValueError, match="row 3 .*no mark for thousands"):
            load(tmp_path / "a.csv")
    else:
        data = load(tmp_path / "a.csv")
        assert np.union1d(data.x_train, data.x_test) == pytest.approx(sorted(values))


def test_only_categories_and_numbered_labels(tmp_path):
    data = load(tmp_path / "a.csv", TABLE[["colour"]].assign(species=[10.0, 2.0, 1.0] * 20))
    assert data.classes.tolist() == [1, 2, 10] and (data.x_train.sum(1) == 1).all()
    assert load(tmp_path / "b.csv", TABLE[["colour", "species"]]).x_test.shape == (18, 3)


def test_a_pair_must_have_the_same_columns(tmp_path):
    TABLE.drop(columns="legs").to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(ValueError, match="'legs' must be once in each file"):
        load(tmp_path / "train.csv", TABLE)


def test_a_few_numbers_in_a_row_are_a_feature(tmp_path):
    table = pd.DataFrame({"legs": range(9), "species": [*"abababbba"]})
    assert load(tmp_path / "a.csv", table).x_train.shape == (6, 1)
