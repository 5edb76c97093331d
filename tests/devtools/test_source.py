import ast
import re

from tests.support.docs import ROOT


def test_no_pattern_has_a_possessive_group():
    """Python before 3.11.5 matches those wrongly. An atomic group round a greedy one means the same."""
    sources = (ROOT / "worker").rglob("*.py")
    assert [path.name for path in sources if re.search(r"\)[*+?]\+", path.read_text())] == []


def test_every_module_and_public_class_has_a_docstring():
    undocumented = []
    for path in sorted((ROOT / "worker").rglob("*.py")):
        module = ast.parse(path.read_bytes())
        classes = [node for node in ast.walk(module) if isinstance(node, ast.ClassDef) and node.name[0] != "_"]
        for node in (module, *classes):
            if not ast.get_docstring(node):
                undocumented.append(f"{path.relative_to(ROOT)}: {getattr(node, 'name', 'the module')}")
    assert not undocumented, "\n".join(undocumented)
