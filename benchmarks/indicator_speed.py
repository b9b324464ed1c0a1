"""The indicators against their peers: python -m benchmarks.indicator_speed [heat krige ...]

Shapely is timed on a sample of the cells, and scaled. PyKrige needs several GB for the whole grid,
and is quicker on a tenth at a time, so it is timed both ways.
"""

import sys
import time

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from benchmarks.timing import measure_median_seconds
from fumarole import heat_persistence, krige
from fumarole.exploration.indicators.detectors import BackgroundStatistics
from fumarole.exploration.indicators.distance import compute_distance_map
from fumarole.exploration.indicators.grid import SiteGrid
from fumarole.exploration.indicators.kmeans import fit_kmeans
from fumarole.simulation.noise import generate_power_law_field

GENERATOR = np.random.default_rng(0)


def build_square_grid(side, cell_m):
    """Return a grid of `side` × `side` cells of `cell_m`."""
    return SiteGrid.from_outline(
        shapely.box(0, 0, side * cell_m, side * cell_m), "EPSG:32611", cell_m
    )


def time_once(function):
    """Return the result of `function()` and the seconds that it took."""
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def print_comparison(name, our_seconds, peer_seconds, remark=""):
    """Print both times and their ratio, followed by `remark`."""
    speedup = peer_seconds / our_seconds
    print(f"{name}: {our_seconds:.3g} s against {peer_seconds:.3g} s, {speedup:.1f} times{remark}")


def benchmark_heat_persistence():
    """Compare the k-means of one scene, for k from 2 to 20, with scikit-learn's."""
    from sklearn.cluster import KMeans

    for side in (75, 160, 380):
        field = generate_power_law_field(GENERATOR, (side, side), 40, 3.5)
        scene = (300 + 3 * field + 2 * np.exp(field)).astype(np.float32)
        column = scene.reshape(-1, 1).astype(float)
        peers, peer_seconds = time_once(
            lambda column=column: [
                KMeans(k, n_init=1, random_state=0).fit(column) for k in range(2, 21)
            ]
        )
        solutions = fit_kmeans(scene.ravel())
        excess = max(
            compute_inertia(column[:, 0], solutions.assign_clusters(peer.n_clusters))
            / peer.inertia_
            for peer in peers
        )
        scenes = xr.DataArray([scene] * 10, dims=("time", "y", "x"))
        our_seconds = measure_median_seconds(lambda scenes=scenes: heat_persistence(scenes)) / 10
        print_comparison(
            f"Heat, a scene of {side**2:,}",
            our_seconds,
            peer_seconds,
            f"; inertia at worst {excess - 1:+.3%}",
        )


def compute_inertia(values, cluster_indices):
    """Return the within-cluster sum of squares of `values`."""
    means = np.bincount(cluster_indices, values) / np.bincount(cluster_indices)
    return ((values - means[cluster_indices]) ** 2).sum()


def benchmark_kriging():
    """Compare the kriging of 133 points onto a million cells with PyKrige's."""
    from pykrige import OrdinaryKriging

    grid = build_square_grid(1000, 10)
    like = grid.array(np.zeros(grid.shape))
    x, y = GENERATOR.uniform(0, 10_000, (2, 133))
    field = generate_power_law_field(GENERATOR, grid.shape, 100, 4)[
        (y // 10).astype(int), (x // 10).astype(int)
    ]
    points = pd.DataFrame({"x": x, "y": y, "t": field + GENERATOR.normal(0, 0.2, 133)})
    for model in ("spherical", "exponential"):
        peer = OrdinaryKriging(x, y, points["t"], model)
        peer_seconds = time_once(lambda peer=peer: peer.execute("grid", grid.x, grid.y))[1]
        chunked_seconds = 10 * measure_median_seconds(
            lambda peer=peer: peer.execute("grid", grid.x, grid.y[::10]), 3
        )
        for variance in (False, True):
            options = {"variogram": model, "variance": variance}
            our_seconds = measure_median_seconds(
                lambda options=options: krige(points, "t", like, **options), 3
            )
            print_comparison(
                f"Kriging, {model}, with variance" if variance else f"Kriging, {model}",
                our_seconds,
                peer_seconds,
                f"; {chunked_seconds / our_seconds:.1f} if it takes ten parts",
            )


def benchmark_detectors():
    """Compare MF, ACE and SAM on a million pixels with Spectral Python's."""
    import spectral

    spectra = GENERATOR.uniform(0.1, 0.7, (12, 9))
    cube = GENERATOR.dirichlet(np.ones(12), (1000, 1000)) @ spectra
    cube = (cube + GENERATOR.normal(0, 0.004, cube.shape)).astype(np.float32)
    targets = spectra[:5]
    by_band = np.ascontiguousarray(cube.transpose(2, 0, 1))

    def run_spectral_python():
        statistics = spectral.calc_stats(cube)
        matched = [spectral.matched_filter(cube, target, statistics) for target in targets]
        return (
            matched,
            spectral.ace(cube, list(targets), statistics),
            spectral.spectral_angles(cube, targets),
        )

    def run_fumarole():
        return BackgroundStatistics.fit(by_band, estimate_noise=False).compute_scores(
            by_band, targets, ["MF", "ACE", "SAM"]
        )

    print_comparison(
        "MF, ACE and SAM",
        measure_median_seconds(run_fumarole),
        measure_median_seconds(run_spectral_python, 3),
    )


def benchmark_fault_distance():
    """Compare the distance to 500 traces from 14 million cells with Shapely's."""
    grid = build_square_grid(3792, 3)
    headings = GENERATOR.uniform(0, np.pi, (500, 1)) + GENERATOR.normal(0, 0.15, (500, 20)).cumsum(
        axis=1
    )
    steps = 50 * np.stack([np.cos(headings), np.sin(headings)], axis=-1)
    traces = shapely.linestrings(
        GENERATOR.uniform(-500, 11_900, (500, 1, 2)) + steps.cumsum(axis=1)
    )
    row, column = GENERATOR.integers(0, 3792, (2, 100_000))
    row.sort()

    def run_shapely():
        cells = shapely.points(grid.x[column], grid.y[row])
        return shapely.STRtree(traces).query_nearest(cells, return_distance=True, all_matches=False)

    (_, exact), peer_seconds = time_once(run_shapely)
    max_error_m = np.abs(compute_distance_map(traces, grid)[row, column] - exact).max()
    our_seconds = measure_median_seconds(lambda: compute_distance_map(traces, grid), 3)
    print_comparison(
        "Fault distance",
        our_seconds,
        peer_seconds * 3792**2 / len(row),
        f"; at worst {max_error_m:.4f} m apart",
    )


if __name__ == "__main__":
    benchmarks = {
        "heat": benchmark_heat_persistence,
        "krige": benchmark_kriging,
        "detectors": benchmark_detectors,
        "faults": benchmark_fault_distance,
    }
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
