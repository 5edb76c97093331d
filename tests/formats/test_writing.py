import base64
import json
import struct

import pytest

from tests.support.samples import CALLS, answer, one_call, read, whole_turn
from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, CallResult, Media, Outcome
from toolrelay.formats import reply_budget, write_reply
from toolrelay.results.files import describe
from toolrelay.results.truncation import error_result

LIMIT = 8 * 2**20
TEXT = '{"café": 18446744073709551617}'
OK = CallResult(Outcome.OK, TEXT)
FAILED = error_result(CallFailed(Outcome.HTTP_ERROR, "No.", status=404))
ERROR = {"error": {"code": "http_error", "message": "No.", "status": 404}}
WRITTEN = {
    "plain": lambda id, text, failed: {"role": "tool", "tool_call_id": id, "name": "f", "content": text},
    "openai": lambda id, text, failed: {"role": "tool", "tool_call_id": id, "content": text},
    "responses": lambda id, text, failed: {"type": "function_call_output", "call_id": id, "output": text},
    "anthropic": lambda id, text, failed: (
        {"type": "tool_result", "tool_use_id": id, "content": text} | ({"is_error": True} if failed else {})
    ),
    "interactions": lambda id, text, failed: (
        {"type": "function_result", "call_id": id, "name": "f", "result": text} | ({"is_error": True} if failed else {})
    ),
    "gemini": lambda id, text, failed: {
        "functionResponse": {"id": id, "name": "f", "response": ERROR if failed else {"output": text}}
    },
    "bedrock": lambda id, text, failed: {
        "toolResult": {"toolUseId": id, "content": [{"text": text}]} | ({"status": "error"} if failed else {})
    },
}
HOLDERS = {"anthropic": "content", "gemini": "parts", "bedrock": "content"}


def with_media(mime_type, size=3):
    media = Media(mime_type, b"\xfb" * size)
    return CallResult(Outcome.OK, describe(media), media=media)


def items(format, reply):
    return reply[HOLDERS[format]] if format in HOLDERS else reply


@pytest.mark.parametrize("format", CALLS)
def test_results_go_back_in_order_with_the_formats_error_flag(format):
    written = [WRITTEN[format]("b", TEXT, False), WRITTEN[format]("a", FAILED.content, True)]
    whole = {"role": "user", HOLDERS[format]: written} if format in HOLDERS else written
    assert answer(whole_turn(format, "b", "a"), OK, FAILED) == whole
    assert answer(one_call(format, "b"), OK) == written[0]


@pytest.mark.parametrize("format", CALLS)
def test_an_ignored_failure_has_no_error_flag(format):
    assert answer(one_call(format), CallResult(Outcome.TIMEOUT, "fallback")) == WRITTEN[format]("a", "fallback", False)


def test_a_call_with_no_id_is_answered_by_its_name():
    assert answer(one_call("gemini", None), OK) == {"functionResponse": {"name": "f", "response": {"output": TEXT}}}
    assert answer(one_call("openai", None), OK)["tool_name"] == "f"


def test_gemini_never_gets_a_ref_key():
    body = '{"schema":{"$ref":"#/x"}}'
    failed = error_result(CallFailed(Outcome.HTTP_ERROR, "No.", body=body))
    parts = answer(whole_turn("gemini", "a", "b"), CallResult(Outcome.OK, body), failed)["parts"]
    assert [part["functionResponse"]["response"] for part in parts] == [
        {"output": body},
        {"error": {"code": "http_error", "message": "No.", "body": body}},
    ]


@pytest.mark.parametrize(("blank", "sent"), [("", '""'), (" \n", '" \\n"')])
def test_bedrock_never_gets_blank_text(blank, sent):
    assert answer(one_call("bedrock"), CallResult(Outcome.OK, blank))["toolResult"]["content"] == [{"text": sent}]


def test_media_go_back_as_each_formats_own_blocks():
    def blocks(format):
        turn = whole_turn(format, "a", "b")
        return items(format, answer(turn, with_media("image/jpeg"), with_media("application/pdf")))

    assert [item["output"] for item in blocks("responses")] == [
        [{"type": "input_image", "image_url": "data:image/jpeg;base64,+/v7"}],
        [{"type": "input_file", "filename": "result.pdf", "file_data": "data:application/pdf;base64,+/v7"}],
    ]
    assert [block["content"] for block in blocks("anthropic")] == [
        [{"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": "+/v7"}}],
        [{"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "+/v7"}}],
    ]
    assert [part["functionResponse"]["parts"] for part in blocks("gemini")] == [
        [{"inlineData": {"mimeType": mime_type, "data": "+/v7"}}] for mime_type in ("image/jpeg", "application/pdf")
    ]
    [image], [document] = (block["toolResult"]["content"] for block in blocks("bedrock"))
    assert image == {"image": {"format": "jpeg", "source": {"bytes": "+/v7"}}}
    assert (document["document"]["format"], document["document"]["source"]) == ("pdf", {"bytes": "+/v7"})


def test_bedrocks_documents_get_names_of_their_own():
    reply = answer(whole_turn("bedrock", "a", "a", "b"), *[with_media("application/pdf")] * 3)
    assert len({block["toolResult"]["content"][0]["document"]["name"] for block in reply["content"]}) == 3


@pytest.mark.parametrize(
    ("format", "mime_type", "size"),
    [
        ("plain", "image/png", 3),
        ("openai", "image/png", 3),
        ("gemini", "image/gif", 3),
        ("anthropic", "image/png", 4_000_000),
        ("bedrock", "image/png", 3_800_000),
        ("bedrock", "application/pdf", 4_600_000),
        ("responses", "application/pdf", 7_000_000),
    ],
)
def test_media_that_a_provider_or_a_reply_cannot_take_are_described(format, mime_type, size):
    result = with_media(mime_type, size)
    assert answer(one_call(format), result) == WRITTEN[format]("a", result.content, False)


def jpeg_frame(width, height):
    return struct.pack(">HHBHH", 0xFFC2, 17, 8, height, width)


def image_headers(width, height):
    webp = b"RIFF\0\0\0\0WEBP%b\0\0\0\0%b"
    return [
        ("png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)),
        ("gif", b"GIF89a" + struct.pack("<HH", width, height)),
        ("jpeg", b"\xff\xd8\xff\xe1\0\x0b" + jpeg_frame(160, 120) + b"\xff" + jpeg_frame(width, height)),
        ("webp", webp % (b"VP8 ", b"\0\0\0\x9d\x01\x2a" + struct.pack("<HH", width, height))),
        ("webp", webp % (b"VP8L", struct.pack("<BI", 0x2F, width - 1 | height - 1 << 14 | 1 << 28))),
        ("webp", webp % (b"VP8X", bytes(4) + (width - 1 | height - 1 << 24).to_bytes(6, "little"))),
    ]


@pytest.mark.parametrize("format", ["anthropic", "bedrock"])
@pytest.mark.parametrize(("size", "is_described"), [((8000, 8000), False), ((8001, 9), True), ((9, 8001), True)])
def test_an_image_with_too_many_pixels_a_side_is_described(format, size, is_described):
    for kind, header in image_headers(*size):
        result = CallResult(Outcome.OK, "An image", media=Media(f"image/{kind}", header))
        assert (answer(one_call(format), result) == WRITTEN[format]("a", "An image", False)) == is_described, header


def test_bedrock_gets_no_more_media_than_one_message_takes():
    results = [with_media("application/pdf")] * 6 + [with_media("image/png")] * 21
    reply = answer(whole_turn("bedrock", *["a"] * 27), *results)
    kinds = [kind for block in reply["content"] for kind in block["toolResult"]["content"][0]]
    assert kinds == [*["document"] * 5, "text", *["image"] * 20, "text"]


@pytest.mark.parametrize("format", ["responses", "anthropic", "interactions", "gemini", "bedrock"])
def test_text_that_says_more_than_the_description_goes_along_with_its_media(format):
    result = CallResult(Outcome.OK, "The chart of May", media=Media("image/png", b"\xfb" * 3))
    written = json.dumps(answer(one_call(format), result))
    assert "The chart of May" in written
    assert "+/v7" in written


def rows(count):
    return exactjson.text({"next": "abc", "rows": [{"id": id, "name": 'a "größe" \\ ' * 20} for id in range(count)]})


@pytest.mark.parametrize("format", CALLS)
def test_128_large_results_share_one_reply_and_each_is_cut_about_once(format, monkeypatch):
    cuts, fit = [], reply_budget.fit
    monkeypatch.setattr(reply_budget, "fit", lambda *given: cuts.append(1) or fit(*given))
    body = write_reply(read(whole_turn(format, *["a"] * 128)), [*[CallResult(Outcome.OK, rows(250))] * 127, OK])
    assert 0.95 * LIMIT < len(body) <= LIMIT
    assert len(cuts) < 140
    assert items(format, json.loads(body))[-1] == WRITTEN[format]("a", TEXT, False)


def test_a_result_that_was_cut_is_valid_json_with_whole_leading_items():
    text = rows(12_000)
    for message in answer(whole_turn("openai", "a", "b", "c"), *[CallResult(Outcome.OK, text)] * 3):
        cut = json.loads(message["content"])
        kept = cut["data"]["rows"]
        assert (cut["truncated"], cut["totalBytes"], cut["data"]["next"]) == (True, len(text.encode()), "abc")
        assert len(kept) > 5000
        assert kept == json.loads(text)["rows"][: len(kept)]


def test_a_reply_of_exactly_the_limit_is_whole_and_one_byte_more_is_cut():
    turn = read(one_call("openai"))
    room = LIMIT - len(write_reply(turn, [CallResult(Outcome.OK, "")]))
    assert len(write_reply(turn, [CallResult(Outcome.OK, "x" * room)])) == LIMIT
    assert b"truncated" in write_reply(turn, [CallResult(Outcome.OK, "x" * (room + 1))])[:200]


@pytest.mark.parametrize("character", ["\x01", '"', "😀"])
def test_text_that_swells_in_json_still_fits_beside_long_ids(character):
    turn = read(whole_turn("plain", *["i" * 30_000] * 128))
    assert LIMIT * 0.9 < len(write_reply(turn, [CallResult(Outcome.OK, character * 40_000)] * 128)) <= LIMIT


def test_a_failure_that_is_cut_is_still_an_error_object():
    failed = error_result(CallFailed(Outcome.HTTP_ERROR, "No.", status=500, body="x" * 5_000_000), max_bytes=LIMIT)
    for part in answer(whole_turn("gemini", "a", "b"), failed, failed)["parts"]:
        error = part["functionResponse"]["response"]["error"]
        assert error.pop("body").startswith("x" * 3_000_000)
        assert error == {"code": "http_error", "message": "No.", "status": 500, "truncated": True}


def test_as_many_media_as_fit_are_kept_and_the_others_described():
    image = with_media("image/png", 2_000_000)
    blocks = answer(whole_turn("anthropic", *["a"] * 128), *[image] * 128)["content"]
    kept = [block["content"][0]["source"]["data"] for block in blocks if block["content"] != image.content]
    assert [base64.b64decode(data) for data in kept] == [image.media.data] * 3
