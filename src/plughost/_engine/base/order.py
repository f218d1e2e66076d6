import heapq
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from plughost.contract._errors import PluginError


def load_order(requires: Mapping[str, Sequence[str]]) -> tuple[list[str], dict[str, PluginError]]:
    """The plugins with each after those it requires, and otherwise in the order given.

    Those in a cycle are left out, and returned with an error that names it.
    """
    cycles: dict[str, PluginError] = {}
    while True:
        graph = {name: needs for name, needs in requires.items() if name not in cycles}
        sorter = TopologicalSorter({n: [d for d in graph[n] if d in graph] for n in graph})
        try:
            sorter.prepare()
            break
        except CycleError as error:
            cycle = error.args[1][::-1]
            failure = PluginError(
                f"These plugins require each other in a cycle: {' -> '.join(cycle)}.",
                "Their authors must remove one of the requirements.",
            )
            cycles |= dict.fromkeys(cycle, failure)

    rank = {name: position for position, name in enumerate(requires)}
    ready: list[tuple[int, str]] = []
    order = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, (rank[name], name))
        _, name = heapq.heappop(ready)
        order.append(name)
        sorter.done(name)
    return order, cycles
