import re
from collections import Counter
from collections.abc import Collection
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from plughost.workflows._step_result import StepResult, as_json

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
# XML cannot hold these even when escaped, or a terminal showing the report would obey them.
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def junit_xml(name: str, steps: Collection[StepResult], duration_ms: float) -> str:
    counts = Counter(step.status for step in steps)
    totals = {
        "name": _escaped(name),
        "tests": str(len(steps)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
        "time": _seconds(duration_ms),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    suite.extend([_test_case(step, totals["name"]) for step in steps])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _test_case(step: StepResult, suite: str) -> Element:
    case = Element("testcase", name=step.name, classname=suite, time=_seconds(step.duration_ms))
    if not step.ok:
        outcome = SubElement(case, _TAGS[step.status], message=_escaped(step.problems[0]))
        outcome.text = _escaped("\n".join(step.problems))
        if step.envelope and step.envelope.error:
            outcome.set("type", _escaped(step.envelope.error.code))
    shown = "" if step.shown is None else as_json(step.shown)
    if output := [line for line in (step.description, shown, *step.warnings) if line]:
        SubElement(case, "system-out").text = _escaped("\n".join(output))
    return case


def _seconds(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.3f}"


def _escaped(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)
