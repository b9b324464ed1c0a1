"""Writers of small input files: a point table of motion, and a monthly report."""

import numpy as np
import pandas as pd

from tests.support.planted import make_noisy_trends


def write_points(path, dates=60, west=5.0, unit=" (mm)"):
    motion = make_noisy_trends(12, dates=pd.date_range("2020", periods=80, freq="12D"))[:dates]
    names = [f"{date}{unit}" for date in motion["time"].dt.strftime("%Y%m%d").to_numpy()]
    table = pd.DataFrame(motion.to_numpy().T.round(2), columns=names)
    table.assign(lon=np.linspace(west, west + 0.01, 12), lat=52.0).to_csv(path, index=False)
    return path


def write_report(path, first="2019-01", months=36):
    dates = pd.date_range(first, periods=months, freq="MS")
    tonnes = 1000 + 100 * np.sin(dates.month + dates.year)
    pd.DataFrame({"month": dates, "injection (t)": tonnes.to_numpy().round()}).to_csv(
        path, index=False
    )
    return path
