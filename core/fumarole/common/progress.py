"""The callback through which long work reports its progress, to a page or a terminal."""

from collections.abc import Callable, Iterable

# Wraps an iterable of steps, as tqdm does. `iter` reports nothing.
Progress = Callable[[Iterable], Iterable]
