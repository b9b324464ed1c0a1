"""The `fumarole indicators` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fumarole.cli.options import (
    OutputDirectory,
    ProjectPath,
    add_scheduler_option,
    drop_unset_options,
)
from fumarole.cli.output import iterate_with_progress, stage_outputs
from fumarole.common.errors import InputError

cli = typer.Typer()


@cli.command()
@add_scheduler_option
def indicators(
    project: ProjectPath = None,
    out: OutputDirectory = Path("results"),
    site: Annotated[list[str] | None, Option(help="May be repeated. Default: all.")] = None,
    cell: Annotated[float | None, Option(help="The cell size in m. Default: the site's.")] = None,
) -> None:
    """Turn each site's raw data into aligned layers, and write them with their checks."""
    from fumarole.ingest.demo import get_demo_sites
    from fumarole.project.config import open_project
    from fumarole.reports.exploration.indicators import IndicatorReport, build_layer_table
    from fumarole.workflows.exploration.sites.site import get_site_settings, open_site

    opened_project = open_project(project or get_demo_sites())
    requested_names = site or [settings.name for settings in opened_project.sites]
    if not requested_names:
        get_site_settings(opened_project)  # Raises InputError, which says how to add a site.
    # Every name is checked first, so that a typo is reported before any work is done.
    names = [get_site_settings(opened_project, name).name for name in requested_names]
    errors = []
    for name in names:
        opened_site = open_site(opened_project, name, **drop_unset_options({"cell_m": cell}))
        report = IndicatorReport(opened_site, partial(iterate_with_progress, label=name))
        typer.echo("\n".join(report.paragraphs))
        for row in build_layer_table(report.layers).itertuples():
            value_range = f"{row.least:z.5g} to {row.most:z.5g}"
            if row.unit:
                value_range += f" ({row.unit})"
            typer.echo(f"  {row.name:<24}{row.coverage_percent:5.1f}% covered, {value_range}")
        stage_outputs(report.files, out)
        errors += report.errors
    if errors:
        raise InputError("\n".join(["Some results could not be made.", *errors]))
