"""The supported Python version is stated consistently and enforced with one sentence."""

import sys
import tomllib

import pytest
from packaging.specifiers import SpecifierSet

from fumarole.common.python_version import SUPPORTED_VERSION, require_supported_python
from tests.support.browser import REPOSITORY_ROOT


def test_project_files_name_the_supported_version():
    major, minor = SUPPORTED_VERSION
    assert (REPOSITORY_ROOT / ".python-version").read_text().strip() == f"{major}.{minor}"
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    candidates = [f"{major}.{minor + offset}" for offset in (-1, 0, 1)]
    assert list(SpecifierSet(project["requires-python"]).filter(candidates)) == [candidates[1]]


@pytest.mark.parametrize("minor", [13, 15])
def test_other_version_exits_with_instructions(minor, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, minor, 0))
        with pytest.raises(SystemExit, match=rf"needs Python 3.14, not 3.{minor}: run `make run`"):
            require_supported_python()


def test_lock_file_uses_only_the_public_index():
    packages = tomllib.loads((REPOSITORY_ROOT / "uv.lock").read_text())["package"]
    registries = {package["source"].get("registry") for package in packages}
    assert registries == {"https://pypi.org/simple", None}
    urls = [wheel["url"] for package in packages for wheel in package.get("wheels", [])]
    assert {url.split("/")[2] for url in urls} == {"files.pythonhosted.org"}
