"""GNSS velocities against InSAR."""

import numpy as np
import pytest

from fumarole.common.geo import compute_look_vector
from fumarole.motion.gnss import compare_rates
from fumarole.simulation.field import TRACKS


@pytest.fixture(scope="module")
def track(small_field):
    return small_field.simulate_track("descending")


def test_compare_rates_recovers_frame_offset_and_station_bias(small_field, track):
    stations = small_field.simulate_stations()
    stations[1]["up"] += 10 * np.arange(stations[1].sizes["time"]) / 365.25
    table = compare_rates(track, stations).set_index("station")
    look_vector = compute_look_vector(*TRACKS["descending"][:2])
    assert table["frame_offset"].iloc[0] == pytest.approx(
        -np.dot(look_vector, (-12, 5, -0.5)), abs=2
    )
    assert table.loc["SIM2", "difference"] == pytest.approx(-10 * look_vector[2], abs=2)
    assert table["difference"].drop("SIM2").abs().max() < 2


def test_compare_rates_gives_reason_for_unusable_stations(small_field, track):
    valid, early, distant, unlocated = small_field.simulate_stations()
    early = early.isel(time=slice(100))
    distant.attrs["longitude"] += 1
    del unlocated.attrs["longitude"]
    table = compare_rates(track, [valid, early, distant, unlocated])
    reasons = ("a second station", "under six months", "no measured cell", "no position")
    assert all(map(str.startswith, table["remark"], reasons, strict=True))
    assert table["difference"].isna().all()
