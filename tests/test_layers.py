"""Dependencies point one way, in the package and in the engine."""

import ast
import graphlib
import importlib.util
import re
from collections import defaultdict

import pytest
from support.data import ROOT

# Each folder of cpp/ may include only those before it.
ENGINE_FOLDERS = [
    *("base", "simd", "unicode", "json", "io", "host", "formats", "tokenizer", "chat", "store", "documents"),
    *("packing", "order", "batching", "loader", "prepare", "survey", "bindings"),
]

SOURCE = ROOT / "src"
FILES = {
    ".".join(file.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): file
    for file in sorted(SOURCE.glob("tokenloom/**/*.py"))
}
NODES = {module: list(ast.walk(ast.parse(file.read_bytes()))) for module, file in FILES.items()}


def package_of(module):
    """A folder of src/tokenloom, or one of the files that lie beside those."""
    return ".".join(module.split(".")[:2])


def imports(module):
    """Each module of ours that it imports, with the name taken from it. Late imports and types count too."""
    home = ".".join(FILES[module].parent.relative_to(SOURCE).parts)
    for node in NODES[module]:
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), home)
            for name in (alias.name for alias in node.names):
                if f"{origin}.{name}" in FILES:
                    yield f"{origin}.{name}", ""
                elif origin in FILES and origin != "tokenloom":  # Which gives only the version and `_core`.
                    yield origin, name


def is_private(name):
    is_of_named_tuples = name in ("_asdict", "_fields", "_make", "_replace")
    return name.startswith("_") and not name.endswith("__") and not is_of_named_tuples


@pytest.mark.parametrize("unit", [str, package_of], ids=["modules", "packages"])
def test_imports_form_no_cycle(unit):
    graph = defaultdict(set)
    for module in FILES:
        graph[unit(module)] |= {unit(origin) for origin, _ in imports(module)} - {unit(module)}
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()  # Its error lists the cycle.


def test_no_package_imports_what_is_private_to_another():
    """The private files at the top, such as `_log`, are for all packages."""
    found = [
        f"{module} imports {origin} {name}"
        for module in FILES
        for origin, name in imports(module)
        if package_of(origin) != package_of(module) and any(map(is_private, [*origin.split(".")[2:], name]))
    ]
    assert not found, "\n".join(found)


def test_no_package_uses_a_private_member_of_another():
    owners, used = defaultdict(set), []
    for module, nodes in NODES.items():
        for node in nodes:
            if isinstance(node, ast.FunctionDef):
                owners[node.name].add(package_of(module))
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                owners[node.id].add(package_of(module))
            elif isinstance(node, ast.Attribute) and is_private(node.attr):
                if ast.unparse(node.value) not in ("self", "cls", "super()"):
                    used.append((module, node))
                elif isinstance(node.ctx, ast.Store):
                    owners[node.attr].add(package_of(module))
    found = [
        f"{module}:{node.lineno} uses {ast.unparse(node)}"
        for module, node in used
        if owners[node.attr] and package_of(module) not in owners[node.attr]
    ]
    assert not found, "\n".join(found)


def includes(folder):
    for file in folder.rglob("*.[ch]pp"):
        for path in re.findall(r'^#include "(.+)"', file.read_text(encoding="utf-8"), re.MULTILINE):
            yield file, path


def test_each_engine_folder_includes_only_those_before_it():
    folders = {file.relative_to(ROOT / "cpp").parts[0] for file, _ in includes(ROOT / "cpp")}
    assert "base" in folders and folders <= {*ENGINE_FOLDERS}
    found = [
        f"{file.relative_to(ROOT)} includes {path}"
        for place, folder in enumerate(ENGINE_FOLDERS)
        for file, path in includes(ROOT / "cpp" / folder)
        if path.split("/")[0] not in ["tokenloom", *ENGINE_FOLDERS[: place + 1]]
    ]
    assert not found, "\n".join(found)


def test_the_public_headers_include_only_one_another():
    public = ROOT / "include"
    found = [
        f"{file.name} includes {path}"
        for file, path in includes(public)
        if not any((folder / path).exists() for folder in (file.parent, public))
    ]
    assert not found, "\n".join(found)
