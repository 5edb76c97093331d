"""Applies `errorWhen`, `select` and `maxBytes` to a body. Light enough to run as a process of its own."""

import gc
import os
import sys
from contextlib import suppress
from subprocess import PIPE, Popen
from typing import Any

from toolrelay import exactjson, queries
from toolrelay.outcomes import Outcome
from toolrelay.results.truncation import fit

_PIECE = 2**18


class Rejected(Exception):
    def __init__(self, outcome: Outcome, text: str) -> None:
        """The text is the error's body for `api_error`, and the cause for `bad_response`."""
        self.outcome, self.text = outcome, text


def extract(text: str, error_when: str | None, select: str | None, max_bytes: int) -> str:
    if error_when or select:
        body = parse(text, error_when)
        if select:
            text = exactjson.text(search("select", select, body))
    return fit(text, max_bytes)


def extract_in_a_process(text: str, error_when: str | None, select: str | None, max_bytes: int) -> str:
    """For a large body. Parsing holds the interpreter's lock, so in a thread it would still stall every call."""
    command = sys.executable, "-P", "-m", __name__, exactjson.text([error_when, select, max_bytes])
    # In a session of its own, so that Ctrl-C lets the worker finish this call.
    with Popen(command, stdin=PIPE, stdout=PIPE, start_new_session=True) as process:
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError), process.stdin:
            for start in range(0, len(text), _PIECE):
                process.stdin.write(text[start : start + _PIECE].encode())
        outcome, _, content = process.stdout.read().decode().partition("\n")
    if process.returncode:
        raise Rejected(Outcome.BAD_RESPONSE, "its response was too much for the worker to read")
    if outcome != Outcome.OK:
        raise Rejected(Outcome(outcome), content)
    return content


def parse(text: str, error_when: str | None) -> Any:
    try:
        body = exactjson.loads(text, from_an_api=True)
    except ValueError:
        raise Rejected(Outcome.BAD_RESPONSE, "its response is not JSON") from None
    # Unlike in JMESPath, 0 is not truthy here: APIs report success as error code 0.
    if error_when and (error := search("errorWhen", error_when, body)):
        raise Rejected(Outcome.API_ERROR, exactjson.text(error))
    return body


def search(key: str, query: str, body: Any) -> Any:
    try:
        return queries.search(query, body)
    except ValueError as fault:
        raise Rejected(Outcome.BAD_RESPONSE, f"'{key}' does not fit its response: {fault}") from None


def _main() -> None:
    """Reads the text from standard input, and writes an outcome, a line break and the result."""
    os.nice(5)  # Small calls come first.
    gc.disable()
    try:
        outcome, text = Outcome.OK, extract(sys.stdin.buffer.read().decode(), *exactjson.loads(sys.argv[1]))
    except Rejected as rejection:
        outcome, text = rejection.outcome, rejection.text
    sys.stdout.buffer.write(f"{outcome}\n{text}".encode())


if __name__ == "__main__":
    _main()
