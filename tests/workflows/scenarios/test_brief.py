"""The brief's content, and the commands in it that reproduce it."""

import re
import shlex
from dataclasses import replace
from html import unescape

import pandas as pd

from fumarole.ingest.samples import write_sample
from fumarole.reports.brief.figures import format_color_bar_labels
from fumarole.reports.scenarios.maps import build_case_layer
from fumarole.workflows.scenarios.scenario import Scenario
from tests.support.pumped_field import MARKUP_NAME, build_query, run_command


def run_listed_commands(brief, project_directory, output_directory):
    """Run each command that `brief` lists, and return the standard output of the last."""
    commands = re.findall(r"fumarole (\w+) PROJECT (.*?)</td>", brief)
    outputs = [
        run_command(
            name, project_directory, *shlex.split(unescape(options)), "--out", output_directory
        )
        for name, options in commands
    ]
    return outputs[-1]


def test_brief_escapes_names_and_its_command_reproduces_it(project_directory, tmp_path):
    options = "--change=production=-40", "--well=A", "--asset", MARKUP_NAME, "--inches", "--limit=1"
    output_options = "--out", tmp_path
    output = run_command(
        "scenario", project_directory, *options, "--save", MARKUP_NAME, *output_options
    )
    assert pd.read_csv(tmp_path / "scenario.csv")["difference_expected_in"].max() > 0.4
    run_command("brief", project_directory, "--scenario", MARKUP_NAME, "--inches", *output_options)
    brief = (tmp_path / "brief.html").read_text()
    assert "<script" not in brief
    assert not re.findall(r'(?:src|href)="(?!data:)', brief)
    assert output.splitlines()[0] in unescape(brief)
    assert unescape(brief).count(MARKUP_NAME) >= 4
    # The project has assets, but no faults, well positions or catalog.
    assert "Green: assets" in brief
    assert not re.findall("faults|Black dots|earthquake catalog", brief)
    run_listed_commands(brief, project_directory, tmp_path / "again")
    assert (tmp_path / "again" / "brief.html").read_text() == brief


def test_two_plans_with_different_options_are_reproduced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sample("demo", tmp_path / "demo")
    (tmp_path / "in.csv").write_text("year,injected (t)\n2027,-2000000\n2028,-2000000\n")
    (tmp_path / "out.csv").write_text("year,produced (t)\n2027,20000000\n2028,20000000\n")
    run_command("scenario", "demo", "--plan=in.csv", "--plan-amounts=changes", "--save=First")
    output = run_command("brief", "demo", "--scenario=First", "--plan=out.csv")
    headline = output.splitlines()[0]
    assert "injection as planned in in.csv and production as planned in out.csv" in headline
    brief = (tmp_path / "results" / "simulated_brief.html").read_text()
    assert run_listed_commands(brief, "demo", tmp_path / "again").splitlines()[0] == headline


def test_color_bar_marks_clipped_ends(scenario_analysis):
    layer = build_case_layer(build_query(scenario_analysis, Scenario()), "Scenario")
    labels = format_color_bar_labels(replace(layer, low=-10, high=100))
    assert labels == ["≤ −10 mm\nsinking", "0", "100 mm\nrising"]
