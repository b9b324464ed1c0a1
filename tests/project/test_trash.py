"""Deleting and restoring a project's artifacts."""

import pytest

from fumarole import InputError
from fumarole.project.artifacts import list_trash, move_to_trash, restore_from_trash


def test_file_and_directory_are_restored_with_their_content(tmp_path):
    (tmp_path / "scenario.json").write_text("scenario")
    (tmp_path / "training").mkdir()
    (tmp_path / "training" / "result").write_text("result")
    file_item = move_to_trash(tmp_path / "scenario.json", "Less injection")
    directory_item = move_to_trash(tmp_path / "training")
    assert not list(tmp_path.glob("[!.]*"))
    assert list_trash(tmp_path) == [directory_item, file_item]
    assert [item.label for item in list_trash(tmp_path)] == ["training", "Less injection"]
    assert restore_from_trash(file_item).read_text() == "scenario"
    assert (restore_from_trash(directory_item) / "result").read_text() == "result"
    assert list_trash(tmp_path) == []
    with pytest.raises(InputError, match="no longer"):
        restore_from_trash(file_item)


def test_restore_does_not_overwrite_a_newer_item(tmp_path):
    path = tmp_path / "model.npz"
    path.write_text("old")
    item = move_to_trash(path)
    path.write_text("new")
    with pytest.raises(InputError, match="saved under that name"):
        restore_from_trash(item)
    move_to_trash(path)
    assert [item.path.read_text() for item in list_trash(tmp_path)] == ["new", "old"]


def test_expired_items_are_purged_by_the_next_deletion(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).touch()
    entry_directory = move_to_trash(tmp_path / "old").path.parent
    entry_directory.rename(entry_directory.with_name("1"))
    move_to_trash(tmp_path / "new")
    assert [item.label for item in list_trash(tmp_path)] == ["new"]


def test_deleting_a_missing_item_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be deleted"):
        move_to_trash(tmp_path / "missing")
    assert list_trash(tmp_path) == []
