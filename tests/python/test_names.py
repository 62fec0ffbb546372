"""Every public name can be found by an editor, and has an example that runs."""

import ast
import doctest
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hmmfmri


def test_editors_see_the_names_that_python_does():
    package = Path(hmmfmri.__file__).parent
    tree = ast.parse((package / "__init__.py").read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    seen = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    assert seen == {name: getattr(hmmfmri, name).__module__ for name in hmmfmri.__all__}
    assert (package / "py.typed").exists()


def test_importing_the_package_loads_no_library():
    code = "import sys, hmmfmri; print({'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", hmmfmri.__all__)
def test_the_example_gives_what_it_shows(name, demo_output, monkeypatch):
    monkeypatch.chdir(demo_output.parent)
    names = {"hmmfmri": hmmfmri, "np": np, "pd": pd}
    test = doctest.DocTestParser().get_doctest(getattr(hmmfmri, name).__doc__, names, name, None, 0)
    assert test.examples
    assert not doctest.DocTestRunner().run(test).failed
