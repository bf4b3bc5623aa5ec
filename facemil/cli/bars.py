"""Progress bars: one for each video that is being read, and one for the run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from facemil.cli.summary import harmless

if TYPE_CHECKING:
    from facemil.corpus import Progress


@contextmanager
def progress_bars(*, shown: bool) -> Iterator[Callable[["Progress"], None] | None]:
    """Gives the callback for `facemil.run`."""
    if not shown:
        yield None
        return
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
    )
    whole = bars.add_task("Starting", total=None)
    videos: dict[str, progress.TaskID] = {}

    def update(news: "Progress") -> None:
        if news.episode not in videos:
            videos[news.episode] = bars.add_task(harmless(news.episode), total=None)
        bars.update(videos[news.episode], completed=news.seconds, total=news.total)
        if news.done:
            bars.remove_task(videos.pop(news.episode))
        if news.finished == news.episodes:
            bars.update(whole, visible=False)
            bars.add_task("Finding and naming the cast", total=None)
        else:
            label, several = f"{news.finished} of {news.episodes} episodes", news.episodes > 1
            bars.update(
                whole, description=label, completed=news.finished, total=news.episodes, visible=several
            )

    with bars:
        yield update
