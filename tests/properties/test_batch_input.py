"""The input of `map`: JSON Lines, CSV and TSV."""

import csv
import io
import json
from typing import NamedTuple

from hypothesis import example, given
from hypothesis import strategies as st
from properties.shared import made_of, mutated, seeded

from plughost import PluginError
from plughost._batches.formats import json_lines
from plughost._batches.input_file import open_input
from plughost._batches.tables import SURPLUS, Columns


@seeded
@given(st.lists(st.sampled_from([b"\n", b"\r\n", b" ", b"{}", b"xxxxx", b"\xff"])).map(b"".join))
@example(b"        {}")
def test_map_input_has_one_row_for_each_line_that_is_not_blank(content):
    rows = dict(json_lines(io.BytesIO(content), most_bytes=6))
    lines = {
        n: line.rstrip(b"\r") for n, line in enumerate(content.split(b"\n"), 1) if line.strip()
    }
    assert rows.keys() == lines.keys()
    assert all(rows[n] == line or min(len(line), len(rows[n])) > 6 for n, line in lines.items())


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    delimiter: str = ","
    ending: str = "\n"
    quoting: int = csv.QUOTE_MINIMAL
    mark: str = ""
    has_last_ending: bool = True

    def lines(self):
        """The text of the header and of each row."""
        for row in [self.header, *self.rows]:
            # With any other ending, older writers leave a cell's line break without quotes.
            csv.writer(
                file := io.StringIO(), delimiter=self.delimiter, quoting=self.quoting
            ).writerow(row)
            yield file.getvalue().removesuffix("\r\n") + self.ending

    def content(self):
        text = self.mark + self._declaration + "".join(self.lines())
        return (text if self.has_last_ending else text.removesuffix(self.ending)).encode()

    def records(self):
        """Each row that is not blank: the line on which it starts, and its cells by name."""
        number = 1 + bool(self._declaration)
        for index, line in enumerate(self.lines()):
            cells = zip(self.header, [self.header, *self.rows][index], strict=True)
            if index and (row := {name: cell for name, cell in cells if cell.strip()}):
                yield number, row
            number += len(line.encode().splitlines())

    @property
    def _declaration(self):
        return "" if self.delimiter in ",;\t" else f"sep={self.delimiter}{self.ending}"


cells = made_of(
    *',;\t|" \n\r\0\ufeff\u2028\\#',
    *("\r\n", "a", "é", "1,5", "{}", '{"a": 1}', "[1]", "sep=;"),
    st.text(max_size=2),
    most=3,
)
# Any column can be kept with --keep, so a heading may be as odd as a cell.
headings = st.sampled_from(
    ["a", "b", "zip_code", "größe", "kg, net", "a;b;c", 'the "id"', '5"', "x\ny", "x\ny\nz", "[id]"]
)


@st.composite
def tables(draw, cells=cells, headings=headings):
    header = draw(st.lists(headings, min_size=1, max_size=4, unique=True))
    return Table(
        header,
        draw(st.lists(st.tuples(*[cells] * len(header)).map(list), min_size=1, max_size=4)),
        draw(st.sampled_from(",;\t|")),
        draw(st.sampled_from(["\n", "\r\n", "\r"])),
        draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        draw(st.sampled_from(["", "\ufeff"])),
        draw(st.booleans()),
    )


def read(file, content, names):
    file.write_bytes(content)
    with open_input(str(file)) as source:
        source.survey(Columns(names, [], [], takes_any=False), 1000, None)
        records = list(source.records())
    assert source.total == len(records)
    return records


@seeded
@given(tables())
@example(Table(["a"], [["{}"]]))
@example(Table(["a"], [["Smith,"], ["Smith, Jo"]], delimiter="\t"))
@example(Table(["a"], [["Smith,"], [","]], delimiter=";"))
@example(Table(["x\ny\nz", "a"], [["1", "2"]], delimiter=";"))
def test_a_table_is_read_back_cell_for_cell(tmp_path, table):
    file = tmp_path / ("rows.tsv" if table.delimiter == "\t" else "rows.csv")
    # With one column, nothing shows that semicolons were meant. A comma then fails its row.
    is_unclear = len(table.header) == 1 and table.delimiter == ";"

    records = [(n, json.loads(row)) for n, row in read(file, table.content(), table.header)]

    assert [n for n, _ in records] == [n for n, _ in table.records()]
    for (_, row), (_, written) in zip(records, table.records(), strict=True):
        assert row == written or (is_unclear and SURPLUS in row)


SIGN = "§"
"""It stands only in cells, so each one in a file must come out in some row."""
pieces = made_of(
    *[one.encode() for one in (*',;\t"{}[]: \n\r\0\ufeff', "\r\n", SIGN, f'{{"a": "{SIGN}"}}')],
    *(b"a", b"a,b\n", b"\xff", b"\xff\xfe", b"PK\3\4"),
    st.binary(max_size=2),
)
marked_tables = tables(cells.map(lambda cell: cell + SIGN), st.sampled_from("abc"))


@seeded
@given(
    pieces | mutated(marked_tables.map(Table.content), pieces),
    st.sampled_from(["rows.csv", "rows.tsv", "rows.txt", "rows"]),
)
@example(f'a,b\n"{SIGN},1\n2,{SIGN}\n'.encode(), "rows.csv")
@example(f"a,,b\n1,{SIGN},2\n".encode(), "rows.csv")
@example(f"a,b\n1,2,{SIGN}\n".encode(), "rows.csv")
def test_any_bytes_give_rows_that_lose_nothing_or_a_refusal_with_a_cure(tmp_path, content, name):
    try:
        records = read(tmp_path / name, content, ["a", "b", "c"])
    except PluginError as error:
        assert error.message.startswith(str(tmp_path / name))  # noqa: PT017
        assert error.hint  # noqa: PT017
        return
    numbers, sign = [number for number, _ in records], SIGN.encode()
    assert numbers == sorted(set(numbers))
    is_delimiter = b"sep=" + sign in content
    assert is_delimiter or sum(row.count(sign) for _, row in records) == content.count(sign)
