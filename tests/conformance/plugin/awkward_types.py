"""Ordinary Python types whose schemas or values some client would refuse.

Each sample is an operation that returns it, and whose one optional argument has its type.
"""

import io
import re
from collections import Counter, deque
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Flag, IntEnum
from fractions import Fraction
from ipaddress import IPv4Network, IPv6Address
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

from PIL import Image
from pydantic import (
    AnyUrl,
    BaseModel,
    Discriminator,
    Field,
    PlainSerializer,
    SecretStr,
    SerializeAsAny,
    StringConstraints,
    Tag,
)

from plughost import File, PluginAPI, PluginManifest

manifest = PluginManifest(name="awkward_types", version="1.0.0", description="Samples of types.")


def matching(pattern):
    return Annotated[str, Field(pattern=pattern)]


def with_extra(kind, **keywords):
    return Annotated[kind, Field(json_schema_extra=keywords)]


class Level(IntEnum):
    LOW = 1
    LEAST = 1
    HIGH = 2


class Access(Flag):
    READ = 1
    WRITE = 2


class Pet(BaseModel):
    name: str


class Dog(Pet):
    breed: str


class Point(NamedTuple):
    x: float
    label: str = ""


class Event(BaseModel):
    pattern: str
    format: Literal['6" nail', "two\nlines"]
    at: datetime
    then: list["Event"] = []


class Unchecked(BaseModel):
    name: str = None
    count: int = Field(0, gt=0)


def pixel():
    Image.new("RGB", (1, 1)).save(buffer := io.BytesIO(), "PNG")
    return File(buffer.getvalue(), name="pixel.png")


class Album(BaseModel):
    cover: File = pixel()
    back: File | None = None
    parts: list["Album"] = []


FILES = [pixel(), File(b"RIFF", name="a.wav"), File(b"<svg/>", name="é #.svg"), File(b"")]
Code = Annotated[
    Annotated[matching(r"^\p{Lu}+$"), Tag("upper")] | Annotated[matching(r"^\w+$"), Tag("other")],
    Discriminator(lambda text: "upper" if text.isupper() else "other"),
]
NOON = datetime(2026, 1, 2, 12)

SAMPLES = {
    "naive_datetime": (datetime, NOON),
    "aware_datetime": (datetime, NOON.replace(tzinfo=UTC)),
    "offset_with_seconds": (datetime, NOON.replace(tzinfo=timezone(timedelta(seconds=1172)))),
    "naive_time": (time, time(12, 30)),
    "fraction_of_a_second": (timedelta, timedelta(seconds=1.5)),
    "negative_duration": (timedelta, timedelta(days=-1)),
    "local_date": (Annotated[date, PlainSerializer(lambda day: f"{day:%d/%m/%Y}")], NOON.date()),
    "timestamp": (Annotated[datetime, PlainSerializer(lambda at: at.year)], NOON),
    "subclass": (SerializeAsAny[Pet], Dog(name="Rex", breed="pug")),
    "combined_flag": (Access, Access.READ | Access.WRITE),
    "url": (AnyUrl, AnyUrl("https://example.org/a|b?ids[]=1")),
    "scoped_address": (IPv6Address, IPv6Address("fe80::1%eth0")),
    "network": (IPv4Network, IPv4Network("192.0.2.0/24")),
    "email": (with_extra(str, format="email"), "zoë@example.org"),
    "uuid": (UUID, UUID(int=1)),
    "path": (Path, Path("a b")),
    "regex": (re.Pattern[str], re.compile(r"(?P<word>\w+)\Z")),
    "decimal": (Annotated[Decimal, Field(max_digits=6, decimal_places=2)], Decimal("1E+3")),
    "fraction": (Fraction, Fraction(1, 3)),
    "escaped_dash": (matching(r"^\d+\-\d+$"), "1-2"),
    "named_group": (matching(r"^(?P<year>\d{4})$"), "2026"),
    "inline_flag": (matching(r"(?i)\Aabc\z"), "ABC"),
    "unicode_class": (matching(r"^\p{L}+$"), "Zoë"),
    "posix_class": (matching(r"^[[:alpha:]]+$"), "abc"),
    "unicode_word": (matching(r"^\w+$"), "Zoë"),
    "compiled_flag": (matching(re.compile("^[a-z]+$", re.IGNORECASE)), "ABC"),
    "lookahead": (matching(re.compile(r"^(?=.*\d).+$")), "a1"),
    "changed_case": (Annotated[str, StringConstraints(pattern="^[a-z]+$", to_upper=True)], "abc"),
    "told_apart_by_pattern": (Code, "ABC"),
    "negated_pattern": (with_extra(str, **{"not": {"pattern": r"^\-"}}), "a"),
    "key_pattern": (dict[matching(r"^\w+\-\d$"), datetime], {"é-1": NOON}),
    "key_rule": (with_extra(dict[str, int], propertyNames={"pattern": r"\A\w"}), {"é": 1}),
    "datetime_keys": (dict[datetime, int], {NOON: 1}),
    "number_keys": (dict[Level, int], {Level.HIGH: 1}),
    "counter": (Counter[date], Counter([NOON.date()])),
    "aliased_enum": (Level, Level.LEAST),
    "tenths": (Annotated[float, Field(multiple_of=0.1)], 0.3),
    "secret": (Annotated[SecretStr, Field(min_length=12)], SecretStr("twelve or more")),
    "bytes": (Annotated[bytes, Field(min_length=2)], "é".encode()),
    "large_ids": (set[int], {2**60, 2**60 + 1}),
    "pair": (tuple[float, float], (1.5, 2.5)),
    "mixed_tuple": (tuple[str, tuple[int, datetime]], ("a", (1, NOON))),
    "open_tuple": (tuple[Any, int], (None, 1)),
    "empty_tuple": (tuple[()], ()),
    "named_tuple": (Point, Point(1.5, "a")),
    "tuples_by_key": (dict[matching("^[a-z]+$"), tuple[int, int]], {"a": (1, 2)}),
    "queue": (deque[tuple[int, str]] | None, deque([(1, "a")])),
    "own_keywords": (with_extra(int, id="n", required=True, examples=1, nullable="no"), 1),
    "unchecked_defaults": (Unchecked, Unchecked()),
    "recursive": (Event, Event(pattern="a", format='6" nail', at=NOON)),
    "own_file_keyword": (with_extra(str, **{"x-file": True}), "a.txt"),
    "file": (File, pixel()),
    "files": (list[File], FILES),
    "file_or_text": (File | str, pixel()),
    "files_by_key": (dict[str, tuple[int, File]], {"a": (1, pixel())}),
    "album": (Album, Album(parts=[Album(back=pixel())])),
}


def operation(kind, sample):
    def give(value=None):
        """Return a sample."""
        return sample

    give.__annotations__ = {"value": kind | None, "return": kind}
    return give


def register(api: PluginAPI) -> None:
    for name, (kind, sample) in SAMPLES.items():
        api.registry.tool(name=f"awkward_{name}", read_only=True)(operation(kind, sample))
