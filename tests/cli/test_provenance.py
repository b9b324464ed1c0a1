"""Exported tables say what they are of, after their released columns."""

import io
from types import SimpleNamespace

import pandas as pd

from fumarole.reports.files import export_table

ORIGIN = SimpleNamespace(
    simulated=True,
    project=SimpleNamespace(name="Field"),
    provenance={"component": "east", "reference": None},
    file_label="east",
)


def export_and_read(table, **facts):
    ((name, encode),) = export_table(ORIGIN, "series", table, **facts).items()
    return name, pd.read_csv(io.BytesIO(encode()))


def test_provenance_is_the_last_column():
    name, table = export_and_read(pd.DataFrame({"mm": [1, 2]}), wells=("A", "B"), limit_mm=12.5)
    assert name == "simulated_series_east.csv"
    assert list(table) == ["mm", "data", "about"]
    assert set(table["about"]) == {"project: Field; component: east; wells: A, B; limit mm: 12.5"}


def test_long_table_states_provenance_once():
    _, table = export_and_read(pd.DataFrame({"mm": range(10_001)}))
    assert table["about"].tolist() == ["project: Field; component: east", *["as above"] * 10_000]
