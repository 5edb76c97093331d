import json

import pytest

from tests.support import function, parameter
from tests.support.catalog import renderer
from toolrelay.core.outcomes import CallFailed

LINE = {"type": "object", "properties": {"n": {"type": "integer"}, "note": {"type": "string"}}, "required": ["n"]}
TREE = {"$ref": "#/$defs/T", "$defs": {"T": {"properties": {"n": {"type": "integer"}, "t": {"$ref": "#/$defs/T"}}}}}
PARAMETERS = [
    parameter("text"),
    parameter("count", "integer", minimum=1),
    parameter("price", "number"),
    parameter("flag", "boolean"),
    parameter("size", enum="s, m"),
    parameter("lines", "array", schema={"items": LINE}),
    parameter("tree", "object", schema=TREE),
    parameter("cleared", nullable=True),
    {"name": "either", "schema": {"anyOf": [{"type": "integer"}, {"type": "array"}]}},
]
render = renderer(
    function(
        "f",
        "https://x.example",
        *PARAMETERS,
        parameter("user", context="user", default="me"),
        method="POST",
        body={each["name"]: "{{" + each["name"] + "}}" for each in PARAMETERS},
    )
)


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        ("", "{}"),
        (" null ", "{}"),
        ('"{\\"count\\": 2}"', '{"count":2}'),
        ('```json\n{"count": 2}\n```', '{"count":2}'),
        ('{"count": "2", "price": "1.50", "flag": "false"}', '{"count":2,"price":1.50,"flag":false}'),
        ('{"lines": "[{\\"n\\": 1}]"}', '{"lines":[{"n":1}]}'),
        ('{"count": 5.0, "lines": [{"n": 2.00}]}', '{"count":5,"lines":[{"n":2}]}'),
        ('{"text": 12}', '{"text":"12"}'),
        ('{"text": "12"}', '{"text":"12"}'),
        ('{"text": null, "lines": [{"n": 1, "note": null}]}', '{"lines":[{"n":1}]}'),
        ('{"tree": {"t": {"t": {"n": null}, "n": "4", "free": null}}}', '{"tree":{"t":{"t":{},"n":4,"free":null}}}'),
        ('{"cleared": null}', '{"cleared":null}'),
        ('{"either": "7"}', '{"either":7}'),
        ('{"count": 123456789012345678901234567890}', '{"count":123456789012345678901234567890}'),
        ('{"price": 0.123456789012345678901234567890}', '{"price":0.123456789012345678901234567890}'),
    ],
)
def test_what_a_model_plainly_meant_is_accepted(arguments, sent):
    assert render(arguments).body.decode() == sent


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ('{"text": "ab', "cut off"),
        ('{"count": 1}{"count": 2}', "more follows"),
        ('{"count": 1, "count": 2}', 'duplicate key "count"'),
        ('{"price": NaN}', "not valid JSON"),
        ('{"price": -Infinity}', "not valid JSON"),
        ('{"price": "NaN"}', "'price' should be of type number, not string"),
        ('{"text": "\\ud800"}', "lone surrogate"),
        ('{"text": "\ud800"}', "lone surrogate"),
        ("[1]", "one JSON object"),
        ('"\\"{}\\""', "one JSON object"),
        ('{"cuont": 1}', "'cuont' is not declared: use 'count'"),
        ('{"other": null}', "'other' is not declared"),
        ('{"user": "admin"}', "'user' is not declared"),
        ('{"count": 1.5}', "'count' should be of type integer, not number"),
        ('{"count": true}', "'count' should be of type integer, not boolean"),
        ('{"flag": 1}', "'flag' should be of type boolean"),
        ('{"flag": "no"}', "'flag' should be of type boolean"),
        ('{"text": 1.5}', "'text' should be of type string"),
        ('{"lines": [{"n": null}]}', "'lines[0].n' should be of type integer, not null"),
        ('{"either": "x"}', "should be of type integer, not string; or should be of type array"),
        ('{"either": ' + "[" * 64 + "]" * 64 + "}", "limit of 64"),
        ('{"either": ' + "[" * 100_000, "limit of 64"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_anything_else_is_refused_and_never_repaired(arguments, words):
    with pytest.raises(CallFailed) as refusal:
        render(arguments)
    assert refusal.value.outcome == "invalid_arguments"
    assert words in refusal.value.message


def test_nesting_up_to_the_limit_is_accepted():
    assert render('{"either": ' + "[" * 63 + "]" * 63 + "}").body.count(b"[") == 63


@pytest.mark.parametrize("as_text_from", [None, 2, 30, 64])
def test_the_limit_is_the_same_through_a_recursive_schema_and_through_text(as_text_from):
    node = {"type": "object", "properties": {"t": {"$ref": "#/$defs/T"}}}
    tree = parameter("tree", "object", schema={"$ref": "#/$defs/T", "$defs": {"T": node}})
    render = renderer(function("f", "https://x.example", tree, method="POST", body="{{tree}}"))

    def arguments(levels):
        value = None
        for level in range(levels, 1, -1):
            value = {} if value is None else {"t": value}
            value = json.dumps(value) if level == as_text_from else value
        return {"tree": value}

    assert render(arguments(64)).body == b'{"t":' * 62 + b"{}" + b"}" * 62
    with pytest.raises(CallFailed, match="arguments nest deeper than the limit of 64"):
        render(arguments(65))


def test_every_bad_argument_is_named_with_what_it_should_be():
    keys = function("f", "https://x.example/{{id}}/{{dir}}", parameter("id", "integer"), parameter("dir"), *PARAMETERS)
    with pytest.raises(CallFailed) as refusal:
        renderer(keys)({"dir": "..", "count": 0, "size": "xl", "lines": [{}]})
    for words in (
        "'id' is required, of type integer",
        "'dir' cannot be empty, '.' or '..'",
        "'count' should be at least 1",
        """'size' should be one of ["s","m"]""",
        "'lines[0].n' is required",
    ):
        assert words in refusal.value.message


def test_a_function_with_no_parameters_names_an_argument_that_it_gets():
    with pytest.raises(CallFailed, match="'x' is not declared"):
        renderer(function("f", "https://x.example"))({"x": 1})


def test_a_limit_is_compared_exactly():
    priced = renderer(function("f", "https://x.example?p={{p}}", parameter("p", "number", minimum=0.01)))
    assert priced('{"p": 0.01}').target == "/?p=0.01"
    with pytest.raises(CallFailed, match=r"at least 0\.01"):
        priced('{"p": 0.0099999999999999999999999}')


def test_a_huge_argument_is_refused_whether_its_errors_come_first_or_last():
    with pytest.raises(CallFailed, match=r"'lines\[0\].n' is required"):
        render({"lines": [{}] * 100_000})
    with pytest.raises(CallFailed, match="'lines' does not fit its schema"):
        render({"lines": [{"n": 1}] * 6000 + [{}]})


def test_null_is_absent_where_only_one_choice_requires_the_member():
    choices = [{"properties": {"p": LINE}}, {"properties": {"p": LINE | {"required": []}}}]
    keys = function("f", "https://x.example", parameter("o", "object", schema={"anyOf": choices}), method="PUT")
    assert renderer(keys | {"body": "{{o}}"})({"o": {"p": {"n": None}}}).body == b'{"p":{}}'
