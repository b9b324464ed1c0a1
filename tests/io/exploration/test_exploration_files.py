import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fumarole import InputError
from fumarole.ingest.inspection import inspect_path
from fumarole.io.exploration.spectral_library import read_library
from fumarole.io.exploration.surveys import read_mineral_presence, read_survey
from fumarole.io.kinds import detect_kind

SPLIB07 = " splib07a Record=9: Opal X1   BECKa AREF\n 2.5e-001\n-1.23e+034\n .75\n"
SPLIB06 = """USGS Digital Spectral Library splib06a
Clark and others 2007, USGS, Data Series 231.

For further information on spectrsocopy, see: http://speclab.cr.usgs.gov

ASCII Spectral Data file contents:
line 15 title
line 16 history
line 17 to end:  3-columns of data:
     wavelength    reflectance    standard deviation

(standard deviation of 0.000000 means not measured)
(      -1.23e34  indicates a deleted number)
----------------------------------------------------
Opal X1                       W1R1Ba AREF
copy of splib05a r 1
       0.500000       0.250000       0.000000
       1.000000       -1.23e34       0.000000
       2.000000       0.750000       0.000000
"""
ENVI = """ENVI
samples = 3
lines = 2
bands = 1
header offset = 2
file type = ENVI Spectral Library
data type = 2
byte order = 1
Reflectance Scale Factor = 1000
data ignore value = 0
spectra names = {Wavelengths,
 Opal X1}
wavelength = {500, 1000, 2000}
"""


def test_read_library_gives_the_same_spectrum_from_every_format(tmp_path):
    (tmp_path / "Minerals").mkdir()
    texts = {
        "Minerals/splib07a_Opal_X1_BECKa_AREF.txt": SPLIB07,
        "splib07a_Wavelengths_ASD.txt": " splib07a Record=5: Wavelengths ASD\n 0.4\n 0.6\n",
        "splib07a_Wavelengths_BECK.txt": " splib07a Record=6: Wavelengths BECK\n 0.5\n 1\n 2\n",
        "opal.asc": SPLIB06,
        "percent.csv": "Wavelength (nm);Opal X1\n500;25,0\n1000;\n2000;75,0\n",
        "Opal X1.csv": "wavelength,reflectance,note\n0.5,0.25,a\n1,-1.23e34,\n1.5,inf,b\n2,0.75,\n",
        "library.hdr": ENVI,
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    np.array([7, 1, 2, 3, 250, 0, 750], ">i2").tofile(tmp_path / "library.sli")
    for name in (file_name for file_name in texts if "Wavelengths" not in file_name):
        (spectrum,) = read_library(tmp_path / name)
        assert spectrum.name.startswith("Opal X1")
        assert_allclose(spectrum.dropna().reset_index(), [[0.5, 0.25], [2, 0.75]])
        assert detect_kind(tmp_path / name) == "spectra"
    (tmp_path / "splib07a_Wavelengths_BECK.txt").unlink()
    with pytest.raises(InputError, match="file of as many wavelengths"):
        read_library(tmp_path / next(iter(texts)))


def test_mineral_presence_is_present_absent_or_not_analysed(tmp_path):
    text = "lon,lat,Opal (wt%),alunite\n1,2,12.5,Yes\n1,3,0,n\n1,4,,ND\n,,3,no\n1,5,-9999,\n"
    (tmp_path / "a.csv").write_text(text)
    presence = read_mineral_presence(
        read_survey(tmp_path / "a.csv").table, ["opal", "alunite", "hematite"]
    )
    assert_array_equal(presence.T, [[1, 0, np.nan, np.nan], [1, 0, 0, np.nan]])
    (tmp_path / "a.csv").write_text(text.replace("ND", "maybe"))
    with pytest.raises(InputError, match="'maybe' in data row 3"):
        read_mineral_presence(read_survey(tmp_path / "a.csv").table, ["alunite"])


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        ("desert-peak/probes_2m.csv", "139, at 139 places"),
        ("brady/minerals_merge.grd", "1,159 × 588 of 3 × 3"),
        ("brady/Geothermal_19.tif", "0 to 1"),
        ("faults/NSHM23_FSD_v3.geojson", "1,016 lines"),
        ("landsat", "2, from 2015-07-10 to 2019-12-01"),
        ("spectra/s06cr08b.hdr", "72, from 0.41012 to 3.9219 µm"),
    ],
)
def test_inspect_recognises_real_exploration_files(real_data, name, fact):
    assert any(fact in text for _, text in inspect_path(real_data / name))
