import site

PYPROJECT = """\
[build-system]
requires = ["{backend}"]
build-backend = "{module}"
[project]
name = "{name}-dist"
version = "1.0.0"
[project.entry-points."plughost.plugins"]
{name} = "{name}_plugin"
[tool.hatch.build.targets.wheel]
packages = ["{name}_plugin"]
[tool.setuptools]
packages = ["{name}_plugin"]
"""
BACKENDS = {"hatchling": "hatchling.build", "setuptools": "setuptools.build_meta"}


def project(world, name, source, files=None, backend="hatchling"):
    """Write a plugin's source project, and return the folder of its package."""
    package = world.root / f"{name}-project" / f"{name}_plugin"
    package.mkdir(parents=True)
    pyproject = PYPROJECT.format(name=name, backend=backend, module=BACKENDS[backend])
    (package.parent / "pyproject.toml").write_text(pyproject)
    for file, text in {"__init__.py": source, **(files or {})}.items():
        (package / file).write_text(text)
    return package


def install_editable(world, name, source, files=None, backend="hatchling", *, at_startup=True):
    package = project(world, name, source, files, backend)
    world.pip_install("-e", package.parent)
    if at_startup:
        site.addsitedir(world.site)
    return package
