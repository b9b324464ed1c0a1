"""Every export has a docstring example, and the example runs."""

import doctest
import shutil

import pytest

import fumarole
from tests.support.browser import REPOSITORY_ROOT

# The example of `load_network` reads this directory, relative to the checkout.
STORED_PROJECT = "tests/stored/format-1"


@pytest.mark.parametrize("export_name", fumarole.__all__)
def test_export_example_runs(export_name, tmp_path, monkeypatch):
    shutil.copytree(REPOSITORY_ROOT / STORED_PROJECT, tmp_path / STORED_PROJECT)
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(getattr(fumarole, export_name), export_name):
        runner.run(example)
    results = runner.summarize(verbose=False)
    assert results.attempted > 0
    assert results.failed == 0
