"""The two ways to get through the epochs. Each yields whenever a checkpoint could be taken."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import pairwise
from typing import NamedTuple

from riemb.engines.engine import Totals
from riemb.sampling.batches import Batch, Chunk
from riemb.training.merging import Merger
from riemb.training.threads import Threads
from riemb.training.workers import Team, Worker, summed

# A short run merges more often than its engine asks, because the workers would drift apart.
_MERGES_PER_WORKER, _ENOUGH_MERGES, _LEAST_TOKENS = 25, 100, 4096


class Schedule(NamedTuple):
    """It counts the corpus's tokens, over all epochs."""

    start: int
    epochs: int
    lr_after: Callable[[float], float]


def lock_free_rounds(team: Team, threads: Threads, schedule: Schedule) -> Iterator[int]:
    """Threads train one engine's tables at once. Chunks may still be running when it yields."""
    (worker,), done = team.workers, schedule.start
    engine, sampler = worker.engine, worker.sampler

    def train(chunk: Chunk, before: int) -> tuple[int, Totals]:
        lrs = schedule.lr_after(before), schedule.lr_after(before + chunk.tokens)
        return chunk.tokens, engine.train(worker.prepared(sampler.draw(chunk)), *lrs)

    first_epoch, skip = divmod(done, team.tokens)
    for epoch in range(first_epoch, schedule.epochs):
        for chunk in sampler.chunks(epoch, math.ceil(team.tokens / engine.chunk_tokens), skip):
            threads.submit(train, sampler.read_ahead(chunk), done)
            yield (done := done + chunk.tokens)
        # After a checkpoint of workers, the epoch's rest may begin a little later.
        if behind := (epoch + 1) * team.tokens - done:
            threads.submit(tuple, (behind, Totals()))
            yield (done := done + behind)
        skip = 0


class _Round(NamedTuple):
    start: int
    end: int
    chunks: list[list[Chunk]]  # for each worker


def merged_rounds(team: Team, threads: Threads, schedule: Schedule) -> Iterator[int]:
    """Each worker trains its own tables, and then all merge them."""
    merger = Merger(team) if team.size != 1 else None

    def train(at: int, own: _Round, first: Future[Batch] | None) -> tuple[Totals, list]:
        worker, chunks = team.workers[at], own.chunks[at]
        totals: list[Totals] = []
        scale, done = (
            (own.end - own.start) / max(1, sum(c.tokens for c in chunks)),
            float(own.start),
        )
        for chunk in chunks:
            batch = worker.prepared(
                first.result() if first and not totals else _drawn(worker, chunk)
            )
            lrs = schedule.lr_after(done), schedule.lr_after(done := done + scale * chunk.tokens)
            totals.append(worker.engine.train(batch, *lrs))
            if merger:
                merger.note(at, batch)
        return summed(totals), merger.moves(at) if merger else []

    done, places = schedule.start, range(len(team.workers))
    rounds = _rounds(team, schedule)
    own = next(rounds, None)
    firsts: list[Future[Batch] | None] = [None for _ in places]
    while own is not None:
        totals, moves = zip(*threads.each(train, places, [own] * len(places), firsts), strict=True)
        end, own = own.end, next(rounds, None)
        if own is not None:  # sampling reads no table, so it goes on while the moves travel
            pairs = zip(team.workers, own.chunks, strict=True)
            firsts = [
                threads.start(_drawn, w, chunks[0]) if chunks else None for w, chunks in pairs
            ]
        if merger:
            merger.merge(list(moves), threads.each)
        everyone = [one for part in team.processes.gather(totals) for one in part]
        threads.submit(tuple, (end - done, summed(everyone)))
        threads.wait()
        yield (done := end)


def merge_tokens(team: Team, epochs: int) -> int:
    """How many tokens each worker trains on between merges."""
    given = team.workers[0].family.settings.train.merge_tokens
    size = team.size or 1
    short = team.tokens * epochs // (size * min(_MERGES_PER_WORKER * size, _ENOUGH_MERGES))
    return given or min(team.engine.merge_tokens, max(short, _LEAST_TOKENS))


def _rounds(team: Team, schedule: Schedule) -> Iterator[_Round]:
    """They depend on nothing that differs between processes, so all merge equally often."""
    count = math.ceil(team.tokens / ((team.size or 1) * merge_tokens(team, schedule.epochs)))
    turns = [math.ceil(w.sampler.tokens / (count * w.engine.chunk_tokens)) for w in team.workers]
    for epoch in range(schedule.start // team.tokens, schedule.epochs):
        pairs = zip(team.workers, turns, strict=True)
        chunks = [list(worker.sampler.chunks(epoch, count * own)) for worker, own in pairs]
        ends = (epoch * team.tokens + at * team.tokens // count for at in range(count + 1))
        for at, (start, end) in enumerate(pairwise(ends)):
            if end > schedule.start:
                some = [
                    own[at * len(own) // count : (at + 1) * len(own) // count] for own in chunks
                ]
                yield _Round(start, end, some)


def _drawn(worker: Worker, chunk: Chunk) -> Batch:
    return worker.sampler.draw(worker.sampler.read_ahead(chunk))
