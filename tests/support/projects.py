"""A project small enough to train on in seconds."""

from fumarole.motion.components import project_to_vertical

_PROJECT_TOML = """
format = 1
simulated = true
[[motion]]
path = "track.nc"
positive = "toward"
[[operations]]
path = "operations.csv"
"""


def write_small_project(directory, field):
    """Write one vertical track and the reports of a `SimulatedField`; return `directory`."""
    directory.mkdir(exist_ok=True)
    track = project_to_vertical(field.simulate_track("descending")).rename("displacement")
    track.drop_vars(["look_east", "look_north", "look_up"], errors="ignore").to_netcdf(
        directory / "track.nc"
    )
    reports = field.reported_tonnes["2010":].rename_axis("month")
    reports = reports.melt(var_name="well", value_name="mass (t)", ignore_index=False)
    reports["operation"] = reports["well"].map(field.wells.set_index("name")["kind"])
    reports.to_csv(directory / "operations.csv")
    (directory / "fumarole.toml").write_text(_PROJECT_TOML)
    return directory
