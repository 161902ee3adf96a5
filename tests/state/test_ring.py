import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from semiblind.models.samples import SampleRing

TEXT = TypeAdapter(str)


def filled(capacity, numbers, ring=None):
    ring = SampleRing(TEXT, capacity) if ring is None else ring
    for number in numbers:
        ring.add(f"id\n{number}", f"line\n{number}")
    return ring


@given(st.integers(1, 200), st.integers(0, 400), st.integers(0, 420))
def test_a_ring_behaves_like_the_end_of_a_list(capacity, count, since):
    ring, held = filled(capacity, range(count)), range(count)[-capacity:]
    assert (len(ring), ring.added) == (len(held), count)
    assert [n for n in range(count + 5) if f"id\n{n}" in ring] == list(held)
    expected = [(n, f"id\n{n}", TEXT.dump_json(f"line\n{n}")) for n in held if n >= since]
    assert ring.since(since) == expected
    assert list(ring.packed(since)) == [payload for *_, payload in expected]
    assert len(ring.packed(since)) == len(expected)


@given(st.integers(70, 200), st.integers(0, 400), st.integers(0, 70))
def test_samples_may_come_back_after_new_ones_and_repeats(capacity, count, later):
    ring = SampleRing(TEXT, capacity)
    ring.added = count
    repeated = range(count)[-1:] if later < 70 else []
    filled(capacity, [*repeated, *range(count, count + later)], ring)
    ring.refill(filled(capacity, range(count)).blocks(0), count)
    assert ring.since() == filled(capacity, range(count + later)).since()


@pytest.mark.parametrize("missing", [1, 3])
def test_a_missing_block_is_noticed(missing):
    blocks = filled(500, range(200)).blocks(0)
    del blocks[missing]
    with pytest.raises(ValueError, match="missing"):
        SampleRing(TEXT, 500).refill(blocks, 200)


@given(st.lists(st.sampled_from([9, 9, 70_000, 600_000]), max_size=30), st.integers(0, 30))
def test_blocks_fit_in_a_record_and_are_cut_alike_after_a_restore(sizes, saved_at):
    ring, heir = SampleRing(TEXT, 100), SampleRing(TEXT, 100)
    for number, size in enumerate(sizes):
        if number == min(saved_at, len(sizes) - 1):
            heir.added = number
            heir.refill(ring.blocks(0), number)
        for each in (ring, heir):
            each.add(str(number), "x" * size)
    assert heir.blocks(0) == ring.blocks(0)
    assert all(sum(map(len, block.payloads())) < 900_000 for block in ring.blocks(0))


@pytest.mark.parametrize("by_blocks", [True, False])
def test_a_ring_that_was_saved_with_more_room_opens_whole_and_then_shrinks(by_blocks):
    saved, ring = filled(600, range(600)), SampleRing(TEXT, 200)
    if by_blocks:
        ring.added = 600
        ring.refill(saved.blocks(0), 600)
    else:
        ring.restore(saved.since(), 600)
    assert ring.since() == saved.since()
    assert filled(200, range(600, 1000), ring).since() == filled(200, range(1000)).since()
