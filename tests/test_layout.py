"""The folders show the architecture: imports point down the list of layers, and never go in a circle."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

import fastlbp

PACKAGE = Path(__file__).parent.parent / "src" / "fastlbp"
LAYERS = [
    ["__main__"],
    ["cli"],
    ["evaluation", "plot", "samples", "skimage", "sklearn", "dask", "typing", "capi"],
    ["_models"],
    ["_search"],
    ["_extract"],
    ["descriptors"],
    ["_validation"],
    ["_io"],
    ["_core.stages"],
    ["_core.plan"],
    ["_core.run"],
    ["_core.platform"],
    ["_core.kernels"],
]
IMPORT = re.compile(r"^ *(?:from (fastlbp[\w.]*) c?import (\([^)]*\)|.*)|c?import (fastlbp[\w.]*))", re.M)


def module_name(path):
    return ".".join(("fastlbp", *path.relative_to(PACKAGE).with_suffix("").parts)).removesuffix(".__init__")


def imports():
    """For each module, the modules that it imports anywhere: at the top, in a function, or only for types."""
    paths = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyi", ".pyx", ".pxd")]
    found = {module_name(path): set() for path in paths}
    for path in paths:
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"^ *from \.", text, re.M), f"{path} has a relative import"
        for package, names, plain in IMPORT.findall(text):
            members = [f"{package}.{name}" for name in re.findall(r"\w+", re.sub("#.*", "", names))]
            found[module_name(path)] |= {one if one in found else package for one in members} | {plain}
    return {module: others - {module, ""} for module, others in found.items() if module != "fastlbp"}


def layer_of(module):
    if module == "fastlbp":  # the public names, which only the command line may use
        return 1.5
    [layer] = [
        i for i, names in enumerate(LAYERS) for name in names if f"{module}.".startswith(f"fastlbp.{name}.")
    ]
    return layer


def test_imports_point_down():
    upward = [(a, b) for a, others in imports().items() for b in others if layer_of(b) < layer_of(a)]
    assert upward == []


def test_no_imports_go_in_a_circle():
    graph = imports()
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)


@pytest.mark.parametrize(
    "folder", sorted(str(path.parent.relative_to(PACKAGE)) for path in PACKAGE.glob("*/**/__init__.py"))
)
def test_the_architecture_page_lists_every_folder(folder):
    assert f"`{Path(folder).as_posix()}/`" in (PACKAGE.parents[1] / "docs/architecture.md").read_text("utf-8")


def test_type_checkers_see_the_names_that_programs_do():
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text(encoding="utf-8"))
    typed = {alias.asname for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert typed == {*fastlbp.__all__, "evaluation"}
