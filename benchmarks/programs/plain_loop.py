"""What a user would write in place of `plughost map`: parse, validate, call and write each row."""

import json
import sys

from pydantic import BaseModel


class Arguments(BaseModel):
    a: int
    b: int
    label: str


class Sum(BaseModel):
    total: int
    label: str


def add(a: int, b: int, label: str) -> Sum:
    return Sum(total=a + b, label=label)


with open(sys.argv[1], encoding="utf-8") as rows, open(sys.argv[2], "w", encoding="utf-8") as out:
    for row in rows:
        given = Arguments.model_validate(json.loads(row))
        result = add(given.a, given.b, given.label)
        out.write(json.dumps({"ok": True, "data": result.model_dump()}) + "\n")
