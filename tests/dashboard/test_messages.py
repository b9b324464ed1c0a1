"""Messages on pages have no server paths, flags, project-file advice or library text."""

import tomllib

import pytest

from fumarole import InputError
from fumarole.project.config import open_project
from pages.parts.common.messages import simplify_message


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("/srv/my field/a.csv is empty.", "a.csv is empty."),
        (r"Cannot read 'C:\Users\me\a.csv' now.", "Cannot read 'a.csv' now."),
        (
            'Give its coordinate system (crs = "EPSG:..." in the project, or --crs), or use a map.',
            "Give its coordinate system, or use a map.",
        ),
        (
            "There is no motion. Add it on the Data page, or under [[motion]] in fumarole.toml.",
            "There is no motion. Add it on the Data page.",
        ),
        (
            "Its kind is unclear. Name it with --kind. Or convert it.",
            "Its kind is unclear. Or convert it.",
        ),
    ],
)
def test_paths_flags_and_project_file_advice_are_removed(message, expected):
    assert simplify_message(InputError(message)) == expected


@pytest.mark.parametrize(
    "message",
    [
        "Rates are in m3/day, or t / h, for 01/02/2027 or later.",
        "Column 'depth [km]' holds '--' in row 3. Check it.",
        "The crop [1, 2, 3, 4] (west, south, east, north) holds no measured cell.",
    ],
)
def test_other_text_is_unchanged(message):
    assert simplify_message(message) == message


def test_library_text_is_removed_and_engine_text_is_not(tmp_path):
    (tmp_path / "fumarole.toml").write_text("format = ")
    with pytest.raises(InputError) as raised:
        open_project(tmp_path)
    assert isinstance(raised.value.__context__, tomllib.TOMLDecodeError)
    assert simplify_message(raised.value) == "fumarole.toml cannot be read as TOML in UTF-8."

    (tmp_path / "fumarole.toml").write_text("format = 1\n[reference]\nlatitude = 3")
    with pytest.raises(InputError) as raised:
        open_project(tmp_path)
    assert simplify_message(raised.value) == (
        "fumarole.toml cannot be used. reference: give both longitude and latitude, or neither."
    )
