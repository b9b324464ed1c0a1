"""Large simulated inputs, written in batches: a subsidence bowl, a seasonal cycle and noise."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from fumarole.common.arrays import iterate_slices


def simulate_series(east, north, dates, generator):
    """Return (`dates`, *cells) motion in mm, at positions `east` and `north` from 0 to 1."""
    years = (np.arange(dates, dtype="f4") * 12 / 365.25).reshape(-1, *[1] * east.ndim)
    bowl = np.exp(-((east - 0.4) ** 2 + (north - 0.55) ** 2) / 0.01).astype("f4")
    values = 2 * generator.standard_normal((dates, *east.shape), np.float32)
    values += -25 * years * bowl + np.sin(2 * np.pi * years) * (3 * east).astype("f4")
    return values


def list_date_labels(dates):
    """Return `dates` labels, twelve days apart, as YYYYMMDD."""
    return pd.date_range("2020-01-04", periods=dates, freq="12D").strftime("%Y%m%d")


def write_frame(path, side, dates):
    """Write a MintPy time series of `side` × `side` cells, with one corner unsolved."""
    import h5py

    generator = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        cube = file.create_dataset("timeseries", (dates, side, side), "f4")
        for rows in iterate_slices(side, 32):
            east, north = np.meshgrid(np.linspace(0, 1, side), np.linspace(1, 0, side)[rows])
            cube[:, rows] = (
                simulate_series(east, north, dates, generator) * (east + north > 0.3) / 1000
            )
        file["date"] = list_date_labels(dates).to_numpy().astype("S8")
        attributes = {"X_FIRST": 4e5, "Y_FIRST": 43e5, "X_STEP": 30, "Y_STEP": -30, "EPSG": 32607}
        attributes |= {"CENTER_INCIDENCE_ANGLE": 38, "HEADING": 192}
        file.attrs.update({name: str(value) for name, value in attributes.items()})
    return path


def write_tile(path, points, dates):
    """Write an EGMS table that is 100 km square, with its `points` in 600 clusters."""
    generator = np.random.default_rng(0)
    writer = None
    cluster_centers = generator.uniform(0.03, 0.97, (2, 600))
    for batch in iterate_slices(points, 50_000):
        count = len(range(points)[batch])
        east, north = generator.normal(
            cluster_centers[:, generator.integers(600, size=count)], 0.008
        )
        columns = {"pid": np.arange(points)[batch], "latitude": (38 + 0.9 * north).round(6)}
        columns |= {"longitude": (-141 + 1.14 * east).round(6), "easting": 0 * east}
        columns |= {"northing": 0 * east, "mean_velocity": 0 * east}
        columns |= {"incidence_angle": 0 * east + 38, "track_angle": 0 * east + 192}
        values = simulate_series(east, north, dates, generator).astype(float).round(1)
        table = pa.table(columns | dict(zip(list_date_labels(dates), values, strict=True)))
        writer = writer or csv.CSVWriter(path, table.schema)
        writer.write(table)
    writer.close()
    return path


def write_project_file(path):
    """Write a project of the motion file `path` beside it, and return its directory."""
    text = f'format = 1\nsimulated = true\n[[motion]]\npath = "{path.name}"\n'
    path.with_name("fumarole.toml").write_text(text)
    return path.parent
