import pytest

from misjudge.core.threads import prefetched


def test_prefetched_parts_keep_their_order_and_their_error():
    def parts():
        yield from (b"a", b"", b"c")
        raise MemoryError

    seen = []
    with pytest.raises(MemoryError):
        seen += prefetched(parts())
    assert seen == [b"a", b"", b"c"]
    assert list(prefetched(iter(seen))) == seen
