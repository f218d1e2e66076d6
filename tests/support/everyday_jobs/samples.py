"""What the jobs find in `source`."""

import os
import tarfile
import zipfile

THEN = 1_600_000_000
SALES = "city,amount\nOslo,10\nLima,5\nOslo,7\nLima,20\nPune,1\n"
TOTALS = {"Lima": 25, "Oslo": 17, "Pune": 1}

# No usual umask gives these modes, so a copy has them only if it was able to set them.
NOTES = ["first draft\n", "606", THEN]
SCRIPT = ["#!/bin/sh\necho started\n", "751", THEN + 60]
PROJECT = {"notes.txt": NOTES, "bin": "715", "bin/start.sh": SCRIPT, "latest": "notes.txt"}

TEXTS = {
    "sales.csv": SALES,
    "books.xml": "<books><book year='1965'>Dune</book><book year='1815'>Emma</book></books>",
    "service.yaml": "defaults: &base {retries: 3}\nservice:\n  <<: *base\n  name: café\n",
    "templates/base.html": "<h1>{% block title %}{% endblock %}</h1>",
    "templates/page.html": "{% extends 'base.html' %}{% block title %}{{ name }}{% endblock %}",
    "c/Makefile": "root: root.o\n\tgcc -o $@ $< -lm\n\nroot.o: root.c\n\tgcc -c $<\n",
    "c/root.c": """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words) {
    printf("%.3f\\n", sqrt(atof(words[1])));
}
""",
    "totals.pl": """\
use strict;
use warnings;
use JSON::PP;

my (undef, @rows) = <>;
my %totals;
for (@rows) {
    my ($city, $amount) = split /,/;
    $totals{$city} += $amount;
}
print encode_json({%totals});
""",
    "totals.js": """\
const fs = require("node:fs");
const [from, to] = process.argv.slice(2);
const totals = {};
for (const row of fs.readFileSync(from, "utf8").trim().split("\\n").slice(1)) {
  const [city, amount] = row.split(",");
  totals[city] = (totals[city] ?? 0) + Number(amount);
}
fs.promises.writeFile(to, JSON.stringify(totals)).then(() => fs.promises.chmod(to, 0o606));
""",
    "totals.py": """\
import csv, sqlite3, sys

rows = list(csv.reader(sys.stdin))[1:]
database = sqlite3.connect(":memory:")
database.execute("create table sales(city, amount integer)")
database.executemany("insert into sales values (?, ?)", rows)
print(*database.execute("select sum(amount) from sales").fetchone())
""",
}


def lay_out(source):
    for name, text in TEXTS.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text, "utf-8")

    project = source / "project"
    (project / "bin").mkdir(parents=True)
    (project / "bin").chmod(int(PROJECT["bin"], 8))
    (project / "latest").symlink_to(PROJECT["latest"])
    with zipfile.ZipFile(source / "project.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("notes.txt", "bin/start.sh"):
            text, mode, time = PROJECT[name]
            (project / name).write_text(text)
            (project / name).chmod(int(mode, 8))
            os.utime(project / name, (time, time))
            archive.write(project / name, name)
    with tarfile.open(source / "project.tar.gz", "w:gz") as archive:
        archive.add(project, "project")
