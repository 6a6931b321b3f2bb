from pathlib import Path

import jupytext

import mixreg

project, release, author = "mixreg", mixreg.__version__, "the mixreg developers"
copyright = f"2027, {author}"
extensions = ["myst_nb", "numpydoc", "sphinx.ext.autodoc"]
exclude_patterns = ["_build", "measurements/*.md", "jupyter_execute"]
html_theme, html_title = "furo", "mixreg"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_timeout = 300
nb_execution_raise_on_error = True
nb_output_stderr = "remove"  # progress bars
nb_merge_streams = True

autodoc_typehints = "none"
autodoc_member_order = "groupwise"
numpydoc_show_class_members = False

# Each vignette has one source, a script, from which its notebook is made.
HERE = Path(__file__).parent
(HERE / "vignettes").mkdir(exist_ok=True)
for script in (HERE.parent / "vignettes").glob("*.py"):
    notebook = jupytext.read(script)
    notebook.metadata["kernelspec"] = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    jupytext.write(notebook, HERE / "vignettes" / f"{script.stem}.ipynb")
