"""Search against the shipped bidder that it wraps."""

import pytest

from mrl import bridge

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def result():
    result = bridge.match("search", "bridge", "test")
    print(f"search against its own bidder: {result}")
    return result


def test_search_adds_to_the_shipped_bidder(result):
    assert result.mean > result.error


@pytest.mark.xfail(strict=True, reason="it adds 0.14", raises=AssertionError)
@pytest.mark.parametrize("least", [0.2, 0.33])
def test_search_adds_much_to_the_shipped_bidder(result, least):
    assert result.mean >= least
