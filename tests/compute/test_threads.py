import pytest

from slimeneat.compute.threads import run_in_chunks


@pytest.mark.parametrize(("count", "largest", "threads"), [(1, 5, 4), (100, 7, 3), (33, 0, 2), (1000, 10**9, 1)])
def test_every_item_is_done_once(count, largest, threads):
    chunks = []
    run_in_chunks(lambda start, stop: chunks.append(range(start, stop)), count, largest, threads)
    assert sorted(item for chunk in chunks for item in chunk) == list(range(count))
    assert max(map(len, chunks)) <= max(largest, 1)


def test_a_failure_on_any_thread_reaches_the_caller():
    for bad in range(8):
        with pytest.raises(ZeroDivisionError):
            run_in_chunks(lambda start, _, bad=bad: 1 / (start - bad), 8, 1, 3)
