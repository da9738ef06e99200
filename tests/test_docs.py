"""The code in the manual, the docstrings and the examples runs, and the reference is current."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

import steadfit as sf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(sf.__path__, "steadfit.")]


def code_in(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_in(page)], ids=lambda page: page.name
)
def test_the_code_of_a_page_runs(page):
    names = {"__name__": "page"}
    exec(compile("\n".join(code_in(page)), page, "exec"), names)
    assert names.keys() - {"__name__", "__builtins__"}


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target in re.findall(
            r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8")
        ):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_docstring_examples():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert (
        sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)
    )


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


def test_the_reference_is_current(capsys):
    runpy.run_path(str(ROOT / "docs" / "make_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs" / "reference.md").read_text(
        encoding="utf-8"
    ), "run `make reference`"
