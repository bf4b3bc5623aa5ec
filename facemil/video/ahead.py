"""Run an iterator on a thread of its own, a bounded way ahead of its consumer."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterator[Item], depth: int) -> Generator[Item, None, None]:
    """The same items, and any error in its place. Closing the generator joins the thread."""
    pool = ThreadPoolExecutor(1, "facemil-decode")
    try:
        queue = deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := queue.popleft().result()) is not None:
            queue.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
