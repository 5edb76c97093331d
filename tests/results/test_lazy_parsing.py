"""A large body is parsed only as far as it is read, and gives what parsing it whole would."""

import json
import random
from contextlib import suppress

import pytest

from toolrelay.core import exactjson, lazy_json
from toolrelay.results import selection, truncation
from toolrelay.results.document import Document, UnusableBody
from toolrelay.results.options import ResultOptions
from toolrelay.results.response import Response

SCALARS = [None, True, -7, 10**30, 1.5e-9, 464.41, "", "größe 🙂", 'a"\\/\n', "x" * 90]
QUERIES = [
    *(
        "@",
        "a",
        "a.b.c",
        "a[0]",
        "a[2].b",
        "a[-1]",
        "a[-3].b",
        "[-41]",
        "a[:3]",
        "a[1:40:2]",
        "a[:-1]",
        "a[3:0:-1]",
        "a[:0]",
        "[1]",
        "[:2]",
    ),
    *("a[*].b", "a[]", "*.a", "a[?b].c", "a | [0]", "{x: a[:1], y: b.c, z: @}", "[a, b[0]]", "a || b", "!a && c"),
    *("length(a)", "keys(@)", "type(b)", "a == b", "map(&b, a)", "not_null(c, `1`)", "@.a.[b]"),
]


def value(rng, depth=3):
    if not depth or rng.random() < 0.15:
        return rng.choice(SCALARS)
    if rng.random() < 0.5:
        return {key: value(rng, depth - 1) for key in rng.sample("abcd", rng.randint(0, 4))}
    return [value(rng, min(depth - 1, 1)) for _ in range(rng.choice([0, 3, 40, 150]))]


def body(seed):
    rng = random.Random(seed)
    text = json.dumps(value(rng), indent=rng.choice([None, 1, 8]), ensure_ascii=rng.random() < 0.5)
    return rng.choice([text, text, f"\n{text} ", text.replace('"b"', '"a"'), text[:-1], text + "]"])


def selected(text, query):
    options = ResultOptions(select=query)
    return selection.select(Document(Response(200, {}, b""), text, options, None), options) or text


def results(text):
    yield from (truncation.fit(text, size) for size in (64, 100, 300, 1000))
    for query in QUERIES:
        with suppress(UnusableBody):
            yield query, selected(text, query)


def test_the_results_are_those_of_parsing_it_whole(monkeypatch):
    for text in map(body, range(60)):
        monkeypatch.setattr(lazy_json, "_MIN_BYTES", 2**30)
        whole = list(results(text))
        monkeypatch.setattr(lazy_json, "_MIN_BYTES", 200)
        assert list(results(text)) == whole


@pytest.mark.parametrize("item", ['"größe 🙂"', r'"\ud83d\ude42\n"', "-1.50e+10", "true", '{"a": [null]}'])
def test_a_list_may_be_cut_at_any_byte(item):
    data = f"[{', '.join([item] * 4)}]".encode()
    for size in range(1, len(data) + 1):
        items = lazy_json.LazyJson(memoryview(data)).leading_items(size)
        assert items == exactjson.loads(data)[: len(items)]
    assert len(items) == 3


@pytest.mark.parametrize("query", [None, "data.rows[:5]", "data.rows[-1].id && next", "next"])
def test_what_is_thrown_away_is_not_parsed(monkeypatch, query):
    text = json.dumps({"data": {"rows": [{"id": number} for number in range(300_000)]}, "next": "page-2"})
    sizes, from_json = [], exactjson.jiter.from_json
    monkeypatch.setattr(
        exactjson.jiter, "from_json", lambda data, **keys: sizes.append(len(data)) or from_json(data, **keys)
    )
    result = truncation.fit(selected(text, query), 65536)
    assert "page-2" in result or '{"id":4}]' in result
    assert sum(sizes) < len(text) / 10
