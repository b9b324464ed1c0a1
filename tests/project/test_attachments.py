"""Uploads that a URL refers to by token."""

import pytest

from fumarole.project.attachments import find_attachment, store_attachment


@pytest.mark.parametrize(
    ("file_name", "expected_name"),
    [
        ("zone.kml", "zone.kml"),
        (r"..\a/../zone.kml", "zone.kml"),
        ("..", "file"),
        ("é" * 300, "é" * 80),
    ],
)
def test_attachment_round_trips_under_a_safe_name(file_name, expected_name):
    token = store_attachment(file_name, b"content")
    path = find_attachment(token)
    assert (path.parent.name, path.name, path.read_bytes()) == (token, expected_name, b"content")


def test_unknown_or_malformed_token_finds_nothing():
    token = store_attachment("zone.kml", b"content")
    for other_token in ("", ".", "0" * 32, f"../attachments/{token}"):
        assert find_attachment(other_token) is None
