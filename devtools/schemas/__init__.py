"""The published schemas. `python -m devtools.schemas DIR` writes them."""

from devtools.schemas import asyncapi, calls, log_lines, replies
from devtools.schemas.function_file import function_file_schema
from devtools.schemas.generator import ClosedGenerator, document
from toolrelay.core import exactjson


def published_files() -> dict[str, bytes]:
    documents = {
        "function.schema.json": function_file_schema(),
        "call.schema.json": document(calls.Body, "A toolrelay call message", "One tool call, or a model's whole turn."),
        "reply.schema.json": document(
            replies.Body, "A toolrelay reply", "The results, in the format of the calls.", ClosedGenerator
        ),
        "failure.schema.json": document(replies.Failure, "A toolrelay failure", "A failed call's content, parsed."),
        "log.schema.json": document(log_lines.Line, "A toolrelay log line", "One line of a worker's log."),
        "asyncapi.json": asyncapi.asyncapi_document(),
    }
    return {name: exactjson.dumps(each, indent=2) + b"\n" for name, each in documents.items()}
