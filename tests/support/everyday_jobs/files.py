"""Jobs that handle files with the standard library."""

import csv
import logging.handlers
import os
import shutil
import sqlite3
import tarfile
import tempfile
import time
import venv
import zipfile
from contextlib import closing
from pathlib import Path

from .catalog import describe, describe_tree, job, mode
from .samples import NOTES, PROJECT, SALES, SCRIPT, THEN, TOTALS


@job(journal="wal", files=["shop.db", "shop.db-shm", "shop.db-wal"], totals=TOTALS)
def sqlite_wal(source, target):
    rows = list(csv.reader((source / "sales.csv").read_text().splitlines()))[1:]
    file = target / "shop.db"
    with closing(sqlite3.connect(file)) as writer, closing(sqlite3.connect(file)) as reader:
        (journal,) = writer.execute("pragma journal_mode = wal").fetchone()
        with writer:
            writer.execute("create table sales(city, amount integer)")
            writer.executemany("insert into sales values (?, ?)", rows)
        totals = dict(reader.execute("select city, sum(amount) from sales group by city"))
        files = sorted(os.listdir(target))
        writer.execute("vacuum")
    return {"journal": journal, "files": files, "totals": totals}


@job(tree=PROJECT)
def tarfile_extract(source, target):
    with tarfile.open(source / "project.tar.gz") as archive:
        archive.extractall(target, filter="fully_trusted")
    return {"tree": describe_tree(target / "project")}


@job(script=SCRIPT, notes=[NOTES[0], "604", THEN])
def tarfile_extract_as_data(source, target):
    with tarfile.open(source / "project.tar.gz") as archive:
        archive.extractall(target, filter="data")
    project = target / "project"
    return {"script": describe(project / "bin/start.sh"), "notes": describe(project / "notes.txt")}


@job(notes=NOTES, script=SCRIPT)
def zipfile_extract(source, target):
    with zipfile.ZipFile(source / "project.zip") as archive:
        for member in archive.infolist():
            # zipfile leaves the mode and the time to its caller.
            path = archive.extract(member, target)
            os.chmod(path, member.external_attr >> 16 & 0o777)
            changed = time.mktime((*member.date_time, 0, 0, -1))
            os.utime(path, (changed, changed))
    return {"notes": describe(target / "notes.txt"), "script": describe(target / "bin/start.sh")}


@job(text=SCRIPT[0], mode=SCRIPT[1])
def shutil_copy(source, target):
    copy = Path(shutil.copy(source / "project/bin/start.sh", target))
    return {"text": copy.read_text(), "mode": mode(copy)}


@job(copy=NOTES)
def shutil_copy2(source, target):
    return {"copy": describe(Path(shutil.copy2(source / "project/notes.txt", target)))}


@job(tree=PROJECT)
def shutil_copytree(source, target):
    return {"tree": describe_tree(shutil.copytree(source / "project", target / "copy", True))}


@job(text="done", left=["outbox"], same_file=True)
def shutil_move_and_remove(target):
    for name in ("inbox", "outbox"):
        (target / name).mkdir()
    (report := target / "inbox/report").write_text("done")
    inode = report.stat().st_ino
    moved = Path(shutil.move(report, target / "outbox"))
    shutil.rmtree(target / "inbox")
    return {
        "text": moved.read_text(),
        "left": os.listdir(target),
        # When it may not rename a file, it copies it instead.
        "same_file": moved.stat().st_ino == inode,
    }


@job(moved=NOTES)
def shutil_move_out_of_a_temporary_folder(source, target):
    with tempfile.TemporaryDirectory() as folder:
        shutil.move(shutil.copy2(source / "project/notes.txt", folder), target)
    return {"moved": describe(target / "notes.txt")}


@job(in_tar=[0o751, SCRIPT[2]], owner=..., in_zip=SCRIPT[0])
def shutil_make_archive(source, target):
    with tarfile.open(shutil.make_archive(target / "all", "xztar", source, "project")) as archive:
        member = archive.getmember("project/bin/start.sh")
    with zipfile.ZipFile(shutil.make_archive(target / "all", "zip", source, "project")) as archive:
        text = archive.read("project/bin/start.sh").decode()
    return {
        "in_tar": [member.mode, member.mtime],
        "owner": f"{member.uname}:{member.gname}",
        "in_zip": text,
    }


@job(unnamed="one", named=["two", "600"], folder_mode="700", is_removed=True)
def temporary_files():
    with tempfile.TemporaryFile("w+") as file:
        file.write("one")
        file.seek(0)
        unnamed = file.read()
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("two")
        file.flush()
        named = describe(Path(file.name))[:2]
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "kept").mkdir()
        (Path(name) / "kept/file").write_text("three")
        (Path(name) / "kept").chmod(0o500)
        folder_mode = mode(Path(name))
    return {
        "unnamed": unnamed,
        "named": named,
        "folder_mode": folder_mode,
        "is_removed": not os.path.exists(name),
    }


@job(text="new", mode="664", files=["state"])
def atomic_replace(target):
    (state := target / "state").write_text("old")
    with tempfile.NamedTemporaryFile("w", dir=target, delete=False) as draft:
        draft.write("new")
        draft.flush()
        os.fchmod(draft.fileno(), 0o664)
        os.fsync(draft.fileno())
    os.replace(draft.name, state)
    folder = os.open(target, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
    return {"text": state.read_text(), "mode": mode(state), "files": os.listdir(target)}


@job(by_name="012345", by_handle="012", by_opening="x")
def truncate(target):
    (file := target / "digits").write_text("0123456789")
    os.truncate(file, 6)
    by_name = file.read_text()
    with open(file, "r+") as handle:
        handle.truncate(3)
    by_handle = file.read_text()
    file.write_text("x")
    return {"by_name": by_name, "by_handle": by_handle, "by_opening": file.read_text()}


@job(set_back=["", "600", THEN], is_fresh=True)
def touch(target):
    (stamp := target / "stamp").touch(0o600)
    os.utime(stamp, (THEN, THEN))
    set_back = describe(stamp)
    stamp.touch()
    return {"set_back": set_back, "is_fresh": abs(time.time() - stamp.stat().st_mtime) < 3600}


@job(through_link="shared", names=2)
def links(target):
    (target / "store").mkdir()
    (target / "store/blob").write_text("shared")
    (target / "hard").hardlink_to(target / "store/blob")
    (target / "soft").symlink_to("hard")
    return {
        "through_link": (target / "soft").read_text(),
        "names": (target / "hard").stat().st_nlink,
    }


@job(found=["c/root.c", "project/bin/start.sh"], sales=SALES, disk_bytes=...)
def search_a_folder(source):
    found = [path for path in source.rglob("*") if path.suffix in (".c", ".sh")]
    return {
        "found": sorted(str(path.relative_to(source)) for path in found),
        "sales": (source / "sales.csv").read_text(),
        "disk_bytes": shutil.disk_usage(source).total,
    }


@job(logs={"app.log": "event 4\n", "app.log.1": "event 3\n", "app.log.2": "event 2\n"})
def logging_rotation(target):
    log = logging.Logger("app")
    handler = logging.handlers.RotatingFileHandler(target / "app.log", maxBytes=10, backupCount=2)
    with closing(handler):
        log.addHandler(handler)
        for number in range(5):
            log.warning("event %d", number)
    return {"logs": {path.name: path.read_text() for path in target.iterdir()}}


@job(has_python=True, is_separate=True, activate_mode=...)
def venv_without_pip(target):
    venv.create(target / "env", symlinks=True)
    settings = (target / "env/pyvenv.cfg").read_text()
    return {
        "has_python": os.access(target / "env/bin/python", os.X_OK),
        "is_separate": "include-system-site-packages = false" in settings,
        "activate_mode": mode(target / "env/bin/activate"),
    }
