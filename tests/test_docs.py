"""The manual's examples run as written, and its links resolve."""

import re
import shlex
import tomllib

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from fumarole.cli import cli
from fumarole.project.config import parse_project
from tests.support.browser import REPOSITORY_ROOT

MANUAL_PAGES = sorted([*REPOSITORY_ROOT.glob("*.md"), *REPOSITORY_ROOT.glob("docs/**/*.md")])
# These serve, download or train for minutes. Other tests run them.
PARSE_ONLY_ARGUMENTS = {"app", "fetch", "train", "network", "--scheduler"}


def run_command(arguments):
    if PARSE_ONLY_ARGUMENTS.isdisjoint(arguments):
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return
    command = get_command(cli)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    command.make_context("fumarole", arguments)


@pytest.mark.parametrize(
    "path", [p for p in MANUAL_PAGES if "```" in p.read_text()], ids=lambda p: p.stem
)
def test_manual_examples_run(path, real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    namespace = {}
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", path.read_text()):
        if language == "python":
            exec(text, namespace)
        elif language == "toml":
            parse_project({"format": 1} | tomllib.loads(text), tmp_path / "fumarole.toml")
        elif language == "sh":
            for line in re.findall(r"(?m)^fumarole (.*)", text):
                run_command(shlex.split(line, comments=True))


def test_manual_links_resolve():
    for path in MANUAL_PAGES:
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", path.read_text()):
            target = path.parent / (name or path.name)
            assert target.is_file(), f"{path.name}: {name}"
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            anchors = [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
            assert anchor in anchors, f"{path.name}: {name}#{anchor}"
