"""The `map` command in this process, and what it has written."""

import json

from typer.testing import CliRunner

from plughost import cli
from support.world import Result


class Map:
    def __init__(self, world):
        self._folder = world.cwd
        self._program = cli.build()

    def __call__(self, operation, name, content, *more):
        """Save `content` as the file `name`, or pipe it in for `-`, and run it into out.jsonl."""
        content = content.encode() if isinstance(content, str) else content
        if name != "-":
            (self._folder / name).write_bytes(content)
        return self.command("map", operation, name, "--out", "out.jsonl", *more, input=content)

    def command(self, *words, input=b""):
        done = CliRunner().invoke(self._program, words, input=input, catch_exceptions=False)
        return Result(done.exit_code, done.stdout, done.stderr)

    @property
    def output(self):
        return [json.loads(line) for line in (self._folder / "out.jsonl").read_bytes().splitlines()]

    @property
    def outcomes(self):
        """Each row's data, or else its error's code."""
        return [row["data"] if row["ok"] else row["error"]["code"] for row in self.output]

    def metas(self, key):
        return [row["meta"][key] for row in self.output]
