"""Search against the shipped bidder that it wraps."""

import pytest

from mrl import bridge

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def result():
    result = bridge.match("search", "bridge", "test")
    print(f"search against its own bidder: {result}")
    return result


def test_search_adds_a_fifth_of_an_imp_to_the_shipped_bidder(result):
    assert result.mean >= 0.2
    assert result.mean > 2 * result.error


@pytest.mark.xfail(strict=True, reason="it adds 0.32", raises=AssertionError)
def test_search_adds_a_third_of_an_imp_to_the_shipped_bidder(result):
    assert result.mean >= 0.33
