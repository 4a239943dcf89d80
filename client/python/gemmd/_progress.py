"""Reports how far an upload has come."""

import contextlib
import sys
from collections.abc import Callable, Iterator

# Called with the bytes sent and the total. True is a bar on the terminal, for uploads that turn out long.
Progress = Callable[[int, int], object] | bool

_QUIET_SECONDS = 2


@contextlib.contextmanager
def reporter(progress: Progress, label: str, total: int) -> Iterator[Callable[[int, int], object]]:
    if callable(progress):
        yield progress
    elif progress and sys.stderr and sys.stderr.isatty():
        from tqdm import tqdm  # It is slow to import, and programs without a terminal never need it.

        with tqdm(desc=label, total=total, unit="B", unit_scale=True, delay=_QUIET_SECONDS) as bar:
            yield lambda sent, _: bar.update(sent - bar.n)
    else:
        yield lambda sent, total: None
