"""Build small sites in UTM zone 11N, and write their input files."""

import geopandas
import numpy as np
import rasterio
import shapely

from fumarole.exploration.indicators.grid import SiteGrid
from fumarole.workflows.exploration.sites.site import open_site

UTM = "EPSG:32611"
WEST = 330_000
SOUTH = 4_401_000
SIDE = 3000
NORTH = SOUTH + SIDE


def build_square_grid(cell_m=30, side=SIDE):
    """Return a grid of `side` metres from the test site's north-west corner."""
    return SiteGrid.from_outline(shapely.box(WEST, NORTH - side, WEST + side, NORTH), UTM, cell_m)


def translate_to_site(shapes):
    """Convert `shapes` from metres off the test site's south-west corner to UTM."""
    return shapely.transform(shapes, lambda coordinates: coordinates + np.array([WEST, SOUTH]))


def build_lines(*paths):
    """Return a UTM line for each of `paths`, which are in metres off the south-west corner."""
    return translate_to_site([shapely.LineString(path) for path in paths])


def get_value_at(layer, east, north):
    """Return the value of `layer` at `east` and `north` metres off the south-west corner."""
    return float(layer.sel(x=WEST + east, y=SOUTH + north, method="nearest"))


def write_raster(path, values, pixel_size=30, corner=(WEST, NORTH), crs=UTM, **options):
    """Write `values` ([band,] y, x) with the top-left `corner`, and return `path`."""
    values = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
    size = dict(zip(("count", "height", "width"), values.shape, strict=True))
    georeferencing = {
        "crs": crs,
        "transform": rasterio.Affine(pixel_size, 0, corner[0], 0, -pixel_size, corner[1]),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", **{"driver": "GTiff"} | georeferencing | options, dtype=values.dtype, **size
    ) as raster:
        raster.write(values)
    return path


def write_shapes(path, shapes, crs=UTM, **columns):
    """Write the UTM `shapes` and their attribute `columns` as a vector file in `crs`."""
    geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=UTM).to_crs(crs).to_file(path)


def create_site(directory, text="", extent=None, **changes):
    """Write a project with the site A, whose other settings are the TOML `text`, and open it."""
    extent = extent or f"crs = '{UTM}'\nbounds = {[WEST, SOUTH, WEST + SIDE, NORTH]}"
    (directory / "fumarole.toml").write_text(f"format = 1\n[[sites]]\nname = 'A'\n{extent}\n{text}")
    return open_site(directory, **changes)
