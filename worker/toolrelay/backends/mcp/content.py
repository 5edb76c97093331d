"""From a tool's answer to a result, by way of the pipeline that every body goes through."""

import base64
from dataclasses import replace

import mcp_types as types
from mcp import MCPError
from multidict import CIMultiDict

from toolrelay.backends.base import Invocation
from toolrelay.backends.mcp.messages import NOT_MCP
from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, CallResult, Media, Outcome
from toolrelay.results.decoding import decode, is_readable
from toolrelay.results.files import describe
from toolrelay.results.keeping import Keepable
from toolrelay.results.options import ResultOptions
from toolrelay.results.reader import read_error, read_result
from toolrelay.results.response import Response

_JSON, _TEXT = "application/json", "text/plain; charset=utf-8"
# Like a 500, these may come from a tool that broke off halfway, or from a gateway that gave up on it.
_INCONCLUSIVE = (types.INTERNAL_ERROR, types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT)


async def read_answer(answer: types.Result, structured: bytes | None, invocation: Invocation) -> CallResult:
    """Raises `CallFailed`."""
    if not isinstance(answer, types.CallToolResult):
        raise _input_declined(answer, invocation)
    prepared = invocation.prepared
    try:
        parts = [_part(block) for block in answer.content]
    except ValueError:
        raise CallFailed(Outcome.BAD_RESPONSE, NOT_MCP) from None
    text = "\n".join(part if isinstance(part, str) else describe(part) for part in parts)
    if answer.is_error:
        raise await _api_error("The tool reported an error.", text.encode() or structured or b"", invocation)
    files = [part for part in parts if isinstance(part, Media)]
    if structured and not _adds_nothing(structured, text):
        body = _response(_JSON, structured, invocation)
    elif files == parts and len(files) == 1:
        body, files = _response(*files[0], invocation), []
    else:
        body = _response(_text_type(answer.content), text.encode(), invocation)
    result = await read_result(body, prepared.options, prepared.redactor)
    return await _with_file(result, max(files, key=is_readable), invocation) if files else result


async def _with_file(result: CallResult, file: Media, invocation: Invocation) -> CallResult:
    """A result holds one file, and one id of something kept. Its text describes all the files."""
    prepared = invocation.prepared
    options = ResultOptions(keep=prepared.options.keep)
    own = await read_result(_response(*file, invocation), options, prepared.redactor)
    if isinstance(own, Keepable) and not isinstance(result, Keepable) and own.content in result.content:
        with_id = result.content.replace(own.content, own.content_with_id, 1)
        return replace(own, content=result.content, content_with_id=with_id)
    return replace(result, media=own.media)


async def read_protocol_error(error: MCPError, invocation: Invocation) -> CallFailed:
    if error.code in _INCONCLUSIVE and invocation.prepared.function.is_write:
        invocation.send_state.in_doubt = True
    body = exactjson.dumps(error.error.model_dump(exclude_none=True))
    return await _api_error("The MCP server answered with an error.", body, invocation)


def _input_declined(answer: types.Result, invocation: Invocation) -> CallFailed:
    """Giving the server its answers would mean sending the call again."""
    if isinstance(answer, types.InputRequiredResult) and answer.input_requests:
        return CallFailed(Outcome.API_ERROR, "The tool did not finish: it asked for further input, which was declined.")
    invocation.send_state.in_doubt |= invocation.prepared.function.is_write
    return CallFailed(Outcome.API_ERROR, "The tool did not finish: its server wants the call sent again.")


def _part(block: types.ContentBlock) -> str | Media:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ImageContent() | types.AudioContent():
            return Media(block.mime_type, base64.b64decode(block.data))
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return decode(Response(200, _headers(resource.mime_type or ""), base64.b64decode(resource.blob)))
    return block.model_dump_json(by_alias=True, exclude_none=True, exclude={"meta", "icons", "annotations"})


def _adds_nothing(structured: bytes, text: str) -> bool:
    """Python's servers put a tool's plain text into `{"result": …}` as well."""
    if structured == b"{}":
        return bool(text)
    if not structured.startswith((b'{"result":"', b'{"result": "')):
        return False
    value: object = exactjson.value_or_text(structured.decode(errors="replace"), from_an_api=True)
    return value == {"result": text}


def _text_type(blocks: list[types.ContentBlock]) -> str:
    """A query reads a body by its type, and a resource says what that is."""
    match blocks:
        case [types.EmbeddedResource(resource=types.ResourceContents(mime_type=str(mime_type)))]:
            return f"{mime_type.partition(';')[0]}; charset=utf-8"
    return _TEXT


def _response(content_type: str, body: bytes, invocation: Invocation) -> Response:
    if lease := invocation.send_state.lease:
        lease.settle(len(body))
    return Response(200, _headers(content_type), body, send_state=invocation.send_state)


def _headers(content_type: str) -> CIMultiDict[str]:
    return CIMultiDict({"Content-Type": content_type})


async def _api_error(message: str, body: bytes, invocation: Invocation) -> CallFailed:
    prepared = invocation.prepared
    read = await read_error(_response(_TEXT, body, invocation), prepared.options, prepared.redactor)
    return CallFailed(Outcome.API_ERROR, message, body=read.details.get("body"))
