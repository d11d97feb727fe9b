"""Sphinx's settings for the book."""

import re
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

from docutils import nodes
from sphinx.application import Sphinx

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
suppress_warnings = ["myst.header", "misc.highlighting_failure"]  # Jupyter minds neither
smartquotes = False

nb_execution_mode = "off"
nb_render_markdown_format = "myst"
myst_enable_extensions = ["colon_fence", "dollarmath", "strikethrough"]
myst_all_links_external = True  # they are final, so Sphinx fetches no file for them

default_role = "py:obj"
add_module_names = False
python_use_unqualified_type_names = True
napoleon_use_param = False
autodoc_typehints = "none"
autodoc_mock_imports = ["timm", "torchvision"]
autodoc_default_options = {
    "members": True,
    "special-members": "__call__",
    "inherited-members": "BaseEstimator,Module,tuple,BaseException",
    "no-value": True,
}

html_theme = "sphinx_book_theme"
html_theme_options = {
    "use_download_button": False,
    "footer_content_items": [],
    "navbar_persistent": [],
}
html_context = {"default_mode": "light"}
html_copy_source = html_use_index = html_domain_indices = False
html_show_search_summary = False  # which cannot be fetched from a folder
html_static_path = ["book.css"]
html_css_files = ["panel.css", "book.css"]
html_js_files = ["panel.js"]
mathjax_path = "mathjax/tex-svg-full.js"
mathjax3_config = {"tex": {"tags": "ams"}}


def as_in_jupyter(app: Sphinx, tree: nodes.document) -> None:
    """A picture's name is a URL, and a link names a heading as GitHub or as Jupyter does."""
    for image in tree.findall(nodes.image):
        image["uri"] = image["uri"] if ":" in image["uri"] else unquote(image["uri"])
    for section in tree.findall(nodes.section):
        words = section[0].astext().replace(" ", "-")
        names = [*section["ids"], re.sub(r"[^\w-]", "", words.lower()), words]
        section["ids"] = list(dict.fromkeys(names))


def plain(app: Sphinx, *about: Any) -> None:
    """In our docstrings, `**params`, |w| and the dot of `.npz` are no markup."""
    lines = about[-1]
    for i, line in enumerate(takewhile(lambda line: ">>>" not in line, lines)):
        line = re.sub(r"(?<![^ (])(`[.~][^`]*`)", r"`\1`", line)
        lines[i] = re.sub(r"(?<=[ (])(\*+|\|)(?=\w)", lambda sign: re.escape(sign[0]), line)


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", plain, priority=400)
    app.connect("doctree-read", as_in_jupyter, priority=400)
    theirs = ("_request", "_routing")  # methods that scikit-learn adds
    app.connect("autodoc-skip-member", lambda app, kind, name, *_: name.endswith(theirs) or None)
    app.set_html_assets_policy("always")  # Sphinx does not see the displayed formulas
