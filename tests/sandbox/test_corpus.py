"""Real code runs unchanged in the sandbox: each job gives there what it gives in a plain worker."""

import os
import stat
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import everyday_jobs
from support.everyday_jobs import JOBS, samples
from support.sandboxes import require_programs
from support.world import World

# An emulator can be thirty times slower.
PATIENCE = 600
pytestmark = pytest.mark.timeout(3 * PATIENCE)

# These would point a plain worker at the developer's own settings. Without a user's name, as under
# a service manager, a job has to look it up.
PERSONAL = ("GIT_", "LNAME", "LOGNAME", "MAKE", "MPL", "NODE_", "PERL", "USER", "XDG_")


def needs(job):
    return job.folders, bool(job.programs)


def listing(folder):
    modes = {path: stat.filemode(path.lstat().st_mode) for path in folder.rglob("*")}
    return {str(path.relative_to(folder)): mode for path, mode in modes.items()}


class Workers:
    """Runs jobs. A worker is slow to start, so jobs with the same needs share one."""

    def __init__(self, world):
        self._world = world
        self._source, self._targets = world.root / "source", world.root / "targets"
        self._private = world.root / "private.txt"
        self._needs, self._open, self._closing = None, {}, ExitStack()
        self._plain = {}
        samples.lay_out(self._source)
        self._targets.mkdir()
        self._private.write_text("private")

    def run_plainly(self, job):
        if job.name not in self._plain:
            self._plain[job.name] = self._run(job, self._workbench(job, "process"))
        return self._plain[job.name]

    def run_in_sandbox(self, job, abi):
        workbench = self._workbench(job, "sandbox", abi)
        outcome = self._run(job, workbench)
        # A worker that ran free would pass every comparison.
        assert workbench.call("read_file", path=str(self._private)).error.code == "not_permitted"
        return outcome

    def close(self):
        self._open.clear()
        self._closing.close()

    def _run(self, job, workbench):
        """What the job returned, and the names and modes of what it left behind."""
        target = Path(tempfile.mkdtemp(prefix=f"{job.name}-", dir=self._targets))
        places = {"source": self._source, "target": target}
        folders = {name: str(places[name]) for name in job.folders}
        return workbench.call("run_job", job=job.name, folders=folders).unwrap(), listing(target)

    def _workbench(self, job, isolation, abi=None):
        if needs(job) != self._needs:
            self.close()
            self._needs = needs(job)
        if (isolation, abi) not in self._open:
            self._world.allow(
                "everyday", isolation=isolation, timeout=PATIENCE, **self._grants(job)
            )
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("PLUGHOST_HOME", str(self._world.home))
                self._open[isolation, abi] = self._closing.enter_context(self._world.open())
        return self._open[isolation, abi]

    def _grants(self, job):
        write = [str(self._targets)] if "target" in job.folders else []
        read = [str(self._source), *write] if "source" in job.folders else write
        wanted = {"file_read": read, "file_write": write, "system_call": job.programs}
        return {"grant": [name for name in wanted if wanted[name]], "read": read, "write": write}


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("corpus"))
    package = Path(everyday_jobs.__file__).parent
    files = {f"everyday_plugin/{f.name}": f.read_text("utf-8") for f in package.glob("*.py")}
    world.install("everyday", files.pop("everyday_plugin/__init__.py"), files=files)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(PERSONAL)]:
            patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
        patch.syspath_prepend(world.site)
        patch.chdir(world.cwd)
        workers = Workers(world)
        yield workers
        workers.close()
    world.forget_imports()


@pytest.mark.parametrize("abi", [2, None], indirect=True)
@pytest.mark.parametrize("job", sorted(JOBS.values(), key=needs), ids=lambda job: job.name)
def test_an_everyday_job_runs_unchanged(workers, job, abi):
    require_programs(*job.programs)

    plain, plain_files = workers.run_plainly(job)
    varying = {key: plain.get(key) for key, value in job.expected.items() if value is ...}
    assert plain == job.expected | varying, "the job is wrong even without a sandbox"
    assert all(varying.values()), "the job found nothing even without a sandbox"

    confined, confined_files = workers.run_in_sandbox(job, abi)
    assert confined == plain
    assert confined_files == plain_files
