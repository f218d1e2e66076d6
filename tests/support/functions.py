from contextlib import contextmanager

from plughost import FunctionToolSource, Workbench


@contextmanager
def serving(*functions, confirm_with=None, **options):
    """A workbench whose operations are these functions, each registered with `options`."""
    source = FunctionToolSource()
    for function in functions:
        source.tool(**options)(function)
    with Workbench.open(sources=[source], confirm=confirm_with) as workbench:
        yield workbench


def statuses(workbench):
    return {record.name: record.status for record in workbench.plugins()}


def record_of(workbench, name):
    [record] = [record for record in workbench.plugins() if record.name == name]
    return record
