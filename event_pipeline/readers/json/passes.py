"""Each pass over a file's blocks of records. The first proves them, on two threads."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.blocks import Positions
from event_pipeline.readers.json.bulk import BulkBatch, Lines, Proof, prove
from event_pipeline.readers.json.forms import Form, FormFinder
from event_pipeline.readers.trees.reader import Batch, Records

_THREADS = 2


@dataclass(frozen=True)
class Block:
    """Records, one on each line."""

    text: Lines
    written: Callable[[int], str]  # a line, as the file has it
    one_by_one: Callable[[int, Sequence[int]], Batch]  # reads these lines, given the number of the block's first
    is_bulky: bool  # it may be past a limit, or has a record so long that its marks would take too much memory


Proved = tuple[Block, Proof, Positions | None]  # and on the first pass, the lines that may add to the shape


class Passes:
    def __init__(self, blocks: Callable[[], Iterator[Block]], null_words: Sequence[str]) -> None:
        self._blocks, self._null_words = blocks, null_words
        self._proofs: list[Proof] | None = None

    def __call__(self) -> Iterator[Records]:
        return self._first_pass() if self._proofs is None else self._later_pass(self._proofs)

    def _first_pass(self) -> Iterator[Records]:
        finder, first, proofs = FormFinder(self._null_words), 1, []
        for block, proof, sampled in self._proving(finder):
            batch = self._batch(block, first, proof, sampled)
            yield batch
            finder.learn(batch.samples)
            first += proof.count
            proofs.append(proof)
        self._proofs = proofs

    def _later_pass(self, proofs: list[Proof]) -> Iterator[Records]:
        first = 1
        for block, proof in zip(self._blocks(), proofs, strict=True):
            yield self._batch(block, first, proof, None)
            first += proof.count

    def _batch(self, block: Block, first: int, proof: Proof, sampled: Positions | None) -> Records:
        odd = block.one_by_one(first, chosen := np.flatnonzero(proof.is_odd).tolist())
        if len(chosen) == proof.count:
            return odd
        return BulkBatch(block.text, first, proof, odd, block.written, sampled, self._null_words)

    def _proving(self, finder: FormFinder) -> Iterator[Proved]:
        """In the file's order, and any error in its place. A small file starts no thread."""
        blocks = self._blocks()
        yield from (self._proved(block, None) for block in islice(blocks, 1))
        coming: deque[Future[Proved]] = deque()
        with ThreadPoolExecutor(_THREADS, thread_name_prefix="reader") as threads:
            try:
                for block in blocks:
                    coming.append(threads.submit(self._proved, block, finder.form))
                    while len(coming) > (0 if block.is_bulky else _THREADS):
                        yield coming.popleft().result()
            except UnreadableFile:
                yield from (each.result() for each in coming)
                raise
            yield from (each.result() for each in coming)

    def _proved(self, block: Block, form: Form | None) -> Proved:
        if block.is_bulky:
            return block, Proof(len(block.text), b"\xff" * (len(block.text) // 8 + 1)), None
        if form and form.fits(block.text.data):
            return block, Proof(len(block.text), b"", form.flat_keys), np.empty(0, np.int64)
        return block, *prove(block.text, self._null_words)
