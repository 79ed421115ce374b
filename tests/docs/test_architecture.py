"""The source keeps to what docs/architecture.md says of it."""

import ast
import graphlib
import re

from tests.support.project import ROOT

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text())
    for path in ROOT.glob("spwn/**/*.py")
}
ENTRY_POINTS = {"spwn", "spwn.__main__"}


def imports_of(module):
    """Every module that it imports, inside functions and for type checking too."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            named = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in MODULES else node.module for name in named)


def own_imports_of(module):
    """The package itself is left out: others import only its version, and it imports nothing until asked."""
    return {name for name in imports_of(module) if name.startswith("spwn.")}


def test_every_module_imports_only_from_its_own_package_and_the_layers_below():
    rows = re.findall(r"^\| ((?:`spwn/\w+`,? )+)\|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    layers = {package: layer for layer, row in enumerate(rows) for package in re.findall(r"spwn/(\w+)", row)}
    assert layers.keys() == {module.split(".")[1] for module in MODULES.keys() - ENTRY_POINTS}
    upward = [
        f"{module} imports {imported}"
        for module in MODULES.keys() - ENTRY_POINTS
        for imported in own_imports_of(module)
        if (own := module.split(".")[1]) != (other := imported.split(".")[1]) and layers[other] <= layers[own]
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_cycle():
    order = list(graphlib.TopologicalSorter({module: own_imports_of(module) for module in MODULES}).static_order())
    assert set(order) == set(MODULES)


def test_only_the_launcher_and_the_cli_start_processes():
    starts = re.compile(r"subprocess|multiprocessing|os\.(system|popen|fork|exec|spawn|posix_spawn)")
    starters = {
        module
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and starts.search(ast.unparse(node.func))
    }
    assert starters == {
        "spwn.processes.plain",
        *("spwn.client.launch", "spwn.cli.service", "spwn.cli.sessions", "spwn.cli.pseudo_terminal"),
        *("spwn.agents.simulated", "spwn.agents.simulated_tools", "spwn.confinement.nested"),  # programs of their own
        *("spwn.cluster.membership", "spwn.cluster.keeper"),  # a machine's Ray outlasts the server
        *(f"spwn.cluster.file_sync.{each}" for each in ("job", "receiver", "sender")),  # a program of its own
        "spwn.tester.virtual_time",  # which only watches what the launcher starts
    }
