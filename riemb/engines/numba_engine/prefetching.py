"""Has the processor load the rows that the next centre words will need.

The kernel asks for them in several shares, at different points of its work. Spread out like that,
the loads overlap with the arithmetic.
"""

from typing import Any

import numpy as np

from riemb.engines.numba_engine.plug_ins import plug_ins
from riemb.engines.numba_engine.simd.lanes import WIDTH, inlined
from riemb.engines.numba_engine.specialization import Specialization

_SHARES = 4


def prefetcher(shape: Specialization) -> Any:
    """Gives `load(tables, batch, position, share)`. The position is (turns, turn, reach)."""
    sums, has_counts, with_documents = shape.sums, shape.has_counts, bool(shape.document)
    count = shape.candidates
    # Pieces are pooled when their span begins, so they are loaded that much sooner.
    lead = shape.span - 1 if shape.window.from_pieces else 0
    centre, word, text, _, _ = plug_ins(shape)

    @inlined
    def candidate(batch: Any, at: int, k: int) -> int:
        tokens, _, _, _, negatives, _, _ = batch
        return negatives[k - 1, np.uint64(at)] if k else tokens[np.uint64(at)]

    @inlined
    def load(tables: Any, batch: Any, position: Any, share: int) -> None:
        centres, contexts, documents = tables
        tokens, document_of, before, after, _, nearby, _ = batch
        turns, turn, reach = position
        soon, later = min(turn + 2, len(turns) - 1), min(turn + 3, len(turns) - 1)
        begins_run = sums and turns[soon] != turns[max(soon - 1, 0)] + 1
        if sums:
            soon, later = int(turns[soon]), int(turns[later])
        for k in range(share, count, _SHARES):
            centre.find(centres, candidate(batch, later, k))
            centre.prefetch(centres, candidate(batch, soon, k))
        if has_counts:
            for lane in range(share, WIDTH, _SHARES):
                word.find(contexts, nearby[later * WIDTH + lane])
                word.prefetch(contexts, nearby[soon * WIDTH + lane])
        elif share == _SHARES - 1:
            if begins_run:
                text.prefetch(documents, document_of[soon] * with_documents)
                for place in range(soon - before[soon], soon + after[soon] + 1):
                    word.prefetch(contexts, nearby[place])
            last = len(tokens) - 1
            word.find(contexts, nearby[np.uint64(min(later + reach + lead, last))])
            word.prefetch(contexts, nearby[np.uint64(min(soon + reach + lead, last))])

    return load
