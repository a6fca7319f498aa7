"""Sphinx's settings. The site is made of the Markdown that is also read in the repository."""

import re
import tomllib
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

_PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"

project = "fuzzsweep"
author = copyright = "the fuzzsweep developers"
release = tomllib.loads(_PYPROJECT.read_text("utf-8"))["project"]["version"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
smartquotes_action = "D"  # dashes only, so that quoted values can be copied
highlight_language = "text"

default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"  # the docstrings give the types, in words
autosummary_generate = False
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # makes napoleon escape the underscore of `labels_`
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "fuzzsweep"
html_copy_source = False


def _show_file_names(app: Sphinx, page: str, text: list[str]) -> None:
    """Make a caption of the `title` that names an example's file."""
    fence = re.compile(r'^```(\w+) title="(.+)"$', re.MULTILINE)
    text[0] = fence.sub(r"```{code-block} \1\n:caption: \2\n", text[0])


def _adapt_root_page(app: Sphinx, file: Path, page: str, text: list[str]) -> None:
    """Make the links of the README and its neighbours start from this folder."""
    moved = {
        "docs/": "",
        "CHANGELOG.md": "changelog.md",
        "CONTRIBUTING.md": "contributing.md",
        "LICENSE": "licence.md",
        "CITATION.cff": "../CITATION.cff",
    }
    for old, new in moved.items():
        text[0] = text[0].replace(f"]({old}", f"]({new}")
    _show_file_names(app, page, text)


def _skip_foreign(app: Sphinx, what: str, name: str, member: object, *rest: object) -> bool | None:
    """Leave out what scikit-learn defines, since its docstrings link to its own site."""
    return True if str(getattr(member, "__module__", "")).startswith("sklearn.") else None


def _escape_formulas(app: Sphinx, what: str, name: str, *rest: Any) -> None:
    """Docstrings write |x - v|**2 and (*shape, D) as plain text, which reST takes for markup."""
    lines = rest[-1]
    markup = re.compile(r"(`[^`]*`)|(\||(?<=[^\s*])\*+|\*+(?=\d))")
    for number, line in enumerate(lines):
        if line.strip() == "Examples":
            break
        lines[number] = markup.sub(lambda m: m[1] or "".join(f"\\{c}" for c in m[2]), line)


def _drop_module_text(app: Sphinx, what: str, name: str, *rest: Any) -> None:
    """A package's docstring is for those who read its source, and each page has its own opening."""
    if what == "module":
        rest[-1].clear()


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", _drop_module_text)
    app.connect("autodoc-process-docstring", _escape_formulas, priority=400)  # before napoleon
    app.connect("autodoc-skip-member", _skip_foreign)
    app.connect("source-read", _show_file_names)
    app.connect("include-read", _adapt_root_page)
