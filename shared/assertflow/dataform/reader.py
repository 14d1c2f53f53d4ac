"""Reads a repository's compilations. They never change, so each is read once."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from assertflow.config.settings import Environment, Repository
from assertflow.dataform import environments, mapping
from assertflow.dataform.api import Compilation, CompiledAction, DataformApi, RepositoryInfo, WorkflowConfig
from assertflow.model import Definitions
from assertflow.model.checks import fingerprint
from assertflow.support.clock import Clock
from assertflow.support.errors import Denied, NotFound
from assertflow.support.memo import Memo
from assertflow.support.memory import HUGE_DEFINITIONS_BYTES, LARGE_COMPILATIONS_AT_ONCE, LARGE_DEFINITIONS_BYTES, turn

T = TypeVar("T")

MAX_CACHED_COMPILATIONS = 5000
MAX_CACHED_BYTES = 40 * 2**20  # room for the largest graph that Dataform allows, with 20 KB of SQL in most assertions


class Compilations:
    """What a process remembers from one job to the next.

    An orchestrator compiles for every run, and mostly the same code. So steps and definitions are remembered by their
    content: the same SQL is scanned once, and is in memory once.
    """

    def __init__(self) -> None:
        self.headers = Memo[Compilation](MAX_CACHED_COMPILATIONS)
        self.contents = Memo[str](MAX_CACHED_COMPILATIONS)  # by compilation: the hash of its actions
        self.steps = Memo[mapping.Step](MAX_CACHED_BYTES, mapping.Step.size)  # by the hash of the compiled action
        self.definitions = Memo[Definitions](MAX_CACHED_BYTES, Definitions.size)  # by the hash of the actions
        self.largest: dict[str, int] = {}  # by repository: the size of the largest definitions that we have read
        self.turns = threading.BoundedSemaphore(LARGE_COMPILATIONS_AT_ONCE)
        self.huge_turn = threading.BoundedSemaphore(1)


class Reader:
    def __init__(self, repository: Repository, api: DataformApi, compilations: Compilations) -> None:
        self.repository = repository
        self.api = api
        self._compilations = compilations
        self._answers: dict[str, Any] = {}

    def with_api(self, api: DataformApi) -> Self:
        """It keeps what this reader has read of the repository."""
        other = copy(self)
        other.api = api
        return other

    @property
    def info(self) -> RepositoryInfo:
        """Empty if we may not read it."""

        def read() -> RepositoryInfo:
            with suppress(Denied, NotFound):
                return self.api.info()
            return RepositoryInfo()

        return self._once("info", read)

    @property
    def workflows(self) -> Mapping[str, WorkflowConfig] | Denied | None:
        """By ID. None if they are not known."""

        def read() -> Mapping[str, WorkflowConfig] | Denied | None:
            try:
                configs = self.api.workflow_configs()
            except Denied as error:
                return error
            return None if configs is None else {config.id: config for config in configs}

        return self._once("workflows", read)

    def compilation(self, compilation_id: str) -> Compilation:
        key = self.repository.name, compilation_id
        return self._compilations.headers.get(key, lambda: self.api.compilation(compilation_id))

    def environment_of(self, compilation: Compilation) -> Environment | None:
        """The watched environment that a compilation belongs to."""
        named = environments.environment_of(self.repository, compilation)
        if named or not compilation.git_commitish or not self._default_environment:
            return named
        return environments.environment_of(
            replace(self.repository, environments=(self._default_environment,)), compilation
        )

    @property
    def _default_environment(self) -> Environment | None:
        """In a repository with no release config and no configured environment, that is its default branch."""
        if self.repository.environments:
            return None
        if self._once("releases", self.api.release_configs):
            return None
        remote = self.info.git_remote_settings
        return environments.default_environment(remote.effective_default_branch or remote.default_branch or "main")

    def learn(self, compilation: Compilation) -> None:
        """One that another process has read."""
        self._compilations.headers.put((self.repository.name, compilation.id), compilation)

    def may_be_large(self, compilation_id: str) -> bool:
        """Whether reading the compilation may take much memory, as we assume of a repository that is new to us."""
        largest = self._compilations.largest.get(self.repository.name)
        return not self._known(compilation_id) and (largest is None or largest > LARGE_DEFINITIONS_BYTES)

    @contextmanager
    def turn_to_read(self, compilation_id: str, clock: Clock) -> Iterator[None]:
        """Hold this until the run is recorded, since a compilation's vars can change all of its SQL."""
        memory = self._compilations
        with ExitStack() as turns:
            if self.may_be_large(compilation_id):
                turns.enter_context(turn(memory.turns, clock))
                if memory.largest.get(self.repository.name, 0) > HUGE_DEFINITIONS_BYTES:
                    turns.enter_context(turn(memory.huge_turn, clock))
            yield

    def definitions(self, compilation_id: str) -> Definitions:
        memory, name = self._compilations, (self.repository.name, compilation_id)
        if known := self._known(compilation_id):
            return known

        def to_step(action: CompiledAction) -> tuple[str, mapping.Step]:
            content = fingerprint(action)
            return content, memory.steps.get(content, lambda: mapping.to_step(action))

        is_complete = not self.compilation(compilation_id).compilation_errors
        steps = dict(self.api.compilation_actions(compilation_id, to_step))
        content = memory.contents.put(name, fingerprint((sorted(steps), is_complete)))
        read = memory.definitions.get(content, lambda: mapping.from_steps([*steps.values()], is_complete=is_complete))
        memory.largest[self.repository.name] = max(read.size(), memory.largest.get(self.repository.name, 0))
        return read

    def _known(self, compilation_id: str) -> Definitions | None:
        memory = self._compilations
        return memory.definitions.find(memory.contents.find((self.repository.name, compilation_id)))

    def _once(self, name: str, read: Callable[[], T]) -> T:
        """In Python 3.11 a cached_property would have every repository wait for this one's call."""
        if name not in self._answers:
            self._answers[name] = read()
        answer: T = self._answers[name]
        return answer
