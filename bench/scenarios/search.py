"""How fast `find_tools` is on 5,000 functions, and how often it finds the right one beside FastMCP's search.

The second needs the public data, in the folder that TOOLRELAY_TEST_CORPUS names.
"""

import asyncio
import os
import re
import time
from importlib.resources import files
from itertools import accumulate, groupby
from operator import attrgetter
from pathlib import Path
from random import Random
from statistics import fmean, median
from typing import Any

import orjson

from bench.harness import Harness
from bench.report import goal_at_least, goal_at_most, print_rows
from bench.search_sets import SearchSet, as_function, search_sets
from toolrelay import Client
from toolrelay.core.errors import ToolrelayError

FUNCTIONS = 5000
MODEL = "Xenova/all-MiniLM-L6-v2"
SEARCHES = (("8 words", 8, None), ("8 words, with `only` for half", 8, "*[02468]"), ("30 words", 30, None))


async def run(harness: Harness, calls: int, rounds: int) -> None:
    await time_searches(harness.folder, calls // 20)
    if corpus := os.environ.get("TOOLRELAY_TEST_CORPUS"):
        await compare_recall(Path(corpus), harness.folder, calls // 5)


async def time_searches(folder: Path, count: int) -> None:
    random = Random(1)
    # Words that have synonyms are the most work, and the file begins with the commonest.
    synonyms = files("toolrelay.catalog.search").joinpath("synonyms.txt").read_text(encoding="utf-8")
    vocabulary = list(dict.fromkeys(re.findall(r"\b[a-z]+\b", re.sub("#.*", "", synonyms))))
    frequencies = list(accumulate(1 / (10 + rank) for rank in range(len(vocabulary))))

    def text(length: int) -> str:
        return " ".join(random.choices(vocabulary, cum_weights=frequencies, k=length))

    def tool(number: int) -> dict[str, Any]:
        properties = {text(1): {"type": "string", "description": text(12)} for _ in range(8)}
        name = f"{text(2).replace(' ', '_')}_{number}"
        return {"name": name, "description": text(25), "parameters": {"type": "object", "properties": properties}}

    async with Client.embedded(_write(folder, [tool(number) for number in range(FUNCTIONS)]), reload=False) as relay:
        started, first, stall = time.perf_counter(), asyncio.create_task(_find(relay, "first")), 0.0
        while not first.done():
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            stall = max(stall, time.perf_counter() - before)
        rows = [("the first search, which builds the index", f"{(time.perf_counter() - started) * 1000:,.0f}")]
        rows.append(("the event loop's longest pause meanwhile", f"{stall * 1000:.1f}"))
        medians = []
        for label, length, only in SEARCHES:
            times = []
            for query in [text(length) for _ in range(count)]:
                started = time.perf_counter()
                await _find(relay, query, only)
                times.append((time.perf_counter() - started) * 1000)
            medians.append(median(times))
            rows.append((f"{label}, median", f"{medians[-1]:.1f}"))
    print_rows(f"`find_tools` on {FUNCTIONS:,} functions, through an embedded client", ("", "ms"), rows)
    goal_at_most(5, max(medians), "ms a search")


async def compare_recall(corpus: Path, folder: Path, max_queries: int) -> None:
    first_place: dict[str, list[float]] = {}
    figures: dict[str, list[float]] = {}
    for name, parts in groupby(search_sets(corpus, folder, max_queries), key=attrgetter("name")):
        tools, answers, found = 0, [], [[], [], []]
        for each in parts:
            tools += len(each.tools)
            answers += [right for _, right in each.queries]
            found[0] += await _fastmcp(each)
            found[1] += await _toolrelay(each, folder, None)
            found[2] += await _toolrelay(each, folder, MODEL)
        label = f"{name}: {tools:,} tools, {len(answers):,} queries"
        first_place[label], figures[label] = ([_recall(answers, lists, depth) for lists in found] for depth in (1, 5))
    for title, table in (("in first place", first_place), ("among the first five", figures)):
        rows = [(name, *(f"{recall:.1f}" for recall in recalls)) for name, recalls in table.items()]
        print_rows(f"The right tool {title}, %", ("set", "FastMCP", "toolrelay", "with the model"), rows)
    _, lexical, fused = next(iter(figures.values()))
    goal_at_least(60, lexical, "% on MetaTool")
    goal_at_least(73, fused, "% on MetaTool with the model")
    for name, (peer, lexical, fused) in figures.items():
        misses = f"of FastMCP's misses on {name.partition(':')[0]}"
        goal_at_most(0.74, round((100 - lexical) / (100 - peer), 6), misses)
        goal_at_most(0.5, round((100 - fused) / (100 - peer), 6), f"{misses} with the model")


def _recall(answers: list[set[str]], found: list[list[str]], depth: int) -> float:
    return 100 * fmean(not right.isdisjoint(names[:depth]) for right, names in zip(answers, found, strict=True))


async def _toolrelay(given: SearchSet, folder: Path, model: str | None) -> list[list[str]]:
    async with Client.embedded(_write(folder, given.tools), reload=False, search_model=model, timeout=600) as relay:
        if len((await relay.definitions("plain")).tools) != len(given.tools):
            raise ToolrelayError(f"Not every tool of {given.name} is a valid function.")
        return [await _find(relay, query) for query, _ in given.queries]


async def _fastmcp(given: SearchSet) -> list[list[str]]:
    from fastmcp import FastMCP
    from fastmcp.server.transforms.search import BM25SearchTransform
    from fastmcp.tools import Tool

    transform = BM25SearchTransform(search_result_serializer=lambda tools: " ".join(tool.name for tool in tools))
    server = FastMCP(tools=[Tool(**tool) for tool in given.tools], transforms=[transform])
    results = [await server.call_tool("search_tools", {"query": query}) for query, _ in given.queries]
    return [result.content[0].text.split() for result in results]


async def _find(relay: Client, query: str, only: str | None = None) -> list[str]:
    result = await relay.call("find_tools", {"query": query}, only=only, timeout=600)
    if not result.ok:
        raise ToolrelayError(f"find_tools failed: {result.content}")
    return [tool["name"] for tool in orjson.loads(result.content)["tools"]]


def _write(folder: Path, tools: list[dict[str, Any]]) -> Path:
    (file := folder / "searched.json").write_bytes(orjson.dumps(list(map(as_function, tools))))
    return file
