"""The public functions use an argument as it was meant, or refuse it."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from fumarole import InputError, backtest, chance_beyond, correlate, forecast, sample_paths
from fumarole.cli.server import is_forwarded
from fumarole.project.config import open_project
from tests.support.planted import make_future_dates, make_noisy_trends, make_utm_grid

POINTS = make_noisy_trends(12)
GRID = make_utm_grid(POINTS.to_numpy().reshape(-1, 3, 4), POINTS["time"].to_numpy())
DATES = make_future_dates(GRID, 100)
MASK = GRID[0].copy(data=np.isin(np.arange(12), [2, 7]).reshape(3, 4))


@pytest.mark.parametrize(
    "mask",
    [MASK, MASK.T, MASK[::-1], MASK.to_numpy(), MASK.to_numpy().ravel().tolist()],
    ids=["labelled", "transposed", "flipped", "array", "flat list"],
)
def test_sample_paths_draws_masked_cells(mask):
    paths = sample_paths(GRID, DATES, cells=mask, draws=3)
    assert_array_equal(paths["point"], [2, 7])
    assert_allclose(paths, sample_paths(GRID, DATES, cells=[2, 7], draws=3))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("quantity", "Change"),
        ("draws", 0),
        ("draws", 2.5),
        ("cells", []),
        ("cells", [12]),
        ("cells", [0.5]),
        ("cells", [[0, 1], [2, 3]]),
        ("cells", [True, False]),
        ("cells", MASK.to_numpy().T),
        ("cells", MASK.to_numpy().ravel().astype(int)),
        ("cells", MASK.assign_coords(x=MASK["x"] + 50)),
    ],
)
def test_sample_paths_refuses_invalid_argument(name, value):
    with pytest.raises(InputError, match=f"`{name}`"):
        sample_paths(GRID, DATES, **{name: value})


def test_forecast_refuses_dates_with_ambiguous_day_and_month():
    with pytest.raises(InputError, match="year first"):
        forecast(GRID, ["01/02/2024", "13/02/2024"])


@pytest.mark.parametrize("origins", [0, -1, 2.5])
def test_backtest_refuses_invalid_origin_count(origins):
    with pytest.raises(InputError, match="`origins`"):
        backtest(GRID, origins=origins)


@pytest.mark.parametrize(("name", "value"), [("lags", [1.5]), ("lags", 3), ("thresholds", 2)])
def test_correlate_refuses_invalid_argument(name, value):
    with pytest.raises(InputError, match=f"`{name}`"):
        correlate(None, None, **{name: value})


@pytest.mark.parametrize(("threshold", "expected"), [(-12, 0.1), (-5, 0.5), (-2, 0.9)])
def test_chance_beyond_matches_skewed_range_of_effect(threshold, expected):
    bounds = {"lower": [-12.0, 0], "expected": [-5.0, 0], "upper": [-2.0, 0]}
    effect = xr.Dataset({name: ("point", bounds[name]) for name in bounds}, attrs={"level": 0.8})
    assert_allclose(chance_beyond(effect, threshold), [expected, 0], atol=1e-6)
    assert chance_beyond(effect, 0)[1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "line",
    [
        "a = " + "[" * 3000 + "]" * 3000,
        "a = " + "{b=" * 3000 + "1" + "}" * 3000,
        "a." * 3000 + "b=1",
    ],
    ids=["arrays", "tables", "keys"],
)
def test_deeply_nested_project_file_is_refused(tmp_path, line):
    (tmp_path / "fumarole.toml").write_text(f"format = 1\n{line}\n")
    with pytest.raises(InputError, match=r"fumarole\.toml"):
        open_project(tmp_path)


@pytest.mark.parametrize("name", ["X-Forwarded-Proto", "x-forwarded-port", "Via", "X-Real-IP"])
def test_any_forwarding_header_marks_request_as_forwarded(name):
    browser_headers = ["Host", "Origin", "Cookie", "User-Agent", "Sec-WebSocket-Key"]
    assert not is_forwarded(browser_headers)
    assert is_forwarded([*browser_headers, name])
