"""A file and a generator's items arrive whole on every surface, in each isolation mode."""

import base64
import json

from plughost import File
from support.modes import in_every_mode
from support.surfaces import open_surfaces

SCAN = File(bytes(range(256)), name="zażółć.bin")
REGISTER = """
    @tool(read_only=True)
    def halve(file: File):
        for half in (file.data[:128], file.data[128:]):
            yield {"part": File(half, name=file.name), "sum": sum(half)}
"""


def halves(form):
    return [{"part": form(half), "sum": sum(half)} for half in (SCAN.data[:128], SCAN.data[128:])]


@in_every_mode
def test_a_generator_of_files_gives_the_same_list_everywhere(world, isolation):
    world.plugin("scans", REGISTER, isolation=isolation)
    with open_surfaces(world) as surfaces:
        answers = {name: call("halve", {"file": SCAN.to_dict()}) for name, call in surfaces.items()}

    told = {"name": SCAN.name, "media_type": "application/octet-stream"}
    whole = halves(lambda half: told | {"base64": base64.b64encode(half).decode()})
    for name, answer in answers.items():
        if name.startswith("MCP"):  # there the contents have blocks of their own
            assert answer["data"] == {"result": halves(lambda half: told | {"size": 128})}, name
            assert "base64" not in json.dumps(answer), name
        else:
            assert answer["data"] == whole, name
            assert answer["meta"]["files"] == [[0, "part"], [1, "part"]], name
