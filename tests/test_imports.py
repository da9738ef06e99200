"""Both layers import one way only, counting imports for types and those inside functions."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import steadfit as sf

ROOT = Path(sf.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imports(module):
    """Our modules that `module` names in any import statement."""
    path = FILES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            source = ".".join(filter(None, [base, node.module]))
            for alias in node.names:
                yield f"{source}.{alias.name}" if f"{source}.{alias.name}" in FILES else source


GRAPH = {module: set(imports(module)) & set(FILES) for module in FILES}


def top(module):
    return ".".join(module.split(".")[:2])


def test_the_graph_sees_each_form_of_import():
    assert "steadfit.regression.rank" in GRAPH["steadfit"]
    assert {"steadfit._format.document", "steadfit._arrays"} <= GRAPH["steadfit._estimators"]
    assert "steadfit.optimize" in GRAPH["steadfit.identification._identify"]


def test_modules_form_no_circle():
    graphlib.TopologicalSorter(GRAPH).prepare()


def test_packages_form_no_circle():
    sorter = graphlib.TopologicalSorter()
    for module, used in GRAPH.items():
        sorter.add(top(module), *{top(each) for each in used} - {top(module)})
    sorter.prepare()


@pytest.mark.parametrize("module", [name for name in FILES if name.startswith("steadfit._")])
def test_a_shared_module_imports_no_fit(module):
    assert all(name.startswith("steadfit._") for name in GRAPH[module])
    assert "steadfit._load" not in GRAPH[module]


def loaded_by(code):
    code = f"import sys, steadfit as sf; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_importing_the_package_loads_no_other_module_of_it():
    assert loaded_by("pass") & set(FILES) == {"steadfit"}


def test_a_fit_loads_without_scikit_learn():
    path = Path(__file__).parent / "saved" / "v1-fit-chain.json"
    assert not {"sklearn", "scipy", "matplotlib"} & loaded_by(f"sf.load({str(path)!r})")


def test_the_names_of_the_package():
    assert {"identify", "OE", "Fit", "load", "DE"} <= set(sf.__all__) <= set(dir(sf))
    assert not hasattr(sf, "identfy") and not hasattr(sf, "_models")


CORE = Path(__file__).parents[1] / "src"


def rust_sources(folder):
    """The text of each file that is not a test, without its comments."""
    for path in folder.rglob("*.rs"):
        if path.stem != "tests":
            yield path, re.sub("//.*", "", path.read_text("utf-8").partition("#[cfg(test)]")[0])


def test_a_folder_of_the_core_imports_only_those_before_it():
    order = re.findall(r"mod (\w+);", (CORE / "lib.rs").read_text("utf-8"))
    assert order.index("solve") < order.index("fit")
    for path, text in rust_sources(CORE):
        own = path.relative_to(CORE).parts[0].removesuffix(".rs")
        used = set(re.findall(r"crate::(\w+)", text)) & set(order)
        assert own == "lib" or used <= set(order[: order.index(own) + 1]), path


def test_no_fit_imports_another():
    assert not [path for path, text in rust_sources(CORE / "fit") if "crate::fit" in text]


def test_the_files_of_a_folder_form_no_circle():
    sorter = graphlib.TopologicalSorter()
    for path, text in rust_sources(CORE):
        siblings = {path.with_stem(name) for name in re.findall(r"super::(\w+)", text)}
        sorter.add(path, *(each for each in siblings if each.exists() and path.stem != "mod"))
    assert len(list(sorter.static_order())) > 100
