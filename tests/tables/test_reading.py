"""Files as people save them, read through `read_csv`."""

import csv
import io
import unicodedata
from datetime import date, datetime, timedelta

import numpy as np
import pytest

from slimeneat import InputError
from slimeneat.training.tables.csv_file import read_csv
from slimeneat.training.tables.table import Conventions

RNG = np.random.default_rng(0)
NAMES = ["farm", "hives", "honey"]
FARMS = ["Århus", "L'Aquila", "'t Zand", "Coruña", "O'Neill's"]
ROWS = [[FARMS[row % 5], str(RNG.integers(1, 90)), f"{RNG.uniform(1, 400):.2f}"] for row in range(30)]
LINES = [",".join(row) + "\n" for row in [NAMES, *ROWS]]
CLEAN = "".join(LINES)


@pytest.fixture
def read(tmp_path):
    def run(text, wanted="honey", **conventions):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_csv(tmp_path / "t.csv", [wanted], Conventions(**conventions))

    return run


@pytest.fixture
def column(read):
    """Read some cells as the first column of a file, and as whatever they seem to be."""

    def run(cells, delimiter=",", **conventions):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows([["x", "y"], *([cell, "a"] for cell in cells)])
        table = read(text.getvalue(), "y", **conventions)
        if table.kind("x") == "text":
            return "text"
        return (table.days if table.kind("x") == "date" else table.numbers)("x").tolist()

    return run


def inserted(line, text):
    return "".join([*LINES[: line - 1], text, *LINES[line - 1 :]])


SAME = {
    "cp1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "old Mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", " | "),
    "quotes and spaces": "".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in [NAMES, *ROWS]),
    "padded title": "Harvest of 2026,,\n,,\n" + CLEAN,
    "title that is the target": "Honey\n\n" + CLEAN,
    "export details": "Exported,2026-05-04\nRows,30\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines": inserted(5, "   \n\n,,\n") + "\n\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing delimiters in the rows": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "header again": inserted(12, "\ufeff" + LINES[0]),
    "capitals": CLEAN.replace(LINES[0], "Farm ,HIVES,Honey\n"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_reads_like_a_clean_one(read, form):
    table = read(SAME[form])
    assert len(table.columns) == 3
    assert table.columns[table.find("farm")].tolist() == [row[0] for row in ROWS]
    for index in (1, 2):
        assert table.numbers(table.find(NAMES[index])).tolist() == [float(row[index]) for row in ROWS]


REFUSED = {
    "extra cell": (inserted(20, "Gent,3,4,5\n"), "line 20 has 4 cells, but the header on line 1 has 3"),
    "shifted row with an empty end": (inserted(20, "Gent,1,200,\n"), "line 20 has 4 cells"),
    "row names": (LINES[0] + "1," + LINES[1], "row names needs a name"),
    "open quote among ragged lines": (CLEAN + 'Gent,3,"4\nx,y\n', "line 32: a quote opens"),
    "lost cell": (inserted(20, "Gent,3\n"), "line 20 has 2 cells"),
    "wider export below": (inserted(4, "farm,hives,honey,wax\nGent,3,4,5\n"), "line 4 has 4 cells"),
    "other export above": ("farm,hives,wax\nGent,3,4\n" + CLEAN, "line 2: this looks like a row"),
    "export of words above": ("farm,town,land\nOak,Gent,BE\n" + CLEAN, "line 2: this looks like a row"),
    "ditto marks": (inserted(7, '",3,4\n",5,6\n'), "line 7: a quote opens"),
    "open quote at the end of a row": (inserted(7, 'Gent,3,"4\n'), "line 7: a quote opens"),
    "after a cell of two lines": (inserted(3, '"Gent\nOost",3,4\n1\n'), "line 5 has 1 cell,"),
    "name twice": (CLEAN.replace("hives", "honey"), "'honey' is there twice"),
    "misspelt target": (CLEAN.replace("honey", "hony"), "no column 'honey' (did you mean 'hony'?)"),
    "named total": (CLEAN + "Total,,\n", "line 32 sums up"),
    "bare total": (CLEAN + f",,{sum(float(row[2]) for row in ROWS):.2f}\n", "line 32 sums up"),
    "header only": (LINES[0], "no rows"),
    "empty": ("", "no header"),
    "workbook": (b"PK\x03\x04" + RNG.bytes(2000), "save it as CSV"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_refusal_names_the_line_and_the_cause(read, form):
    text, cause = REFUSED[form]
    with pytest.raises(InputError) as refusal:
        read(text)
    assert cause in str(refusal.value)


def test_a_doubling_series_does_not_end_in_a_total(read):
    assert len(read("honey\n" + "".join(f"{2**power}\n" for power in range(20)))) == 20


def test_other_encodings_are_named(read):
    data = "farm,honey\nТверь,3\n".encode("cp1251")
    assert read(data, encoding="cp1251").columns["farm"].tolist() == ["Тверь"]
    with pytest.raises(InputError, match="no encoding 'klingon'"):
        read(data, encoding="klingon")


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_csv_module_writes_comes_back(read, seed):
    rng = np.random.default_rng(seed)
    letters = [*"ab'\",;| \t\\#=é東℃🙂"]
    rows = [["x" + "".join(rng.choice(letters, rng.integers(6))) + "x" for _ in NAMES] for _ in range(20)]
    rows[3][1] = "two\nlines"
    text = io.StringIO()
    csv.writer(text, delimiter=",;\t|"[seed % 4], quoting=seed % 2).writerows([NAMES, *rows])
    assert np.transpose([cells.tolist() for cells in read(text.getvalue()).columns.values()]).tolist() == rows


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["227,765", "1,004"], ",", [227765, 1004]),
        (["227.765", "1.004"], ",", [227.765, 1.004]),
        (["227.765", "1.234.567"], ";", [227765, 1234567]),
        (["227.765", "12,5"], ";", [227765, 12.5]),
        (["227.765", "0.125"], ";", [227.765, 0.125]),
        (["1,234.5", "12,34,567"], ",", [1234.5, 1234567]),
        (["1\u202f234,5", "−2"], ";", [1234.5, -2]),
        (["1'234.5", "1e3"], ";", [1234.5, 1000]),
        (["$1,200.50", "-$3", "($4)", "5"], ",", [1200.5, -3, -4, 5]),
        (["$(4.00)", "$-", "$3.00"], ",", [-4, 0, 3]),
        (["12,5 €", "-   €"], ";", [12.5, 0]),
        (["12%", "7.5 %"], ",", [12, 7.5]),
        (["12 m²", "７ m²"], ",", [12, 7]),
        (["1", "", "NA", "#DIV/0!", "-", "2"], ",", [1, *[np.nan] * 4, 2]),
        (["1_2", "3_4"], ",", "text"),
        (["1 year", "2 years", "3 years", "10+ years"], ",", "text"),
        (["18-24", "25-34"], ",", "text"),
    ],
)
def test_numbers(column, cells, delimiter, values):
    np.testing.assert_equal(column(cells, delimiter), values)


def test_a_decimal_mark_that_nothing_shows_is_asked_for(column, read):
    with pytest.raises(InputError, match=r"line 3.* 227.765 \(--decimal \.\) or 227765 \(--decimal ,\)"):
        column(["5", "227.765"], ";")
    assert column(["5", "227.765"], ";", decimal=",") == [5, 227765]
    assert read("honey;wax\n227.765;1,5\n").numbers("honey").tolist() == [227765]
    assert read("honey;wax\n227.765;1.5\n").numbers("honey").tolist() == [227.765]


@pytest.mark.parametrize("odd", ["about 4", "4 kg", "4%", "inf", "1,2,3", "2,5"])
def test_one_bad_cell_does_not_turn_numbers_into_categories(column, odd):
    with pytest.raises(InputError, match=f"line 5, column 'x': '{odd}' is not a"):
        column(["1.5", "2", "3", odd, "5"])


MOMENTS = [datetime(2024, 2, 3, 15, 4), datetime(2023, 12, 31, 0, 30)]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y"),
        *("%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"),
    ],
)
def test_dates_are_days_since_1970(column, form):
    days = [(moment - datetime(1970, 1, 1)) / timedelta(days=1) for moment in MOMENTS]
    assert column([moment.strftime(form) for moment in MOMENTS]) == pytest.approx(
        days if "%M" in form else np.floor(days), abs=1e-9
    )


def test_dates_in_an_order_that_nothing_shows_are_asked_about(column):
    cells = ["01/01/2024", "03/02/2024"]
    with pytest.raises(InputError, match=r"line 3.* 2024-02-03 \(--dates dmy\) or 2024-03-02 \(--dates mdy\)"):
        column(cells)
    assert column(cells, dates="mdy")[1] == (date(2024, 3, 2) - date(1970, 1, 1)).days
    with pytest.raises(InputError, match=r"line 3.* not a date in the order"):
        column(["31/01/2024", "01/31/2024"])
    with pytest.raises(InputError, match=r"line 3.* either century"):
        column(["31/01/75", "31/01/62"])


def test_an_address_of_two_lines_is_one_cell(read):
    assert len(read('id,address,honey\n1,"4 High St, Flat 2\nLeeds, UK",3\n')) == 1


def test_a_file_full_of_symbols_keeps_its_encoding(read):
    for encoding in ("cp1252", "utf-8"):
        table = read(("é;honey\n" + "±§ 5 €;3 €\n" * 50).encode(encoding))
        assert set(table.columns["é"].tolist()) == {"±§ 5 €"}


def test_one_column_keeps_its_commas_and_its_missing_cells(read):
    np.testing.assert_equal(read('honey\n1,5\n""\n\n2,25\n\n').numbers("honey"), [1.5, np.nan, np.nan, 2.25])
