"""Jobs that ask about the machine, the user and their own process."""

import getpass
import mimetypes
import os
import platform
import uuid
import zoneinfo
from datetime import UTC, datetime

from .catalog import job


@job(name=..., user=..., has_memory=True, has_run=True, has_threads=True, has_files=True, born=True)
def psutil_own_process():
    import psutil

    me = psutil.Process()
    return {
        "name": me.name(),
        "user": me.username(),
        "has_memory": me.memory_info().rss > 2**20,
        "has_run": me.cpu_times().user > 0,
        "has_threads": me.num_threads() > 0,
        "has_files": me.num_fds() > 2,
        "born": me.create_time() >= psutil.boot_time(),
    }


@job(count=..., timed=..., usable=..., is_a_percentage=True, loads=3)
def psutil_processors():
    import psutil

    return {
        "count": psutil.cpu_count(),
        "timed": len(psutil.cpu_times(percpu=True)),
        "usable": psutil.Process().cpu_affinity(),
        "is_a_percentage": 0 <= psutil.cpu_percent(interval=0.05) <= 100,
        "loads": len(psutil.getloadavg()),
    }


@job(total=..., some_is_free=True, swap=...)
def psutil_memory():
    import psutil

    memory = psutil.virtual_memory()
    return {
        "total": memory.total,
        "some_is_free": 0 < memory.available < memory.total,
        "swap": f"{psutil.swap_memory().total} bytes",
    }


@job(user=...)
def getpass_user():
    return {"user": getpass.getuser()}


@job(user=..., home=..., group=..., root_id=0)
def user_and_group():
    import grp
    import pwd

    me = pwd.getpwuid(os.getuid())
    return {
        "user": me.pw_name,
        "home": me.pw_dir,
        "group": grp.getgrgid(me.pw_gid).gr_name,
        "root_id": pwd.getpwnam("root").pw_uid,
    }


@job(system="Linux", platform=..., node=..., distribution=..., processors=...)
def platform_report():
    return {
        "system": platform.system(),
        "platform": platform.platform(),
        "node": platform.node(),
        "distribution": platform.freedesktop_os_release()["ID"],
        "processors": os.cpu_count(),
    }


@job(versions=[1, 4], distinct=100, named="886313e1-3b8a-5372-9b90-0c9aee199e5d")
def uuids():
    return {
        "versions": [uuid.uuid1().version, uuid.uuid4().version],
        "distinct": len({uuid.uuid4() for _ in range(100)}),
        "named": str(uuid.uuid5(uuid.NAMESPACE_DNS, "python.org")),
    }


@job(oslo="2024-07-01T14:00:00+02:00", local=..., zones=...)
def time_zones():
    noon = datetime(2024, 7, 1, 12, tzinfo=UTC)
    return {
        "oslo": noon.astimezone(zoneinfo.ZoneInfo("Europe/Oslo")).isoformat(),
        "local": noon.astimezone().isoformat(),
        "zones": len(zoneinfo.available_timezones()),
    }


@job(archive=["application/x-tar", "gzip"], extension=".png", known=...)
def media_types():
    mimetypes.init()
    return {
        "archive": mimetypes.guess_type("project.tar.gz"),
        "extension": mimetypes.guess_extension("image/png"),
        "known": len(mimetypes.types_map),
    }
