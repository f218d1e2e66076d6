"""Jobs that start widely used programs."""

import hashlib
import json
import os
import shutil
import subprocess

from .catalog import PYTHON, describe, describe_tree, job, mode
from .samples import NOTES, PROJECT, SALES, SCRIPT, THEN, TOTALS


def run(*command, **options):
    """What a program prints. A complaint counts as a failure, since many programs carry on."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode or done.stderr:
        raise ChildProcessError(f"{command[0]} ended with {done.returncode}: {done.stderr}")
    return done.stdout


def git(folder, *arguments):
    # With fixed dates, a commit has the same hash each time.
    dates = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], f"{THEN} +0000")
    # Without an address, git looks up the machine's name on the network to make one.
    variables = os.environ | dates | {"EMAIL": "ada@example.com"}
    return run("git", *arguments, cwd=folder, env=variables).strip()


def make_repository(folder):
    git(folder.parent, "init", "--quiet", "--initial-branch=main", folder)
    git(folder, "config", "user.name", "Ada")
    for name, text in {"sales.csv": SALES, "start.sh": SCRIPT[0]}.items():
        (folder / name).write_text(text)
        git(folder, "add", name)
        git(folder, "commit", "--quiet", "--message", f"Add {name}")
    return folder


@job("git", log="Ada: Add start.sh\nAda: Add sales.csv", head=..., sees_modes="true", status="")
def git_commit(target):
    repository = make_repository(target / "shop")
    return {
        "log": git(repository, "log", "--format=%an: %s"),
        "head": git(repository, "rev-parse", "HEAD"),
        "sees_modes": git(repository, "config", "core.filemode"),
        "status": git(repository, "status", "--porcelain"),
    }


@job("git", by_path=SALES, by_url=SALES, commits="2")
def git_clone(target):
    origin = make_repository(target / "shop")
    # A path is cloned by linking files, and a URL by talking to another git.
    git(target, "clone", "--quiet", origin, "linked")
    git(target, "clone", "--quiet", origin.as_uri(), "fetched")
    return {
        "by_path": (target / "linked/sales.csv").read_text(),
        "by_url": (target / "fetched/sales.csv").read_text(),
        "commits": git(target / "fetched", "rev-list", "--count", "HEAD"),
    }


@job("git", loose="0", packed="6", faults="")
def git_gc(target):
    repository = make_repository(target / "shop")
    git(repository, "gc", "--quiet")
    counts = dict(line.split(": ") for line in git(repository, "count-objects", "-v").splitlines())
    return {
        "loose": counts["count"],
        "packed": counts["in-pack"],
        "faults": git(repository, "fsck"),
    }


@job("tar", "gzip", tree=PROJECT)
def tar_pack_and_unpack(source, target):
    run("tar", "-czf", target / "project.tgz", "-C", source, "project")
    run("tar", "-xpf", "project.tgz", cwd=target)
    return {"tree": describe_tree(target / "project")}


@job("gzip", packed_mode=NOTES[1], unpacked=NOTES)
def gzip_in_place(source, target):
    shutil.copy2(source / "project/notes.txt", target)
    run("gzip", target / "notes.txt")
    packed_mode = mode(target / "notes.txt.gz")
    run("gzip", "--decompress", target / "notes.txt.gz")
    return {"packed_mode": packed_mode, "unpacked": describe(target / "notes.txt")}


@job("cp", tree=PROJECT)
def cp_archive(source, target):
    run("cp", "-a", source / "project", target)
    return {"tree": describe_tree(target / "project")}


@job("sed", text="second draft\n", mode="606")
def sed_in_place(target):
    (notes := target / "notes.txt").write_text("first draft\n")
    notes.chmod(0o606)
    run("sed", "-i", "s/first/second/", notes)
    return {"text": notes.read_text(), "mode": mode(notes)}


@job("install", "sh", installed=[SCRIPT[0], "750", SCRIPT[2]], output="started\n")
def install_a_script(source, target):
    script = target / "local/bin/start"
    run("install", "-D", "-p", "-m", "750", source / "project/bin/start.sh", script)
    return {"installed": describe(script), "output": run(script)}


@job("bash", "awk", output="Lima=2\nOslo=2\nPune=1\n")
def bash_pipeline(source):
    pipeline = "tail -n +2 sales.csv | cut -d, -f1 | sort | uniq -c | awk '{print $2 \"=\" $1}'"
    return {"output": run("bash", "-o", "pipefail", "-c", pipeline, cwd=source)}


@job("bash", common="b\n", here="TEXT\n", through_device="hello\n")
def bash_redirections():
    return {
        "common": run("bash", "-c", r"comm -12 <(printf 'a\nb\n') <(printf 'b\nc\n')"),
        "here": run("bash", "-c", "tr a-z A-Z <<< text; ls /missing 2> /dev/null || true"),
        "through_device": run("bash", "-c", "cat /dev/stdin > /dev/stdout", input="hello\n"),
    }


@job("make", "gcc", output="1.414\n", built=["Makefile", "root", "root.c", "root.o"])
def make_with_gcc(source, target):
    for file in (source / "c").iterdir():
        shutil.copyfile(file, target / file.name)
    run("make", cwd=target)
    return {"output": run(target / "root", "2"), "built": sorted(os.listdir(target))}


@job("perl", totals=TOTALS)
def perl_script(source):
    return {"totals": json.loads(run("perl", source / "totals.pl", source / "sales.csv"))}


@job("node", totals=TOTALS, mode="606")
def node_script(source, target):
    run("node", source / "totals.js", source / "sales.csv", file := target / "totals.json")
    return {"totals": json.loads(file.read_text()), "mode": mode(file)}


@job("openssl", verdict="site.pem: OK\n", key_mode="600", digest_agrees=True)
def openssl_certificate(target):
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", "key.pem", cwd=target)
    request = ["req", "-x509", "-key", "key.pem", "-subj", "/CN=example.com", "-out", "site.pem"]
    run("openssl", *request, cwd=target)
    digest = run("openssl", "dgst", "-sha256", "-r", target / "site.pem").split()[0]
    return {
        "verdict": run("openssl", "verify", "-CAfile", "site.pem", "site.pem", cwd=target),
        "key_mode": mode(target / "key.pem"),
        "digest_agrees": digest == hashlib.sha256((target / "site.pem").read_bytes()).hexdigest(),
    }


@job(PYTHON, total="43\n")
def child_python(source):
    return {"total": run(PYTHON, source / "totals.py", input=SALES)}


@job(PYTHON, is_its_own=True)
def python_in_a_new_venv(target):
    run(PYTHON, "-m", "venv", "--without-pip", target / "env")
    paths = run(target / "env/bin/python", "-m", "site")
    return {"is_its_own": str(target / "env/lib") in paths}
