import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emulator.core import limits
from emulator.core.errors import InputError
from emulator.core.files import protect_inputs
from emulator.tables import check_writable, naming, read_table, write_chunks, write_table
from emulator.tables.columns import numeric

KINDS = ["csv", "tsv", "xlsx", "parquet"]
CLEAN = {"id": ["007", "012"], "tissue": ["NA", "None"], "n": [3, -4], "z": [1234.5, -0.25]}
TEXT = "id,tissue,n,z\n007,NA,3,1234.5\n012,None,-4,-0.25\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


SAVED = {
    "clean": (TEXT, [2, 3]),
    "mark and Windows line ends": ("\ufeff" + TEXT.replace("\n", "\r\n"), [2, 3]),
    "no last line end": (TEXT.strip(), [2, 3]),
    "tabs": (TEXT.replace(",", "\t"), [2, 3]),
    "decimal commas": (TEXT.replace(",", ";").replace(".", ","), [2, 3]),
    "dots for thousands": ("id;tissue;n;z\n007;NA;3;1.234,5\n012;None;-4;-0,25\n", [2, 3]),
    "commas for thousands": (TEXT.replace("1234.5", '"1,234.5"'), [2, 3]),
    "spaces for thousands": (TEXT.replace("1234.5", "1\u202f234.5"), [2, 3]),
    "minus sign": (TEXT.replace("-0", "−0"), [2, 3]),
    "spaces": (TEXT.replace(",", " , "), [2, 3]),
    "title": ("Results, March\n\n" + TEXT, [4, 5]),
    "padded title": ("Results,,,\nOperator,A,,\n" + TEXT, [4, 5]),
    "title over two lines": ('"Results\nof March"\n' + TEXT, [3, 4]),
    "comment": ("# one, two, three, four\n" + TEXT, [3, 4]),
    "commented header": ("# " + TEXT, [2, 3]),
    "Excel's hint": ("sep=;\n" + TEXT.replace(",", ";"), [3, 4]),
    "empty rows": (TEXT.replace("\n012", "\n\n  \n,,,\n012") + "\n,,\n", [2, 6]),
    "no units": (TEXT.replace("z\n", "z\n,,-,-\n"), [3, 4]),
    "empty columns": (TEXT.replace("\n", ",,\n"), [2, 3]),
    "empty column in the rows only": (TEXT.replace("5\n", "5,\n"), [2, 3]),
    "empty column in the header only": (TEXT.replace("z\n", "z,\n"), [2, 3]),
    "UTF-16": (TEXT.replace(",", "\t").encode("utf-16"), [2, 3]),
    "Windows-1252": (("Größe in µm\n" + TEXT).encode("cp1252"), [3, 4]),
    "aligned with spaces": ("  " + TEXT.replace(",", "   "), [2, 3]),
    "one space, and decimal commas": (TEXT.replace(",", " ").replace(".", ","), [2, 3]),
    "spaces under a title": ("Results of all the runs in March\n" + TEXT.replace(",", " "), [3, 4]),
    "quotes after spaces": (TEXT.replace(",", ", ").replace("1234.5", '"1,234.5"'), [2, 3]),
    "comments that end in the header": ("% Model,a.mph,b,c\n% Version,6\n% " + TEXT, [4, 5]),
    "R's row names": ('"id" "tissue" "n" "z"\n"1" "007" "NA" 3 1234.5\n"2" "012" "None" -4 -0.25\n', [2, 3]),
    "NumPy's header": ("# id tissue n z\n007\tNA\t3\t1234.5\n012\tNone\t-4\t-0.25\n", [2, 3]),
    "footer": (TEXT + "Mean,,-0.5,617.13\nSD,,4.95,873.1\n", [2, 3]),
    "footer in a column of numbers": (TEXT + "\n,,max,1234.5\n", [2, 3]),
    "footer with no name": (TEXT + ",,-0.5,617.125\n,,4.95,873.1\n", [2, 3]),
    "pandas index": (pd.DataFrame(CLEAN).to_csv(), [2, 3]),
    "pandas index twice": (",Unnamed: 0,id,tissue,n,z\n0,5,007,NA,3,1234.5\n1,2,012,None,-4,-0.25\n", [2, 3]),
}


@pytest.mark.filterwarnings("ignore:Rows that sum up")
@pytest.mark.parametrize(("text", "rows"), SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, text, rows):
    pd.testing.assert_frame_equal(read(text), pd.DataFrame(CLEAN, index=rows), check_exact=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b,a\n1,2,3\n", "2 columns are named 'a'"),
        ("a,,c\n1,2,3\n", "column 2 has no name"),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "row 4 should have 3 cells, but has 2"),
        ("title\na,b,c\n1,2,3\n4,5,6,7\n6,7,8\n", "row 4 .* has 4"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "row 2 .* has 4.*decimal comma"),
        ("a;b\n1,234;7\n2,500;8\n", "row 2, column 'a'.*decimals or thousands"),
        ("a;b\n1.234;7,5\n2.500;8\n", "row 2, column 'a'.*decimals or thousands"),
        ("a,0.5,0.25,0.75\nb,1,2,3\n", "Add a header"),
        ("0.5,0.25,0.75\n1,2,3\n", "Add a header"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,6,z\n', "row 2 opens a quotation mark"),
        ("a,b\nx,1\ny,2\nTotal,4\n", "row 4 .* sums up"),
        ("a,b\n1,2\n".encode("utf-16-le"), "not text"),
        (bytes(range(256)), "not text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_faulty_file_gives_a_message_that_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"t\.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(("name", "message"), [("t.xlsx", "xlsx"), ("t.parquet", "Parquet"), ("t.pkl", "must end in")])
def test_a_file_that_is_not_what_its_name_says_is_refused(read, name, message):
    with pytest.raises(InputError, match=message):
        read(TEXT, name)


def test_the_rest_of_the_file_settles_an_ambiguous_comma(read):
    assert read("a;b\n1,234;0,5\n").a.tolist() == [1.234]
    assert read("a;b\n1,234;0.5\n").a.tolist() == [1234]
    assert read("a;b\n1.234;5\n").a.tolist() == [1.234]


def test_missing_values_are_missing_only_among_numbers(read):
    table = read("x,label,serial\n1.5,NA,12345678901234567890\nn/a,b,1\n,null,2\n")
    np.testing.assert_array_equal(table.x, [1.5, np.nan, np.nan])
    assert table.label.tolist() == ["NA", "b", "null"]
    assert table.serial.iloc[0] == "12345678901234567890"


def test_labels_that_look_like_numbers_or_rows_stay_labels(read):
    assert read("site,x\n1.1,1\n1.10,2\n").site.tolist() == ["1.1", "1.10"]
    assert read("#,x\n#1,a\n#2,b\n")["#"].tolist() == ["#1", "#2"]
    assert read("discs,x\n1;2;3;4,0.5\n2;3;4;1,0.7\n").x.tolist() == [0.5, 0.7]


def test_accents_are_stored_one_way(read):
    assert read("a,b\ne\u0301,1\n\u00e9,2\n,3\n").a.nunique() == 1


def test_a_header_may_be_frequencies_or_absent(read):
    assert list(read("100,200,400,800\n9,8,7,6\n")) == ["100", "200", "400", "800"]
    assert read("1,5,2\n2,4,1\n", unheaded="abc").b.to_dict() == {1: 5, 2: 4}


def test_a_workbook_is_read_from_its_one_sheet_of_data(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the data"])
    sheet = book.create_sheet("data")
    for row in [["Title"], [], ["id", "day", "z"], ["007", datetime.date(2024, 3, 1), 1.5], [], ["8", None, "2.5"]]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert table.z.to_dict() == {4: 1.5, 6: 2.5}
    assert table.loc[4].tolist() == ["007", "2024-03-01", 1.5]

    book.create_sheet("more").append(["a", "b"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"several sheets .*\(data, more\)"):
        read_table(tmp_path / "t.xlsx")


def test_a_parquet_index_is_kept_unless_it_only_numbers_the_rows(tmp_path):
    def back(index):
        pd.DataFrame({"x": [1.5, 2.5, 3.5]}, index=index).to_parquet(tmp_path / "t.parquet")
        return read_table(tmp_path / "t.parquet").drop(columns="x").to_dict("list")

    assert back([7, 3, 4]) == {}
    assert back([7, 7, 4]) == {"index": [7, 7, 4]}
    assert back(pd.Index([7, 3, 4], name="patient")) == {"patient": [7, 3, 4]}
    assert back(pd.RangeIndex(5, 11, 2, name="patient")) == {"patient": [5, 7, 9]}
    assert back(pd.MultiIndex.from_arrays([list("aab"), [0, 1, 2]], names=["patient", None])) == {
        "patient": list("aab")
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@given(names=st.lists(st.text("aZµ°éß€–±", min_size=1, max_size=6), min_size=2, max_size=2, unique=True))
def test_names_survive_each_encoding(tmp_path_factory, encoding, names):
    path, names = tmp_path_factory.getbasetemp() / "encoded.txt", [f"{name}x" for name in names]
    path.write_bytes(f"{names[0]};{names[1]}\n1.5;2\n".encode(encoding))
    assert list(read_table(path)) == names


def test_a_last_row_that_only_looks_like_a_summary_is_kept(read):
    assert len(read("name,x\nAnn,3\nBo,9\nMax,5\n")) == 3
    assert len(read("a,b,y\n-1,-1,2\n1,-1,4\n-1,1,6\n1,1,8\n0,0,5\n")) == 5  # the centre of a factorial design


def test_a_quoted_cell_may_run_over_several_lines(read):
    for remark in ("soft,\nthen firm,dry", "a\n" * 300 + "b"):
        table = read(f'x,"the\nremark"\n1,"{remark}"\n2,none\n')
        assert table.to_dict("index") == {2: {"x": 1, "the remark": remark}, 3: {"x": 2, "the remark": "none"}}


def test_names_in_aligned_columns_may_hold_spaces(read):
    for header in ("% gap size (mm)     R (Ω)", "gap (mm) R (Ω)", '"gap size" "R (Ω)"'):
        table = read(f"% Model:   gel.mph\n% Version:   COMSOL 6.0 build 1\n{header}\n1.5     3\n2.5     4\n", "t.txt")
        assert table["R (Ω)"].tolist() == [3, 4]
        assert table.columns[0].startswith("gap")


def test_a_table_may_be_as_wide_as_the_limit(read):
    row = ",".join(["0.12345678901234566"] * limits.TABLE_COLUMNS)
    names = ",".join(f"m{k}" for k in range(limits.TABLE_COLUMNS))
    assert read(f"{names}\n{row}\n{row}\n").shape == (2, limits.TABLE_COLUMNS)


@pytest.mark.parametrize("names", ["-101.05,-118.1,-135.2", "-118.1,101.05,-135.2"])
def test_peaks_may_be_named_by_their_mass(read, names):
    rows = "".join(f"s{k},{'ab'[k % 2]},{k},7.5,3\n" for k in range(6))
    assert list(read(f"Sample,Label,{names}\n{rows}")) == ["Sample", "Label", *names.split(",")]


@pytest.mark.parametrize("kind", KINDS)
def test_booleans_read_alike_in_every_format(tmp_path, read, kind):
    table = pd.DataFrame({"full": [True, False], "gappy": pd.array([None, True], "boolean"), "x": 1.5}, [2, 3])
    write_table(table, tmp_path / f"w.{kind}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"w.{kind}"), table)
    pd.testing.assert_frame_equal(read("full,gappy,x\nTRUE,,1.5\nFalse,true,1.5\n"), table)


def test_merged_cells_fill_their_rows_and_a_formula_needs_its_value(tmp_path):
    book = openpyxl.Workbook()
    for row in [["A wide title"], ["patient", "z"], ["P1", 1], [None, 2], ["P2", 3]]:
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("A3:A4")
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").patient.tolist() == ["P1", "P1", "P2"]
    book.active["B4"] = "=B3*2"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="formula in cell B4 has no stored value"):
        read_table(tmp_path / "t.xlsx")


def test_a_workbook_keeps_dates_and_cuts_no_text(tmp_path):
    when = [datetime.datetime(2024, 3, 1), datetime.datetime(2024, 3, 2, 14, 30)]
    write_table(pd.DataFrame({"when": when, "serial": 12345678901234567}), tmp_path / "a.xlsx")
    write_table(read_table(tmp_path / "a.xlsx"), tmp_path / "b.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "b.xlsx").active.values)[1:] == [
        (w, "12345678901234567") for w in when
    ]
    write_table(pd.DataFrame({"when": when}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "when\n2024-03-01\n2024-03-02 14:30:00\n"
    with pytest.raises(InputError, match="column 'text' has a cell of 40,000 characters"):
        write_table(pd.DataFrame({"text": ["x" * 40_000]}), tmp_path / "c.xlsx")


@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(st.floats(), st.text("=+-@',;|\t\"# aé1\n", max_size=6).map(lambda text: f"{text}x".strip())),
        min_size=1,
        max_size=5,
    )
)
def test_floats_and_text_come_back_exactly(tmp_path_factory, kind, rows):
    path = tmp_path_factory.getbasetemp() / f"round.{kind}"
    table = pd.DataFrame(rows, columns=["TAT,a", "=label"]).assign(n=-1)
    write_table(table, path)
    back = read_table(path)
    assert list(back) == list(table)
    assert back["=label"].tolist() == table["=label"].tolist()
    np.testing.assert_array_equal(numeric(back, ["TAT,a", "n"], allow_blank=True), table[["TAT,a", "n"]])


def test_a_spreadsheet_will_not_run_a_users_text(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "@x", "-2+3", "+cmd", "-5"], "b": -1.5})
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=a,b\n'=1+1,-1.5\n'@x,-1.5\n'-2+3,-1.5\n'+cmd,-1.5\n-5,-1.5\n"
    write_table(table, tmp_path / "t.xlsx")
    text, numbers = openpyxl.load_workbook(tmp_path / "t.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in text] == [(value, "s") for value in ["=a", *table["=a"]]]
    assert numbers[1].value == -1.5


@pytest.mark.parametrize("kind", KINDS)
def test_chunks_join_up_whatever_their_categories(tmp_path, kind):
    chunks = [pd.DataFrame({"tissue": pd.Categorical([name] * 2), "x": [0.5, np.nan]}) for name in ("a", "b,c")]
    write_chunks(iter(chunks), tmp_path / f"t.{kind}")
    table = read_table(tmp_path / f"t.{kind}")
    assert table.tissue.tolist() == ["a", "a", "b,c", "b,c"]
    np.testing.assert_array_equal(table.x, [0.5, np.nan] * 2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_broken_write_leaves_the_old_file(tmp_path, kind):
    def chunks():
        yield pd.DataFrame(CLEAN)
        raise KeyboardInterrupt

    path = tmp_path / f"t.{kind}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_chunks(chunks(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_what_cannot_be_written_is_refused_beforehand(tmp_path):
    check_writable(tmp_path / "new" / "t.csv", 10**7)
    (tmp_path / "file").touch()
    for name, message in [("t.xlsx", "parquet"), ("t.json", "must end in"), ("file/t.csv", "not a folder")]:
        with pytest.raises(InputError, match=message):
            check_writable(tmp_path / name, 10**7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("limit", ["TABLE_ROWS", "TABLE_COLUMNS", "TABLE_CELLS", "TABLE_BYTES"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, kind, limit):
    write_table(pd.DataFrame(CLEAN), tmp_path / f"t.{kind}")
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="past the limit"):
        read_table(tmp_path / f"t.{kind}")


def test_a_message_names_one_file_once():
    with pytest.raises(InputError, match=r"^b\.csv: fault$"), naming("a.csv"), naming("b.csv"), naming("b.csv"):
        raise InputError("fault")


def test_an_input_is_protected_under_any_name(tmp_path):
    (tmp_path / "in.csv").touch()
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    with pytest.raises(InputError, match="is an input"):
        protect_inputs([None, "thyroid", tmp_path / "in.csv"], [tmp_path / "link.csv"])
