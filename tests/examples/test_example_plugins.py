import json
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import ifcopenshell
import pytest

from support.world import REPOSITORY, World

EXAMPLES = REPOSITORY / "examples"
TOWER = (EXAMPLES / "tower.ifc").read_text()
TOKEN = "s3cret-token"


@pytest.fixture(scope="module")
def examples_site(tmp_path_factory):
    builder = World(tmp_path_factory.mktemp("examples"))
    builder.pip_install(EXAMPLES / "plugins/company_checks", EXAMPLES / "plugins/issue_tracker")
    return builder.site


@pytest.fixture(autouse=True)
def _installed(world, examples_site, monkeypatch):
    monkeypatch.syspath_prepend(examples_site)
    monkeypatch.setenv("PYTHONPATH", str(examples_site))
    yield
    for name in [n for n in sys.modules if n.startswith(("company_ifc_", "issue_tracker_"))]:
        del sys.modules[name]


@pytest.fixture
def check(world):
    """Call one of company_checks' operations on a file with this content."""
    world.allow("company_checks")

    def check(operation, content, **arguments):
        file = world.cwd / "tower.ifc"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        with world.open(file) as wb:
            return wb.call(f"company_checks_{operation}", **arguments)

    return check


def test_the_demo_does_the_main_job(world, capfd):
    demo = runpy.run_path(str(EXAMPLES / "demo.py"))
    demo["run"](demo["MAIN_JOB"], Path(sys.executable).parent, world.cwd)

    shown = capfd.readouterr().out
    assert "$ plughost plugins doctor" in shown
    assert '"ready": true' in shown
    assert "{'model': 'tower.ifc', 'ready': True}" in shown


def test_the_tower_is_a_real_model():
    model = ifcopenshell.open(EXAMPLES / "tower.ifc")
    counts = [len(model.by_type(kind)) for kind in ("IfcBuildingStorey", "IfcWall", "IfcDoor")]
    assert (model.schema, counts) == ("IFC4", [2, 8, 2])


def test_the_status_works_on_any_file_and_needs_one(world, check):
    assert check("status", b"\xff").data == {"model": "tower.ifc", "ready": True}
    with world.open() as wb:
        assert "--open" in wb.call("company_checks_status").error.hint


@pytest.mark.parametrize(
    "saved",
    [
        TOWER.replace("\n", "\r\n").encode("utf-8-sig"),
        TOWER.replace("HEADER;", "HEADER;\n\n/* it's\n ENDSEC; FILE_SCHEMA(('IFC2X3')); */"),
        TOWER.replace("'tower.ifc',", "\n  /* name */ 'tow\r\ner.ifc' ,\t"),
        TOWER.replace("(''),", "$,", 1),
        TOWER.replace("Entrance", "Entrée").encode("latin-1"),
    ],
    ids=["BOM and CRLF", "comment", "wrapped", "unset field", "stray byte after the header"],
)
def test_a_header_reads_the_same_however_it_was_saved(check, saved):
    clean = check("header", TOWER).data
    assert (clean["name"], clean["schemas"]) == ("tower.ifc", ["IFC4"])
    assert check("header", saved).data == clean


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"B\X2\00FC\X0\ro \X\E9 \X4\0001F3D7\X0\ Łódź", "Büro é \U0001f3d7 Łódź"),
        (r"\S\d \S\' \PE\\S\P", "ä § а"),
        (r"it''s /* kept */ ); C:\\X\\41 D:\models", r"it's /* kept */ ); C:\X\41 D:\models"),
    ],
)
def test_string_escapes_are_decoded(check, written, meant):
    header = check("header", TOWER.replace("('plughost')", f"('{written}')")).data
    assert header["organizations"] == [meant]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "line 1: expected 'ISO-10303-21'"),
        (b"PK\x03\x04\xff", "line 1: expected 'ISO-10303-21'"),
        (TOWER[:100], "line 4"),
        (TOWER.replace("FILE_SCHEMA", "OTHER"), "FILE_SCHEMA is missing"),
        (TOWER.replace("('plughost')", "('Büro')").encode("latin-1"), "not UTF-8"),
        (TOWER.replace("('plughost')", "(" * 5000), "nested"),
    ],
    ids=["empty", "zip", "cut short", "no schema", "latin-1", "deep"],
)
def test_a_file_that_is_not_ifc_is_refused_with_the_cause(check, content, cause):
    error = check("header", content).error
    assert (error.code, cause in error.message) == ("not_ifc", True)


def test_each_rule_can_fail(check):
    assert check("rules", TOWER).data["passed"] is True
    assert check("rules", TOWER.replace("'tower.ifc'", r"'C:\\out\\Tower.ifc'")).data["passed"]
    assert check("rules", TOWER, schemas=["IFC2X3"]).data["failed"] == ["schema"]

    careless = """ISO-10303-21; HEADER; FILE_DESCRIPTION((''),'2;1'); FILE_SCHEMA(('IFC4'));
        FILE_NAME('draft.ifc','1/2/2026',(''),(' '),'',$,''); ENDSEC;"""
    report = check("rules", careless).data
    assert report["passed"] is False
    assert report["failed"] == [one["rule"] for one in report["checks"][1:]]


class Tracker(BaseHTTPRequestHandler):
    def do_GET(self):
        pull_request = self.issue(9, "A change") | {"pull_request": {}}
        self.answer([*self.server.issues, pull_request])

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.issues.append(self.issue(len(self.server.issues) + 1, sent["title"]))
        self.answer(self.server.issues[-1])

    def issue(self, number, title):
        return {"number": number, "title": title, "state": "open", "html_url": f"/{number}"}

    def answer(self, document):
        self.server.paths.append(self.path)
        if (credentials := self.headers["Authorization"]) != f"Bearer {TOKEN}":
            self.send_error(401, f"Unknown {credentials}")
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@pytest.fixture
def tracker(world, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Tracker) as server:
        server.issues, server.paths = [], []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        config = {
            "url": f"http://127.0.0.1:{server.server_port}/api",
            "repository": "design/tower",
            "token": {"env": "TRACKER_TOKEN"},
        }
        world.allow("issue_tracker", config=config)
        yield server
        server.shutdown()


def test_the_tracker_is_reached_only_after_the_grant(world, tracker):
    with world.open() as wb:
        assert wb.call("issue_tracker_list").error.code == "not_permitted"
    assert tracker.paths == []

    world.set("plugin.issue_tracker.grant", ["network_access"])
    with world.open() as wb:
        assert wb.call("issue_tracker_report", title="Clash").error.code == "needs_confirmation"
        reported = wb.invoke("issue_tracker_report", {"title": "Clash"}, confirmed=True).unwrap()
        assert reported == {"number": 1, "title": "Clash", "state": "open", "html_url": "/1"}
        assert wb.call("issue_tracker_list", state="all").data == [reported]
    assert tracker.paths[-1] == "/api/repos/design/tower/issues?state=all&page=1"


def test_the_token_stays_secret_when_the_tracker_quotes_it(world, tracker):
    world.set("plugin.issue_tracker.grant", ["network_access"])
    words = ("call", "issue_tracker_report", "title=Clash", "--yes")
    result = world.cli(*words, env={"TRACKER_TOKEN": "stale-token"})

    assert "(tracker_refused): The tracker answered 401 Unknown Bearer ***" in result.stderr
    assert "stale-token" not in result.text + str(world.audit())


def test_doctor_names_the_config_that_is_missing(world):
    world.allow("issue_tracker")
    result = world.cli("plugins", "doctor", "issue_tracker")
    assert result.exit_code == 1
    assert "plughost settings set plugin.issue_tracker.config.url VALUE" in result.stdout
