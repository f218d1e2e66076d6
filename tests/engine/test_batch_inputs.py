"""The files that people give to `map`, and the options that shape their rows."""

import gzip
import io
import json
import zipfile

import pytest

from support.batches import Map
from support.modes import in_every_mode
from support.systems import WINDOWS, needs_dask

REGISTER = """
    from datetime import date, datetime, timedelta
    from decimal import Decimal
    from typing import Literal

    @tool(read_only=True)
    def ship(zip_code: str, count: int = 1, remark: str = "none"):
        note("shipped")
        return [zip_code, count, remark]

    @tool(read_only=True)
    def show(
        text: str = "", count: int = 0, ratio: float = 0, price: Decimal = 0, flag: bool = False,
        day: date | None = None, when: datetime | None = None, span: timedelta | None = None,
        size: Literal["small", "large"] = "small", tags: list[str] = [], either: int | str = 0,
        anything=None, key: str = "",
    ):
        value = locals()[key]
        return value if isinstance(value, int | float | list | None) else str(value)

    @tool(read_only=True)
    def log_in(user: str | None, token: str, tries: int = 1):
        if user == "eve":
            raise ValueError(f"the token {token} is not eve's")
        return user

    @tool(read_only=True)
    def gather(**given): return given

    @tool(required_capabilities=["document_read"])
    def read(password: str):
        os.chdir("/")
        if (text := api.core.session.path.read_text()) == "locked":
            raise ValueError(f"{password} is wrong")
        return text
"""
ROWS = [{"zip_code": "01234", "count": 2, "remark": "a, é"}, {"zip_code": "7"}]
SHIPPED = [["01234", 2, "a, é"], ["7", 1, "none"]]
CSV = 'zip_code,count,remark\n01234,2,"a, é"\n7,,\n'
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def run(world):
    world.plugin("post", REGISTER)
    return Map(world)


def workbook():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return content.getvalue()


def test_every_way_of_saving_the_rows_gives_the_same_result(run):
    semicolons = "zip_code;count;remark\n01234;2;a, é\n7;;\n"
    files = [
        ("a.csv", CSV, [2, 3]),
        ("a.CSV", "\ufeff" + CSV.replace("\n", "\r\n"), [2, 3]),
        ("a.csv", CSV.replace("\n", "\r").rstrip(), [2, 3]),
        ("a.csv", semicolons, [2, 3]),
        ("a.csv", "sep=;\n" + semicolons, [3, 4]),
        ("a.csv", "sep=|\n" + semicolons.replace(";", "|"), [3, 4]),
        ("a.csv", semicolons.replace("zip_code", '"Zip\ncode"'), [3, 4]),
        ("a.tsv", semicolons.replace(";", "\t"), [2, 3]),
        ("a.txt", semicolons.replace(";", "\t"), [2, 3]),
        ("a.csv", '\n,,,\n Zip Code ,COUNT,Remark,,\n01234,2,"a, é",,\n,,,\n  \n7\n,,,\n', [4, 7]),
        ("a.csv", '"remark", "zip-code", "count"\n"a, é", 01234, 2\n, 7,\n', [2, 3]),
        ("a.csv", 'zip_code,,count,remark\n01234,,"2\n","a, é",\n7,,,\n', [2, 4]),
        ("a.json", json.dumps(ROWS, indent=2), [2, 7]),
        ("a.json", "\ufeff" + json.dumps(ROWS), [1, 2]),
        ("a.jsonl", "[\n{},\n{}\n]\n".format(*LINES.splitlines()), [2, 3]),
        ("a.json", LINES, [1, 2]),
        ("a.csv", LINES, [1, 2]),
        ("-", CSV, [2, 3]),
        ("-", LINES, [1, 2]),
        ("-", json.dumps(ROWS), [1, 2]),
    ]
    for name, content, lines in files:
        assert run("ship", name, content, "--overwrite").exit_code == 0, content
        assert (run.outcomes, run.metas("line")) == (SHIPPED, lines), content


def test_a_file_that_is_wrong_as_a_whole_is_refused_before_anything_is_written(world, run):
    files = [
        ("a.csv", CSV.encode("utf-16"), "is UTF-16"),
        ("a.jsonl", LINES.encode("utf-16"), "is UTF-16"),
        ("a.csv", CSV.encode("utf-16-le"), "may be UTF-16"),
        ("a.csv", (CSV.replace("é", "e") * 999 + "9,1,é\n").encode("cp1252"), "line 2998 shows"),
        ("a.json", '[\n{"zip_code": "é"}]'.encode("cp1252"), "not UTF-8, as line 2"),
        ("a.xlsx", workbook(), "export it as CSV"),
        ("a.csv.gz", gzip.compress(CSV.encode()), "Unpack it"),
        ("a.xml", "<rows>\n<row/>\n</rows>", "no header that fits"),
        ("a.csv", "01234,2\n7,1\n", "no header that fits"),
        ("a.csv", "Orders of May\n\n" + CSV, "no title above it"),
        ("a.csv", "zip_code,Zip Code\n1,2\n", "two columns for 'zip_code'"),
        (
            "a.csv",
            "zip_code,Order No\n1,2\n",
            '--keep "Order No"' if WINDOWS else "--keep 'Order No'",
        ),
        ("a.csv", "zip_code,cuont\n1,2\n", "Did you mean 'count'?"),
        ("a.csv", "count\n1\n", "--set zip_code=VALUE"),
        ("a.csv", ",zip_code\n0,1\n", "column 1, which has no name"),
        ("a.csv", CSV + '8,1,"open\n9,1,x\n', "unclosed quote in the row at line 4"),
        ("a.csv", CSV + '8,1,"open\n9,1,"x"\n', "unclosed quote in the row at line 4"),
        ("a.json", json.dumps(ROWS, indent=2)[:-1], "not a valid JSON array at line 10"),
        ("a.json", "[" + LINES + "]", "not a valid JSON array at line 2"),
        ("a.json", json.dumps({"rows": ROWS}, indent=2), "one JSON object on each line"),
        ("a.jsonl", LINES.replace('"', "'"), "one JSON object on each line"),
        ("a.jsonl", LINES.replace("\n", "\r"), "CR alone"),
        ("a.jsonl", f"```json\n{LINES}```\n", "code fence"),
        ("-", "1,2\n", "Standard input has no header"),
    ]
    for name, content, cause in files:
        refused = run("ship", name, content)
        assert (refused.exit_code, cause in refused.stderr) == (1, True), refused.stderr
    assert not list(world.cwd.glob("*out*"))
    assert "shipped" not in world.journal()


def test_a_bad_first_line_fails_only_its_row_under_any_name(run):
    for name in ("a.jsonl", "a.json", "a.csv", "-"):
        for bad in (b"oops", b"{oops", b"[1, 2]", b"[INFO] up", b'[{"a": 1}]', b"\0\0", b"\xe9"):
            run("ship", name, bad + b"\n" + LINES.encode(), "--overwrite")
            assert run.outcomes == ["invalid_arguments", *SHIPPED], (name, bad)


def test_an_operation_that_takes_any_key_takes_any_header_but_only_of_a_table(run):
    assert "no header that fits" in run("gather", "a.xml", "<rows>\n<row/>\n").stderr
    run("gather", "a.csv", "Zip Code, n\n01234, 2\n")
    assert run.outcomes == [{"Zip Code": "01234", "n": 2}]


def test_a_bad_item_of_an_array_on_one_line_is_named_by_its_position(run):
    run("ship", "a.json", '[{"zip_code": "7"}, 5, {"zip_code": NaN}]')
    assert run.outcomes == [SHIPPED[1], "invalid_arguments", "invalid_arguments"]
    assert run.output[1]["error"]["message"].startswith("At item 2: ")


def show_cells(run, delimiter, cells):
    keys = list(dict.fromkeys(key for key, _, _ in cells))
    rows = [[key, *(f'"{text}"' * (one == key) for one in keys)] for key, text, _ in cells]
    table = "\n".join(delimiter.join(row) for row in [["key", *keys], *rows])
    run("show", "a.csv", table, "--overwrite")
    return zip(cells, run.output, strict=True)


def test_cells_are_read_by_the_schema(run):
    anywhere = [
        ("text", "01234", "01234"),
        ("text", " 1,234 ", " 1,234 "),
        ("text", "TRUE", "TRUE"),
        ("text", "two\r\nlines", "two\r\nlines"),
        ("count", " 007 ", 7),
        ("count", "12345678901234567.0", 12345678901234567),
        ("count", "1e+05", 100000),
        ("ratio", "1.23E+11", 1.23e11),
        ("ratio", "0.125", 0.125),
        ("price", "1.10", "1.10"),
        ("flag", "TRUE", True),
        ("flag", "False ", False),
        ("day", " 2024-04-03", "2024-04-03"),
        ("when", "2024-04-03 10:30:00", "2024-04-03 10:30:00"),
        ("span", "01:30:00", "1:30:00"),
        ("size", "large ", "large"),
        ("tags", '[""a""]', ["a"]),
        ("either", "007", "007"),
        ("either", "1,234", "1,234"),
        ("anything", "TRUE", True),
        ("anything", "01234", "01234"),
    ]
    with_commas = [("ratio", "1.234", 1.234)]
    with_semicolons = [("ratio", "12,5", 12.5), ("price", "0,125", "0.125"), ("count", "3,0", 3)]
    for delimiter, cells in ((",", with_commas), (";", with_semicolons)):
        for (key, text, value), row in show_cells(run, delimiter, anywhere + cells):
            assert row["data"] == value, (key, text, row["error"])


def test_an_ambiguous_cell_fails_its_row_with_the_cause_and_the_cure(run):
    anywhere = [
        ("day", "03/04/2024", "day or the month"),
        ("when", "3.4.24 10:30", "day or the month"),
        ("day", "3 Apr 2024", "YYYY-MM-DD"),
        ("day", "0", "since 1970"),
        ("when", "20240403", "since 1970"),
        ("when", "45385.5", "since 1970"),
        ("span", "1:30", "HH:MM:SS"),
        ("count", "1,234", "Write 1234"),
        ("count", "1.000", "Write 1000"),
        ("count", "1.23E+11", "lost digits"),
        ("count", "1\u00a0234", "thousands separator"),
        ("ratio", "1,234", "or else 1.2340"),
        ("price", "1,234.50", "thousands separator"),
        ("price", "1.234,50", "thousands separator"),
        ("tags", "a, b", "takes JSON"),
    ]
    with_commas = [("ratio", "12,5", "decimal point")]
    with_semicolons = [(key, "1.234", "ambiguous") for key in ("ratio", "price", "anything")]
    for delimiter, cells in ((",", with_commas), (";", with_semicolons)):
        for (key, text, cause), row in show_cells(run, delimiter, anywhere + cells):
            assert not row["ok"], (key, text, row["data"])
            assert cause in row["error"]["message"] + row["error"]["hint"], (key, text)
            assert list(row["meta"]["fields"]) == [key]


def test_call_takes_what_a_person_means_but_no_date_as_a_unix_time(run):
    def call(key, text):
        answer = run.command("call", "show", f"key={key}", f"{key}={text}", "--json").json
        return answer["data"] or answer["error"]["hint"]

    assert call("count", "1.23E+11") == 123_000_000_000
    assert call("when", "1712140200") == "2024-04-03 10:30:00+00:00"
    assert "YYYY-MM-DD" in call("when", "20240403")


def test_kept_keys_reach_every_envelope_and_not_the_operation(world, run):
    world.set("limits.input_bytes", 100)
    table = f"Order No,zip_code,count\n007,1,1\n,2,many\nc,3,1,234\nd,{'9' * 200_000},1\ne,5,1\n"
    run("ship", "a.csv", table, "--keep", "order_no")
    assert run.outcomes[1:4] == ["invalid_arguments", "invalid_arguments", "input_too_large"]
    assert run.metas("kept") == [{"order_no": one} for one in ("007", "", "c", "d", "e")]

    rows = [{"id": [1], "a": 1}, {"a": 2}, {"id": 3, "a": "x" * 99}]
    run("gather", "a.json", json.dumps(rows), "--keep", "id", "--set", "a=5", "--overwrite")
    assert run.outcomes == [{"a": 5}, {"a": 5}, "input_too_large"]
    assert run.metas("kept") == [{"id": [1]}, {}, {"id": 3}]


def test_a_keep_that_cannot_be_meant_is_named_once(run):
    assert "no column 'id' to keep" in run("ship", "a.csv", CSV, "--keep", "id").stderr
    assert "would hold it back" in run("ship", "a.csv", CSV, "--keep", "zip_code").stderr
    assert "one column for both" in run("ship", "a.csv", "Count\n1", "--keep", "Count").stderr
    assert "gets its default" in run("ship", "a.csv", CSV, "--keep", "count").stderr


def test_an_unclosed_quote_does_not_fill_the_memory(world, run):
    world.set("limits.input_bytes", 100)
    refused = run("ship", "a.csv", 'zip_code\n1\n"2\n' + ("3" * 999 + "\n") * 9000)
    assert "line 3 that is far over limits.input_bytes" in refused.stderr


@in_every_mode
def test_set_is_checked_once_compared_on_resume_and_never_shown(world, run, isolation):
    world.allow("post", isolation=isolation)
    table, secret = "user,id\nann,1\neve,2\n,3\n", "hunter2-é"
    words = ("log_in", "a.csv", table, "--keep", "id", "--set", f"token={secret}")
    refused = run(*words, "--set", f"tries={secret}")
    assert "Invalid --set: 'tries' must be a valid integer" in refused.stderr

    done = run(*words)
    assert run.outcomes == ["ann", "plugin_error", None]
    assert "the token *** is not eve's" in done.stdout
    stored = [file.read_text() for file in world.cwd.glob("out*")]
    assert not any("hunter2" in text for text in [refused.text, done.text, *stored])

    if isolation == "none":
        assert "Did you mean 'tries'?" in run(*words, "--set", "trys=1").stderr
        unsplit = run(*words, "--set", secret)
        assert (unsplit.exit_code, "hunter2" in unsplit.text) == (2, False)
        assert "other values for --set" in run(*words[:-1], "token=other", "--resume").stderr
        assert "--set for other keys" in run(*words, "--set", "tries=2", "--resume").stderr
        assert (
            "another --keep" in run(*words, "--keep", "user", "--set", "user=a", "--resume").stderr
        )
        assert "Wrote 0" in run(*words, "--resume").stdout


@pytest.mark.parametrize(
    "more", [[], pytest.param(["--workers", "1"], marks=needs_dask)], ids=["here", "on workers"]
)
def test_the_users_paths_hold_when_a_plugin_changes_the_working_folder(world, more):
    (elsewhere := world.root / "elsewhere").mkdir()
    world.plugin("post", REGISTER, top=f"os.chdir({str(elsewhere)!r})")
    for name in ("1", "b"):
        (world.cwd / name).write_text(f"in {name}")
    (world.cwd / "c").write_text("locked")
    (world.cwd / "a.csv").write_text("File,id\n1,x\n,y\nb,z\nb,z,surplus\nc,\n")
    more = ["--set", "password=hunter2", *more]
    words = ["--open-field", "file", "--keep", "file", "--keep", "id", "--concurrency", "1", *more]

    done = world.cli("map", "read", "a.csv", "--out", "out.jsonl", *words, "--json")

    assert done.json["out"] == "out.jsonl", done.text
    assert Map(world).outcomes[:4] == ["in 1", "invalid_arguments", "in b", "invalid_arguments"]
    assert "*** is wrong" in Map(world).output[4]["error"]["message"]
    assert Map(world).metas("kept")[0] == {"file": "1", "id": "x"}
    assert list(elsewhere.iterdir()) == []
