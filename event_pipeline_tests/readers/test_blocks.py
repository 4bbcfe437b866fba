from event_pipeline.readers.blocks import blocks
from event_pipeline.schema.formats import Limits


def test_very_short_lines_come_in_blocks_of_bounded_count():
    counts = [block.count for block in blocks([b"x\n" * 2_000_000], Limits())]
    assert sum(counts) == 2_000_000
    assert max(counts) < 300_000
