"""Hints that cannot contradict each other: a fact that goes against earlier ones is left out."""

from collections import defaultdict
from collections.abc import Collection

from facemil.cast.result import Hints

Node = int | str  # a track, or a name


class Facts:
    def __init__(self, ignored: Collection[int]) -> None:
        self._ignored = set(ignored)
        self._names: dict[int, str] = {}
        self._same: list[tuple[int, int]] = []
        self._different: list[tuple[int, int]] = []
        self._parent: dict[Node, Node] = {}  # the root of a group that has a name is that name
        self._foes: dict[Node, set[int]] = defaultdict(set)

    def name(self, track: int, name: str) -> None:
        if self._join(track, name):
            self._names[track] = name

    def same(self, first: int, second: int) -> None:
        if self._join(second, first):
            self._same.append((first, second))

    def different(self, first: int, second: int) -> None:
        if self._ignored.isdisjoint((first, second)) and self._root(first) != self._root(second):
            self._foes[self._root(first)].add(second)
            self._foes[self._root(second)].add(first)
            self._different.append((first, second))

    def hints(self) -> Hints:
        return Hints(self._names, self._same, self._different, sorted(self._ignored))

    def _join(self, first: Node, second: Node) -> bool:
        if not self._ignored.isdisjoint((first, second)):
            return False
        child, root = sorted(map(self._root, (first, second)), key=lambda node: isinstance(node, str))
        if child != root:
            if isinstance(child, str) or any(self._root(foe) == root for foe in self._foes[child]):
                return False
            self._parent[child] = root
            self._foes[root] |= self._foes.pop(child)
        return True

    def _root(self, node: Node) -> Node:
        while node in self._parent:
            node = self._parent[node]
        return node
