"""Behaviour on Windows, tested by injecting its errors, its platform name or its encoding."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fumarole.io import renames
from fumarole.project import jobs
from tests.support.browser import REPOSITORY_ROOT


def deny_renames(monkeypatch, denial_count):
    errors = [PermissionError(13, "Access is denied")] * denial_count

    def replace(source, target):
        if errors:
            raise errors.pop()
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(renames, "RETRY_DELAYS_SECONDS", (0, 0, 0))


@pytest.mark.parametrize(("denial_count", "is_recorded"), [(3, True), (4, False)])
def test_progress_report_survives_open_status_file(
    tmp_path, monkeypatch, denial_count, is_recorded
):
    deny_renames(monkeypatch, denial_count)
    jobs._Worker(jobs.Job(tmp_path)).report_progress(0, "Training")
    assert (tmp_path / "status.json").exists() is is_recorded


def test_job_is_detached_from_windows_console(tmp_path, monkeypatch):
    def raise_options(command, **options):
        raise LookupError(options)

    monkeypatch.setattr(subprocess, "Popen", raise_options)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(LookupError) as raised:
        jobs.Job(tmp_path)._launch_process()
    # CREATE_NO_WINDOW and CREATE_NEW_PROCESS_GROUP.
    assert raised.value.args[0]["creationflags"] == 0x08000200


def test_command_writes_utf8_to_pipe_with_ansi_code_page():
    command = [sys.executable, "-m", "fumarole", "forecast", "--help"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    process = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert "−30".encode() in process.stdout


def lacks_encoding(call):
    """Whether `call` is a `Path` method or `open` that would use the locale's encoding."""
    if any(keyword.arg == "encoding" for keyword in call.keywords):
        return False
    match call:
        case ast.Call(ast.Attribute(attr="read_text"), []):
            return True
        case ast.Call(ast.Attribute(attr="write_text"), [_]):
            return True
        case ast.Call(ast.Attribute(attr="open"), [ast.Constant(str(mode))]):
            return set(mode) <= set("rwxat+")
        case ast.Call(ast.Attribute(attr="open"), [], []) | ast.Call(ast.Name("open"), [_]):
            return True
        case ast.Call(ast.Name("open"), [_, ast.Constant(str(mode))]):
            return "b" not in mode
    return False


def test_text_files_are_opened_with_explicit_encoding():
    paths = [
        *REPOSITORY_ROOT.glob("*.py"),
        *REPOSITORY_ROOT.glob("core/**/*.py"),
        *REPOSITORY_ROOT.glob("pages/**/*.py"),
    ]
    assert len(paths) > 100
    locations = [
        f"{path}:{node.lineno}"
        for path in paths
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and lacks_encoding(node)
    ]
    assert locations == []
