"""Every layer of each demo site from its raw files: python -m benchmarks.site_scaling [SCENES]

With 3 m cells the sites have the sizes of Table 3 in Demir et al. (2024). Each run is a new
process with an empty cache.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = (("Terrace", 3), ("Blind", 3), ("Volcanic", 30), ("Volcanic", 9.5), ("Volcanic", 3))


def compute_all_layers(project_directory, name, cell_m):
    """Compute every layer of the site `name`, and print the time and the peak memory."""
    from fumarole.workflows.exploration.sites.site import open_site

    site = open_site(project_directory, name, cell_m=float(cell_m))
    times = {}
    for layer in [*site.layers.values(), site.label_source.layer]:
        start = time.perf_counter()
        layer.compute()
        times[layer.name] = time.perf_counter() - start
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    cells = site.grid.inside_mask.sum()
    total = sum(times.values())
    slowest = ", ".join(
        f"{layer_name} {times[layer_name]:.1f}"
        for layer_name in sorted(times, key=times.get)[:-5:-1]
    )
    print(f"{name}, {cells:,} cells: {total:.1f} s, {peak_gb:.2f} GB ({slowest})")


if __name__ == "__main__" and len(sys.argv) > 2:
    compute_all_layers(*sys.argv[1:])
elif __name__ == "__main__":
    from fumarole.ingest.demo import write_sites

    with tempfile.TemporaryDirectory() as directory:
        write_sites(Path(directory), scenes=int(*sys.argv[1:] or [24]))
        for index, run in enumerate(RUNS):
            cache = {"FUMAROLE_CACHE_DIR": f"{directory}/cache{index}"}
            command = [sys.executable, "-m", "benchmarks.site_scaling", directory, *map(str, run)]
            subprocess.run(command, env=os.environ | cache, check=True)
