"""Each pass over a file's blocks of records. The first proves them, on two threads."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.blocks import Positions
from event_pipeline.readers.json.bulk import BulkBatch, Lines, Proof, prove
from event_pipeline.readers.trees.reader import Batch, Records

_THREADS = 2

Proved = tuple[Proof, Positions | None]


@dataclass(frozen=True)
class Block:
    """Records, one on each line."""

    text: Lines
    written: Callable[[int], str]  # a line, as the file has it
    one_by_one: Callable[[int, Sequence[int]], Batch]  # reads these lines, given the number of the block's first
    is_bulky: bool  # it may be past a limit, or has a record so long that the marks would take too much memory


class Passes:
    def __init__(self, blocks: Callable[[], Iterator[Block]], null_words: Sequence[str]) -> None:
        self._blocks, self._null_words = blocks, null_words
        self._proofs: list[Proof] | None = None

    def __call__(self) -> Iterator[Records]:
        first, proofs = 1, []
        for block, (proof, sampled) in self._proving() if self._proofs is None else self._proved(self._proofs):
            odd = block.one_by_one(first, np.flatnonzero(proof.is_odd).tolist())
            is_all_odd = proof.is_odd.all()
            yield (
                odd
                if is_all_odd
                else BulkBatch(block.text, first, proof, odd, block.written, sampled, self._null_words)
            )
            first += proof.count
            proofs.append(proof)
        self._proofs = proofs

    def _proved(self, proofs: list[Proof]) -> Iterator[tuple[Block, Proved]]:
        return ((block, (proof, None)) for block, proof in zip(self._blocks(), proofs, strict=True))

    def _proving(self) -> Iterator[tuple[Block, Proved]]:
        """In the file's order, and any error in its place. A small file starts no thread."""
        blocks, proved = self._blocks(), partial(_with_proof, null_words=self._null_words)
        yield from map(proved, islice(blocks, 1))
        coming: deque[Future[tuple[Block, Proved]]] = deque()
        with ThreadPoolExecutor(_THREADS, thread_name_prefix="reader") as threads:
            try:
                for block in blocks:
                    coming.append(threads.submit(proved, block))
                    if len(coming) > (0 if block.is_bulky else _THREADS):
                        yield coming.popleft().result()
            except UnreadableFile:
                yield from (each.result() for each in coming)
                raise
            yield from (each.result() for each in coming)


def _with_proof(block: Block, null_words: Sequence[str]) -> tuple[Block, Proved]:
    if block.is_bulky:
        count = len(block.text.ends) - 1
        return block, (Proof(count, b"\xff" * (count // 8 + 1)), None)
    return block, prove(block.text, null_words)
