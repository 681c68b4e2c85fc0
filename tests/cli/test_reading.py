"""A file as people save it reads as the clean one does, or is refused by line and cause."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slicpy.cli.data import Reader
from slicpy.errors import FileError

CLEAN = "id,town,dose,n\n007,Zürich,0.5,1200\n120,Bern,-1.25,3\n"
EXPECTED = {"id": ["007", "120"], "town": ["Zürich", "Bern"], "dose": [0.5, -1.25], "n": [1200, 3]}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")

    def columns(content, used=EXPECTED, name="d.csv", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        found = Reader(used, **options).read([str(folder / name)])
        return {name: found[name].tolist() for name in used}

    return columns


SAME = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("12", "1.2", 1),
    "title": "Doses by town,,,\n# exported today\n\n" + CLEAN + ",,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "aligned": CLEAN.replace(",", "   "),
    "row names": '"",id,town,dose,n,\n"1",007,Zürich,0.5,"1,200",\n"2",120,Bern,\u22121.25,3,\n',
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "a bad unused column": "id,town,dose,n,x,x\n007,Zürich,.5,12e2,5%,\n120,Bern,-1.25,+3,1,a\n",
}


@pytest.mark.parametrize("form", SAME)
def test_reads_as_the_clean_file(form, read):
    assert read(SAME[form]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,town,dose,n\n", "no rows"),
        (CLEAN.encode("cp1252"), "line 2 is not utf-8 text.*--encoding cp1252"),
        (CLEAN.replace("0.5", "0,5"), "line 2 has 5 cells"),
        (CLEAN.replace("0.5", "NA"), "line 2: 'dose' is missing"),
        (CLEAN.replace("0.5", "#DIV/0!"), "line 2: 'dose' is missing"),
        (CLEAN.replace("0.5", "<0.5"), "line 2: 'dose' is '<0.5'"),
        (CLEAN.replace("0.5", "5 mg").replace("-1.25", "6 mg"), "is '5 mg'"),
        (CLEAN.replace("0.5", '"0,5"'), "decimal mark is not that of the other"),
        (CLEAN.replace("Zürich", "01/02/2024").replace("Bern", "03/02/2024"), "--labels 'town'"),
        (CLEAN.replace("Zürich", '"Zürich'), "line 2"),
        ('id,dose,n,town\n1,2,3,"Bern\n2,3,4,Basel\n', "line 2.*quote left open"),
        ("id,town,dose,n\n" + "1,a,0,1\n" * 3 + "1,a,dk,1\n1,a,refused,1\n", "line 5: 'dose'"),
        (CLEAN + "Total,all,-0.75,1203\n", "line 4 says 'Total'"),
        ("id;town;dose;n\n007;a;1.250;3\n", "line 2: 'dose' is '1.250'.*--decimal"),
        ("id,town,dose,dose\n1,a,2,3\n", "'dose' 2 times"),
        (b"PK\x03\x04", "a spreadsheet"),
        (b"PAR1", "not a whole Parquet file"),
    ],
)
def test_is_refused_with_its_cause(content, message, read):
    with pytest.raises(FileError, match=message):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252") == EXPECTED
    assert read("x;y\n1.250;2\n", ["x"], decimal="comma") == {"x": [1250]}
    assert read("x\nNA\n1.10\n", ["x"], labels=["x"]) == {"x": ["NA", "1.10"]}
    assert read("x\n007\n", ["x"], numbers=["x"]) == {"x": [7]}
    gappy = "x,y,z\n1,,\n2,5,\n"
    assert read(gappy, ["x", "y"], missing="drop") == {"x": [2], "y": [5]}
    assert read(gappy, ["x", "y"], missing="infer") == {"x": [1, 2], "y": [None, 5]}


def test_bands_are_labels(read):
    assert read("age\n<18\n18-64\n65+\n", ["age"]) == {"age": ["<18", "18-64", "65+"]}


def test_long_ids_keep_every_digit(read):
    assert read("x\n9007199254740993\n", ["x"]) == {"x": [2**53 + 1]}
    assert read(f"x\n{10**20}\n{10**20 + 1}\n", ["x"]) == {"x": [str(10**20), str(10**20 + 1)]}


def test_labels_that_differ_in_case_are_pointed_out(read):
    with pytest.warns(UserWarning, match="both 'Bern' and 'bern'"):
        read(CLEAN.replace("Zürich", "bern"))


def test_stan_json(read):
    text = '{"N": 2, "X": [[1, 2.5], [3, "-Inf"]], "none": [], "other": {"1": 2}}'
    expected = {"N": 2, "X": [[1, 2.5], [3, -np.inf]], "none": []}
    assert read(text, expected, "d.json") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"y": [1, 2,]}', "line 1, column"),
        ('{"y": 1, "y": 2}', "'y' 2 times"),
        ('{"y": [[1], [2, 3]]}', "equal lengths"),
        ('{"y": [[1, 2], [null, 3]]}', "element 2, 1: 'y' is missing"),
        ('{"y": ["1.5", "2"]}', "numbers in quotes"),
        ("[1, 2]", "names with values"),
        ("[" * 100_000, "too deep"),
    ],
    ids=range(7),
)
def test_faulty_json(content, message, read):
    with pytest.raises(FileError, match=message):
        read(content, ["y"], "d.json")


@pytest.mark.filterwarnings("ignore:.g. has both")
@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.text('ab,;"\n é', max_size=5)), min_size=1),
    st.sampled_from(",\t|"),
)
def test_what_a_csv_writer_writes_is_read_exactly(read, rows, separator):
    rows, text = [(x, f"<{label}>") for x, label in rows], io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("x", "g"), *rows])
    found = read(text.getvalue(), ["x", "g"])
    assert list(zip(found["x"], found["g"])) == rows
