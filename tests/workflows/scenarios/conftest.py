"""The pumped field, shared by the tests of one module."""

import pytest

from tests.support.pumped_field import open_scenario_analysis, write_pumped_project


@pytest.fixture(scope="module")
def project_directory(tmp_path_factory):
    return write_pumped_project(tmp_path_factory.mktemp("pumped"))


@pytest.fixture(scope="module")
def scenario_analysis(project_directory):
    return open_scenario_analysis(project_directory)
