"""The manual's examples and the notebooks run as they are printed."""

import inspect
import re
import shutil
import sys
from decimal import Decimal
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import emulator as eis
from emulator.tissue.parameters import SCALARS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NUMBER = r"(?<![\w.])-?\d+\.?\d*(?:e[+-]?\d+)?"


def blocks(page):
    return re.findall(
        r"^```(python|toml|csv|py(?=\n# \w+\.py)|sh|text)\n(.*?)^```",
        page.read_text(encoding="utf-8"),
        re.DOTALL | re.MULTILINE,
    )


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_print_what_the_page_says(page, run, capsys):
    """A `text` block is an excerpt of what the block above it prints, with its numbers rounded."""
    names, checked = {}, 0
    shutil.copytree(ROOT / "examples", "examples")
    for kind, code in blocks(page):
        if kind == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        elif kind == "sh":
            printed = "".join(
                run(line.removeprefix("eis-emulator ").replace("python3", Path(sys.executable).as_posix()))
                for line in code.splitlines()
            )
        elif kind in ("toml", "csv", "py"):  # a file, named in its first line
            Path(code.split()[1]).write_text(code, encoding="utf-8")
        else:
            found = iter(re.findall(NUMBER, printed))
            for shown in re.findall(NUMBER, code):
                digit = 10.0 ** Decimal(shown).as_tuple().exponent * ("." in shown)
                assert any(abs(float(each) - float(shown)) <= digit for each in found), f"{shown} in {printed}"
                checked += 1
    assert checked


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_scalar_is_documented():
    page = (ROOT / "docs/model.md").read_text(encoding="utf-8")
    assert [name for name in SCALARS if f"`{re.sub('_(conductivity|permittivity)', '', name)}`" not in page] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_notebooks_run(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    stray = [output.text for output in outputs if output.get("name") == "stderr"]
    assert [text for text in stray if "font cache" not in text] == []


@pytest.mark.parametrize("name", eis.__all__)
def test_help_can_show_every_public_signature(name):
    """Annotations are evaluated only when asked for, so one that cannot be would first fail in a user's notebook."""
    public = getattr(eis, name)
    methods = [each for key, each in vars(public).items() if key[0] != "_"] if inspect.isclass(public) else []
    for each in filter(inspect.isfunction, [public, *methods]):
        assert isinstance(inspect.signature(each), inspect.Signature)
