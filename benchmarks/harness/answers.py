"""Checks that a contender gave the workload's answer, in whichever shape it returns one."""

from typing import Any

from programs.workload import ANSWER

from harness.timing import expect


def check_data(data: Any) -> None:
    expect(data, ANSWER)


def check_envelope(envelope: Any) -> None:
    check_data(envelope.unwrap())


def check_model(model: Any) -> None:
    check_data(model.model_dump())


def check_tool_result(result: Any) -> None:
    check_data(result.structured_content)
