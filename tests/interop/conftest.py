"""Other libraries' categories are codes, so these tests hold digits as text on purpose."""

from pathlib import Path

import pytest

DIGITS_AS_TEXT = pytest.mark.filterwarnings("ignore:column .* looks like numbers:UserWarning")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(DIGITS_AS_TEXT)
