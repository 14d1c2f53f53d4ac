"""A worker's every call to a service or the record, and what can go wrong with it."""

import itertools
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial

import httpx
from greenlet import getcurrent

from assertflow.record.documents import PREFIX
from assertflow.record.shapes import INDEX_KEY
from assertflow.stores.port import Document
from assertflow.support.errors import Conflict, Unanswered, Unavailable
from tests.simulation.chat import Chat
from tests.simulation.scheduler import Killed
from tests.standins.http_server import Request

# How often each fault can strike a read, and a write. A seed switches on some of them.
RATES = {
    "refusal": (0.05, 0.1),
    "lost reply": (0.02, 0.1),
    "crash before": (0.004, 0.05),
    "crash after": (0.0, 0.05),
    "stall": (0.002, 0.03),  # past the lease, and then the worker goes on
    "stall and die": (0.0, 0.03),  # the write lands late all the same
    "time out": (0.0, 0.03),  # likewise, while the worker tries again
}
RETRIED = {"refusal", "lost reply"}
STALL_SECONDS = (61, 400)


class Faults:
    def __init__(self, scheduler, random, kinds):
        self.scheduler, self.random, self.kinds = scheduler, random, kinds
        self.struck = Counter()
        self.down = None  # the name of a service that refuses every call
        self.disorderly = False  # a write may have gone unrecorded, or landed out of turn
        self.may_repeat_alerts = False
        self.silent_routes = set()  # the routes that have left a post unanswered

    @contextmanager
    def paused(self):
        kinds, self.kinds = self.kinds, []
        yield
        self.kinds = kinds

    def pick(self, is_write):
        return next((kind for kind in self.kinds if self.random.random() < RATES[kind][is_write]), None)


class Worker:
    """One process. Its HTTP clients and its store reach the stand-ins through `call`."""

    def __init__(self, faults, servers, store):
        self._faults, self._servers, self._store = faults, servers, store
        self._errors_in_a_row = 0
        self.dead = False
        self.author = None  # the kind of job that it is doing

    def connect(self, url):
        return httpx.Client(base_url=url, transport=httpx.MockTransport(self._send), trust_env=False)

    def read(self, keys):
        return self._record_call(lambda: self._store.read(keys), is_write=False)

    def commit(self, guard, expected, others=()):
        commit = partial(self._store.commit, guard, expected, others, self.author)
        return self._record_call(commit, is_write=True)

    def _record_call(self, effect, is_write):
        return self._call(effect, is_write, Unavailable("The record is busy."), Unanswered("The record hung up."))

    def _send(self, request):
        name, server = self._servers[request.url.host]
        if name == self._faults.down and not self.dead:
            self._faults.struck["calls in an outage"] += 1
            return httpx.Response(503)
        asked = Request.of(request.method, str(request.url), request.headers, request.read())
        asked.alert = getattr(getcurrent(), "alert", None)
        refusal, lost = Unavailable(""), httpx.ReadTimeout("")
        try:
            reply = self._call(lambda: _answer(server, asked), request.method != "GET", refusal, lost)
        except Unavailable:
            return httpx.Response(self._faults.random.choice([429, 503]), headers={"Retry-After": "1"})
        except httpx.ReadTimeout:
            if isinstance(server, Chat):
                self._faults.may_repeat_alerts = True
                self._faults.silent_routes.add(name)
            raise
        return httpx.Response(reply[0], content=reply[1])

    def _call(self, effect, is_write, refusal, lost):
        faults, scheduler = self._faults, self._faults.scheduler
        scheduler.sleep(faults.random.expovariate(1 / 0.15))
        if self.dead:
            raise Killed
        fault = faults.pick(is_write)
        self._errors_in_a_row = self._errors_in_a_row + 1 if fault else 0
        if fault:
            faults.struck[fault] += 1
            if fault not in RETRIED or self._errors_in_a_row > 3:
                faults.disorderly = faults.may_repeat_alerts = True
        if fault == "refusal":
            raise refusal
        if fault == "stall":
            scheduler.sleep(faults.random.uniform(*STALL_SECONDS))
        if fault in ("stall and die", "time out"):
            scheduler.spawn(_land, effect, after=faults.random.uniform(*STALL_SECONDS))
        if fault in ("lost reply", "crash after"):
            _land(effect)
        if fault in ("crash before", "crash after", "stall and die"):
            self.dead = True
            raise Killed
        if fault in ("lost reply", "time out"):
            scheduler.sleep(30 if fault == "time out" else 0)
            raise lost
        return effect()


class MemoryStore:
    def __init__(self, on_commit):
        self._on_commit = on_commit
        self.changes = 0  # commits, but for those in which a sync only notes its time
        self._documents, self._versions = {}, itertools.count()

    def read(self, keys):
        return {key: self._documents[key] for key in keys if key in self._documents}

    def damage(self, random, kind):
        """Cut a document short, and return its key. With no kind, each kind is as likely as any other."""
        kinds = {key: key.removeprefix(PREFIX).partition("/")[0] for key in self._documents if key.startswith(PREFIX)}
        kind = kind or random.choice(sorted(set(kinds.values())))
        key = random.choice(sorted(key for key in kinds if kinds[key] == kind))
        self._documents[key] = Document(self._documents[key].value[:-5], str(next(self._versions)))
        return key

    def commit(self, guard, expected, others=(), author=None):
        stored = self._documents.get(guard.key)
        if (stored and stored.version) != expected:
            raise Conflict("Another writer got there first.")
        self.changes += guard.key != PREFIX + INDEX_KEY
        version = str(next(self._versions))
        for write in (guard, *others):
            self._documents.pop(write.key, None)
            if write.value is not None:
                self._documents[write.key] = Document(write.value, version)
        self._on_commit(self, guard.key.removeprefix(PREFIX), author)
        return version


def _answer(server, request):
    reply = server.handle(request)
    return reply.status, reply.content()


def _land(effect):
    with suppress(Conflict):
        effect()
