"""Which steps wait for which. A step is an action or a check, named by its key."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import islice
from operator import or_

from msgspec import Struct


class Selection(Struct, frozen=True, omit_defaults=True):
    """What a run or a schedule is asked to do. With no tags and no steps, that is everything."""

    tags: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    with_upstream: bool = False
    with_downstream: bool = False


class Graph:
    def __init__(self, parents: Mapping[str, Sequence[str]], tags: Mapping[str, Sequence[str]] = {}) -> None:
        self.parents = {key: tuple(filter(parents.__contains__, wanted)) for key, wanted in parents.items()}
        self._tags = tags

    @cached_property
    def children(self) -> Mapping[str, Sequence[str]]:
        children: dict[str, list[str]] = {key: [] for key in self.parents}
        for key, parents in self.parents.items():
            for parent in parents:
                children[parent].append(key)
        return children

    @cached_property
    def order(self) -> Sequence[str]:
        """Parents first. The steps in cycles stand together, after all the steps upstream of them."""
        above, in_cycles, below = self._layers
        return [*above, *sorted(in_cycles), *below]

    @cached_property
    def in_cycles(self) -> frozenset[str]:
        """The steps that are in a cycle, or between two cycles."""
        return self._layers[1]

    @cached_property
    def _layers(self) -> tuple[list[str], frozenset[str], list[str]]:
        above = _peeled(self.parents, self.children)
        rest = frozenset(self.parents.keys() - above)
        below = [key for key in reversed(_peeled(self.children, self.parents)) if key in rest] if rest else []
        return above, rest.difference(below), below

    def upstream(self, keys: Iterable[str]) -> set[str]:
        """These steps and all the steps that they wait for."""
        return _reach(keys, self.parents)

    def downstream(self, keys: Iterable[str]) -> set[str]:
        return _reach(keys, self.children)

    def nearest_below(self, key: str) -> Iterator[str]:
        """What is downstream of a step, nearest first."""
        found, known = [key], {key}
        for parent in found:
            for child in sorted(set(self.children[parent]) - known):
                known.add(child)
                found.append(child)
                yield child

    def select(self, selection: Selection) -> set[str]:
        if not (selection.tags or selection.steps):
            return set(self.parents)
        wanted = set(selection.tags)
        named = {key for key, tags in self._tags.items() if not wanted.isdisjoint(tags)}.union(selection.steps)
        return named.union(
            self.upstream(named) if selection.with_upstream else (),
            self.downstream(named) if selection.with_downstream else (),
        )

    def above(self, marked: Collection[str], passes: Callable[[str], bool] = lambda key: True) -> "Reach":
        """For each step, the marked steps upstream of it.

        A path may only go through steps for which `passes` is true.
        """
        return Reach(self.order, self.parents, marked, passes)

    def below(self, marked: Collection[str], passes: Callable[[str], bool] = lambda key: True) -> "Reach":
        return Reach(self.order[::-1], self.children, marked, passes)


class Reach:
    """The marked steps that each step can reach. Each set is the bits of one number, so one walk finds all the sets."""

    def __init__(
        self,
        order: Sequence[str],
        edges: Mapping[str, Sequence[str]],
        marked: Collection[str],
        passes: Callable[[str], bool],
    ) -> None:
        self._marked = [key for key in order if key in marked]
        places = {key: place for place, key in enumerate(self._marked)}
        self._bits: dict[str, int] = {}
        handed_on: dict[str, int] = {}
        for key in order if marked else ():
            # These numbers are long, and even `| 0` would copy one.
            found = [handed_on[neighbour] for neighbour in edges[key] if neighbour in handed_on]
            bits = self._bits[key] = reduce(or_, found) if found else 0
            bits = bits if passes(key) else 0
            if bits or key in places:
                handed_on[key] = bits | 1 << places[key] if key in places else bits

    def count(self, key: str) -> int:
        return self._bits.get(key, 0).bit_count()

    def furthest(self, key: str, most: int | None = None) -> list[str]:
        """The marked steps that this step can reach, furthest first."""
        return [self._marked[place] for place in islice(set_bits(self._bits.get(key, 0)), most)]


def _peeled(before: Mapping[str, Sequence[str]], after: Mapping[str, Sequence[str]]) -> list[str]:
    """The steps that are neither in a cycle nor after a cycle, in dependency order."""
    waiting = {key: len(keys) for key, keys in before.items()}
    order = sorted(key for key, count in waiting.items() if not count)
    for key in order:
        for following in after[key]:
            waiting[following] -= 1
            if not waiting[following]:
                order.append(following)
    return order


def set_bits(bits: int) -> Iterator[int]:
    """The places of the bits that are set, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def _reach(keys: Iterable[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    found = set(keys)
    waiting = list(found)
    while waiting:
        for neighbour in edges.get(waiting.pop(), ()):
            if neighbour not in found:
                found.add(neighbour)
                waiting.append(neighbour)
    return found
