import pytest

from fumarole.project.cache import clear_memory_cache
from tests.support.cubes import make_planted_cube


@pytest.fixture(scope="session")
def cube():
    return make_planted_cube()


@pytest.fixture
def small_chunks(monkeypatch, tmp_path):
    """A function that shrinks the chunk size, so that the planted cube is read lazily."""

    def enable_small_chunks():
        monkeypatch.setenv("FUMAROLE_CHUNK_MB", "0.008")
        monkeypatch.setenv("FUMAROLE_CACHE_DIR", str(tmp_path / "cache"))
        clear_memory_cache()

    yield enable_small_chunks
    clear_memory_cache()
