import re

from tests.support.docs import ROOT


def test_no_pattern_has_a_possessive_group():
    """Python before 3.11.5 matches those wrongly. An atomic group round a greedy one means the same."""
    sources = (ROOT / "worker").rglob("*.py")
    assert [path.name for path in sources if re.search(r"\)[*+?]\+", path.read_text())] == []
