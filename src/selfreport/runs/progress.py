"""Progress on standard error: bars in a terminal or notebook, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from importlib.util import find_spec

from rich import progress as bars
from rich.console import Console

_SECONDS_BETWEEN_LINES = 15


class Progress:
    def __init__(self, *, quiet: bool = False) -> None:
        # In a notebook, bars need ipywidgets. Its kernel also sets FORCE_COLOR, which would pass for a terminal.
        self._console = Console(
            stderr=True,
            quiet=quiet,
            force_terminal=sys.stderr.isatty(),
            force_jupyter=None if find_spec("ipywidgets") else False,
            markup=False,
            highlight=False,
            emoji=False,
            soft_wrap=True,
        )
        self._shared: Callable[[int], Callable[[int], None]] | None = None

    def say(self, text: str) -> None:
        self._console.print(printable(text))

    @contextmanager
    def task(
        self, title: str, total: int, overall: tuple[float, float] | None = None
    ) -> Iterator[Callable[[int], None]]:
        """Yields a function that takes the number of steps just done.

        `overall` is the share of the whole run that is done when this task starts, and when it ends.
        """

        def label(done: int) -> str:
            if overall is None:
                return title
            start, end = overall
            return f"[{min(start + (end - start) * done / total, 0.99):3.0%}] {title}"

        if self._shared:
            yield self._shared(total)
        elif not total:
            yield lambda _: None
        else:
            with self._bar(label, total) as update:
                yield lambda steps: update(steps, 0)

    @contextmanager
    def as_one_task(self, title: str, total: int | None) -> Iterator[None]:
        """For tasks that run side by side: they all advance this one. Without a total, each adds its own."""
        with self._bar(lambda _: title, total or 0) if total != 0 else nullcontext(lambda *_: None) as update:

            def join(steps: int) -> Callable[[int], None]:
                update(0, steps if total is None else 0)
                return lambda done: update(done, 0)

            self._shared = join
            try:
                yield
            finally:
                self._shared = None

    @contextmanager
    def _bar(self, label: Callable[[int], str], total: int) -> Iterator[Callable[[int, int], None]]:
        """Yields a function that takes the steps just done, and those just added to the total."""
        if not (self._console.is_interactive or self._console.is_jupyter):
            yield self._lines(label, total)
            return
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
        )
        # One unit can take minutes, longer than the default window for estimating speed.
        with bars.Progress(*columns, console=self._console, speed_estimate_period=3600) as display:
            task, state = display.add_task(printable(label(0)), total=total), display.tasks[0]

            def update(steps: int, added: int) -> None:
                title = printable(label(int(state.completed) + steps))
                display.update(task, advance=steps, total=(state.total or 0) + added, description=title)

            yield update

    def _lines(self, label: Callable[[int], str], total: int) -> Callable[[int, int], None]:
        start = last_line = time.monotonic()
        done = 0
        self.say(f"{label(0)}: 0/{total}" if total else label(0))

        def update(steps: int, added: int) -> None:
            nonlocal done, total, last_line
            done, total, now = done + steps, total + added, time.monotonic()
            if steps and done == total:
                self.say(f"{label(done)}: {done}/{total}")
            elif steps and done < total and now - last_line >= _SECONDS_BETWEEN_LINES:
                last_line, left = now, timedelta(seconds=round((now - start) * (total / done - 1)))
                self.say(f"{label(done)}: {done}/{total}, {left} left")

        return update


def printable(text: str) -> str:
    """Spells out control characters, so that text from a file or a model cannot drive the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)
