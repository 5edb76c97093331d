"""Functions in a folder, and the executor that runs them in this process."""

from dataclasses import dataclass

from toolrelay.backends.http.auth.basic import BasicAuth
from toolrelay.catalog.validation import check_function
from toolrelay.core import exactjson
from toolrelay.core.calls import Call, Envelope
from toolrelay.credentials.secrets import SecretStore
from toolrelay.functions.preparation import Preparer


def write_functions(folder, functions, name="functions.json"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(exactjson.dumps(list(functions)))
    return folder


def checked(keys):
    return check_function(exactjson.loads(exactjson.dumps(keys)))


def renderer(keys):
    """From arguments, as a model would send them, to the request."""
    entry = checked(keys)
    assert entry.errors == []
    plan, secrets = Preparer(entry.function), SecretStore(None).current

    def render(arguments=None, **context):
        text = arguments if isinstance(arguments, str) else exactjson.text(arguments)
        request = plan.prepare(text, secrets, context).request
        if isinstance(entry.function.target.auth, BasicAuth):  # It signs without a network.
            request.headers["Authorization"] = request.credentials
        return request

    return render


@dataclass
class Answer:
    outcome: str
    content: str
    is_error: bool
    media: tuple | None

    @property
    def json(self):
        return exactjson.loads(self.content)

    @property
    def error(self):
        return self.json["error"]


class InProcess:
    def __init__(self, executor):
        self.executor = executor

    async def turn(self, *calls, **envelope):
        asked = [Call(f"call_{at}", name, exactjson.text(arguments)) for at, (name, arguments) in enumerate(calls)]
        results = await self.executor.run_turn(asked, Envelope(**envelope))
        return [Answer(result.outcome, result.content, result.is_error, result.media) for result in results]

    async def call(self, name="f", arguments=None, **envelope):
        return (await self.turn((name, arguments), **envelope))[0]
