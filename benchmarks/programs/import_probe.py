"""Print the third-party modules that `import plughost` loads, one a line."""

import sys

if __name__ == "__main__":
    before = set(sys.modules)
    import plughost

    own = {*sys.stdlib_module_names, plughost.__name__}
    for name in sorted(sys.modules.keys() - before):
        if name.partition(".")[0] not in own:
            print(name)
