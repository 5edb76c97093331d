import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import toolrelay
from tests.support import plain_call
from toolrelay import SyncClient, ToolrelayError, ToolrelayWarning


def run_python(program, *arguments):
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_many_threads_share_one_client(either):
    with either.client(SyncClient) as relay, ThreadPoolExecutor(32) as threads:
        results = threads.map(lambda n: relay.call("echo", {"n": n}).json()["n"], range(500))
        assert list(results) == list(range(500))
        assert relay.run([plain_call("echo", {"n": 1})])[0]["content"] == '{"n":1}'
        with pytest.warns(ToolrelayWarning) as caught:
            assert relay.tools("responses", strict=True)[0]["name"] == "echo"
        assert caught[0].filename == __file__


def test_closing_ends_another_threads_call_and_leaves_no_thread(either):
    with ThreadPoolExecutor(1) as threads, either.client(SyncClient) as relay:
        call = threads.submit(relay.call, "slow")
        while not either.api.requests and not call.done():
            time.sleep(0.01)
        relay.close()
        assert call.result().outcome == ("ok" if either.is_embedded else "outcome_unknown")
        with pytest.raises(ToolrelayError, match="not open"):
            relay.call("add")
    assert "toolrelay client" not in [thread.name for thread in threading.enumerate()]


def test_a_client_that_cannot_open_raises_and_leaves_no_thread(tmp_path):
    with pytest.raises(ToolrelayError, match="nowhere"):
        SyncClient.embedded(tmp_path / "nowhere").open()
    assert "toolrelay client" not in [thread.name for thread in threading.enumerate()]


FORKING_PROGRAM = """
import gc, os, sys, warnings
from toolrelay import SyncClient, ToolrelayError
warnings.filterwarnings("ignore", ".*fork")
relay = SyncClient.embedded(sys.argv[3]) if sys.argv[3:] else SyncClient(sys.argv[1], queue=sys.argv[2])
relay.open().call("add")
if not os.fork():
    try:
        relay.call("add")
    except ToolrelayError as error:
        print(error, flush=True)
    with relay:
        gc.collect()
        print(relay.call("add").outcome, flush=True)
    os._exit(0)
os.wait()
print(relay.call("add").outcome)
"""


def test_a_forked_child_opens_the_client_again_and_an_unclosed_client_lets_the_program_end(either):
    folder = [either.folder] if either.is_embedded else []
    assert run_python(FORKING_PROGRAM, either.url, either.queue, *folder).endswith("after any fork.\nok\nok\n")


IMPORTING_PROGRAM = """
import sys, toolrelay
print([name for name in sys.modules if name.startswith(("toolrelay.", "pydantic", "asyncio"))])
from toolrelay import *
Client(), Client.embedded()
sdks = {"openai", "anthropic", "google.genai", "botocore", "langchain_core", "agents", "pydantic_ai", "mcp"}
print(sorted(sdks & sys.modules.keys()))
"""


def test_importing_loads_nothing_until_a_name_is_used_and_never_an_sdk():
    assert run_python(IMPORTING_PROGRAM) == "[]\n[]\n"
    assert not hasattr(toolrelay, "Clinet")
