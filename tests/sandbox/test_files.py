"""Modes and times change inside `write` paths and the private folder, and nowhere else."""

import errno
import os
import stat
import tempfile

import pytest

from support.functions import record_of
from support.sandboxes import EVERYTHING, boxed, failure, refusal, value

pytestmark = pytest.mark.usefixtures("abi")


@pytest.fixture
def out(world):
    (folder := world.root / "out").mkdir()
    (folder / "file").write_text("mine")
    return folder


@pytest.fixture
def wb(world, out, outside):
    with boxed(world, grant=EVERYTHING, read=[str(out), str(outside)], write=[str(out)]) as wb:
        yield wb


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def facts_of(path):
    status = path.lstat()
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def ways_to_name(path):
    """Pairs of an argument and the options that go with it."""
    folder = f"os.open('{path.parent}', os.O_PATH)"
    return [
        (f"'{path}'", ""),
        (f"os.path.relpath('{path}')", ""),
        (f"os.open('{path}', os.O_RDONLY)", ""),
        (f"'{path.name}'", f"dir_fd={folder}"),
        (f"'{path}'", "follow_symlinks=False"),
        (f"'/proc/self/fd/%d' % os.open('{path}', os.O_PATH)", ""),
        (f"'/dev/fd/%d/{path.name}' % {folder}", ""),
    ]


def test_inside_a_write_path_every_way_makes_the_change(wb, out):
    file = out / "file"
    for number, (name, options) in enumerate(ways_to_name(file)):
        value(wb, f"os.chmod({name}, {0o600 + number}, {options})")
        value(wb, f"os.utime({name}, ns=(5, {10**9 + number}), {options})")
        assert (mode_of(file), file.stat().st_mtime_ns) == (0o600 + number, 10**9 + number)
    value(wb, f"os.truncate('{file}', 2)")
    assert file.read_text() == "mi"
    (out / "link").symlink_to("/")
    value(wb, f"os.utime('{out}/link', (7, 7), follow_symlinks=False)")
    assert (out / "link").lstat().st_mtime == 7
    unnamed = "f = tempfile.TemporaryFile(); os.fchmod(f.fileno(), 0o640)"
    assert value(wb, f"{unnamed}; os.fstat(f.fileno()).st_mode") == stat.S_IFREG | 0o640
    assert "FileNotFoundError" in failure(wb, f"os.chmod('{out}/absent', 0o600)").message


def test_outside_no_path_link_or_descriptor_makes_it(wb, out, outside):
    file = outside / "file"
    (out / "soft").symlink_to(file)
    (out / "folder").symlink_to(outside)
    (out / "hard").hardlink_to(file)
    (sibling := out.with_name("out-2")).mkdir()
    before = [facts_of(one) for one in (file, outside, sibling)]
    others = [out / "soft", out / "folder/file", out / "../outside/file", out / "hard"]
    names = [*ways_to_name(file), *((f"'{path}'", "") for path in (*others, outside, sibling))]
    for name, options in names:
        for call in (f"os.chmod({name}, 0o777, {options})", f"os.utime({name}, {options})"):
            refusal(wb, call)
    assert [facts_of(one) for one in (file, outside, sibling)] == before

    unlinked = f"fd = os.open('{out}/hard', os.O_RDONLY); os.unlink('{out}/hard')"
    assert "PermissionError" in failure(wb, f"{unlinked}; os.fchmod(fd, 0o777)").message
    assert file.stat().st_mode == before[0][0]


def test_a_link_that_is_swapped_during_the_call_leads_nowhere_else(wb, out, outside):
    before = facts_of(outside / "file")
    race = f"""
import threading
outcomes, done = set(), threading.Event()
def swap():
    while not done.is_set():
        for target in ("{out}/file", "{outside}/file"):
            os.symlink(target, "{out}/next")
            os.replace("{out}/next", "{out}/link")
threading.Thread(target=swap).start()
for attempt in range(20000):
    outcomes.add(errno_of(libc.chmod(b"{out}/link", 0o777)))
    if attempt > 500 and outcomes >= {{0, 1}}:
        break
done.set(); sorted(outcomes)"""
    assert value(wb, race)[:2] == [0, errno.EPERM]
    assert facts_of(outside / "file") == before


def test_nothing_becomes_setuid_or_setgid_or_anothers(wb, out):
    for mode in (0o4755, 0o2755):
        assert "setuid" in refusal(wb, f"os.chmod('{out}/file', {mode})")
        refusal(wb, f"os.chmod('{out}', {mode})")
        for code in (
            f"os.open('{out}/new', os.O_CREAT | os.O_WRONLY, {mode})",
            f"os.open('{out}', os.O_TMPFILE | os.O_WRONLY, {mode})",
            f"os.mknod('{out}/new', {stat.S_IFREG | mode})",
        ):
            refusal(wb, code)
        assert value(wb, f"errno_of(libc.creat(b'{out}/new', {mode}))") == errno.EPERM
    assert "owner" in refusal(wb, f"os.chown('{out}/file', -1, os.getgid() + 1)")
    assert "attributes" in refusal(wb, f"os.setxattr('{out}/file', 'user.note', b'x')")
    assert [mode_of(path) & 0o6000 for path in (out, *out.iterdir())] == [0, 0]


def test_a_shared_folder_keeps_the_setgid_that_it_has(wb, out):
    out.chmod(0o2770)
    value(wb, f"os.chmod('{out}', 0o2775)")
    assert mode_of(out) == 0o2775


def test_no_file_outside_can_be_emptied(wb, outside):
    file = outside / "file"
    for code in (
        f"os.truncate('{file}', 0)",
        f"os.open('{file}', os.O_RDONLY | os.O_TRUNC)",
        f"os.open('{file}', os.O_ACCMODE | os.O_TRUNC)",
        f"os.open('{file}', os.O_WRONLY | os.O_TRUNC)",
    ):
        refusal(wb, code)
    how = f"({os.O_TRUNC}).to_bytes(24, sys.byteorder)"
    openat2 = f"errno_of(libc.syscall(437, -100, b'{file}', {how}, 24))"
    assert value(wb, openat2) == errno.ENOSYS
    assert file.read_text() == "private"


def test_a_device_or_a_readable_file_takes_no_commands(wb, outside):
    entropy, set_flags, set_version = 0x80045200, 0x40086602, 0x40087602
    for path, request, answer in (
        ("/dev/urandom", entropy, errno.ENOTTY),
        (outside / "file", set_flags, errno.EPERM),
        (outside / "file", set_version | 1 << 32, errno.ENOTTY),
    ):
        arguments = f"os.open('{path}', 0), ctypes.c_ulong({request}), (ctypes.c_long * 1)()"
        assert value(wb, f"errno_of(libc.ioctl({arguments}))") == answer


def test_nonsense_fails_its_own_call_and_no_other(wb, out):
    for call, answer in {
        "chmod(None, 0)": errno.EFAULT,
        "chmod(ctypes.c_ulong(2**64 - 1), 0)": errno.EFAULT,
        "chmod(b'x' * 9999, 0)": errno.ENAMETOOLONG,
        "fchmod(999, 0)": errno.EBADF,
        "fchmod(-100, 0)": errno.EBADF,
        f"utimensat(-100, b'{out}/file', 1, 0)": errno.EFAULT,
        f"utimensat(-100, b'{out}/file', None, 1)": errno.EINVAL,
        "connect(999, None, -1)": errno.EBADF,
    }.items():
        assert value(wb, f"errno_of(libc.{call})") == answer, call
    value(wb, f"os.chmod('{out}/file', 0o600)")


def test_a_file_moves_between_folders_unless_the_kernel_is_too_old(wb, out, abi):
    (out / "sub").mkdir()
    envelope = wb.call("attempt", code=f"os.rename('{out}/file', '{out}/sub/file')")
    assert (out / "sub/file").exists() == envelope.ok == (abi > 1)
    assert envelope.ok or "Before Linux 5.19" in envelope.error.hint


def test_a_private_folder_is_removed_whatever_its_modes_links_and_depth(world, outside):
    fill = f"""
start = os.open(".", os.O_PATH)
os.chdir(tempfile.gettempdir())
for level in range(1500):
    os.mkdir("d")
    os.symlink("{outside}", "link")
    os.chdir("d")
    if level < 3:
        os.chmod("..", 0o100)
os.chdir(start); tempfile.gettempdir()"""
    before = facts_of(outside)
    with boxed(world) as wb:
        scratch = value(wb, fill)
    assert not os.path.exists(scratch)
    assert facts_of(outside) == before


def test_the_clean_up_follows_no_link_in_the_private_folders_place(
    world, out, outside, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(out))
    before = facts_of(outside)
    with boxed(world, grant=EVERYTHING, read=[str(out)], write=[str(out)]) as wb:
        value(wb, f"d = os.environ['HOME']; os.rename(d, d + '2'); os.symlink('{outside}', d)")
    assert facts_of(outside) == before


@pytest.mark.parametrize("key", ["read", "write", "config.key"])
def test_a_plugin_cannot_point_its_own_grant_elsewhere(world, out, outside, key):
    (inner := out / "inner").mkdir()
    named = {"read": [str(inner)], "write": [str(out), str(inner)]}.get(key)
    if not named:
        inner.rmdir()
        inner.symlink_to(outside / "file")
    terms = {"write": [str(out)], key: named or {"file": str(inner)}}
    with boxed(world, grant=EVERYTHING, **terms) as wb:
        if named:
            failure(wb, f"os.rmdir('{inner}'); os.symlink('{outside}', '{inner}'); os._exit(1)")
        assert not wb.call("attempt", code=f"open('{outside}/file').read()").ok
        assert "leads through the link" in record_of(wb, "boxed").error


def test_nor_the_open_document(world, out, outside):
    grants = ["file_write", "document_write"]
    with boxed(world, out / "file", grant=grants, write=[str(out)]) as wb:
        swap = f"os.remove('{out}/file'); os.symlink('{outside}/file', '{out}/file')"
        failure(wb, f"{swap}; os._exit(1)")
        refusal(wb, f"open('{outside}/file')")
        refusal(wb, f"open('{outside}/file', 'a')")


def test_the_open_document_can_be_shortened_and_keeps_its_mode(world, outside):
    with boxed(world, outside / "file", grant=["document_write"]) as wb:
        value(wb, f"os.truncate('{outside}/file', 4)")
        refusal(wb, f"os.chmod('{outside}/file', 0o666)")
    assert (outside / "file").read_text() == "priv"
