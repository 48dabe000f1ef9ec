"""Progress bars on standard error. Setting the `jaxsim` logger above INFO hides them."""

import contextlib
import logging
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn


@contextlib.contextmanager
def progress(task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount done."""
    columns = task.ljust(22), BarColumn(24), MofNCompleteColumn()
    with Progress(
        *columns,
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        disable=logging.getLogger("jaxsim").level > logging.INFO,
        refresh_per_second=2,
        redirect_stdout=False,
    ) as bar:
        handle = bar.add_task(task, total=total)
        yield lambda amount: bar.advance(handle, amount)
