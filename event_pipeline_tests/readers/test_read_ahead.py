import threading

import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.read_ahead import read_ahead


def test_chunks_keep_their_order_and_an_error_its_place():
    def chunks():
        yield from range(1, 30)
        raise UnreadableFile("cut off")

    seen = []
    with pytest.raises(UnreadableFile, match="cut off"):
        for chunk in read_ahead(chunks()):
            seen.append(chunk)
    assert seen == list(range(1, 30))


def test_only_later_chunks_are_read_on_another_thread_and_only_a_few_ahead():
    threads = []

    def chunks():
        while True:
            threads.append(threading.current_thread())
            yield len(threads)

    ahead = read_ahead(chunks())
    assert [next(ahead) for _ in range(5)] == [1, 2, 3, 4, 5]
    ahead.close()
    threads[-1].join()
    assert threads[:2] == [threading.current_thread()] * 2
    assert threads[2] is not threading.current_thread()
    assert len(threads) <= 7
