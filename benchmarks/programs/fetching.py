"""A plugin that times its own requests, so that the cost of calling it is left out."""

from functools import cache
from time import perf_counter
from urllib.parse import urlsplit
from urllib.request import getproxies

import urllib3

from plughost import PluginManifest

manifest = PluginManifest(name="fetching", version="1.0.0")


@cache
def pool_for(url: str) -> urllib3.PoolManager:
    proxy = getproxies().get(urlsplit(url).scheme)
    return urllib3.ProxyManager(proxy) if proxy else urllib3.PoolManager()


def register(api):
    @api.registry.tool(read_only=True, timeout=120)
    def fetch(url: str, times: int) -> tuple[float, int]:
        """The seconds for each request on one connection, and the bytes of the last answer."""
        pool, started = pool_for(url), perf_counter()
        for _ in range(times):
            response = pool.request("GET", url, preload_content=False)
            size = sum(map(len, response.stream(1024 * 1024)))
        return (perf_counter() - started) / times, size
