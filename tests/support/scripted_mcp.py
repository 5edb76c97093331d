"""An MCP server that does as its caller's arguments say, misbehaving included. It starts in milliseconds.

Run as a program, it serves standard input and output, and appends each message that it gets to the file in $SEEN.
"""

import json
import os
import signal
import subprocess
import sys
import time

OLD, NEW = "2025-03-26", "2026-07-28"
COMMAND = [sys.executable, "-S", "-I", __file__]


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def answer_to(message, version=OLD, pages=([],)):
    """`result` or `error` among a call's arguments is given back as that, and anything else is echoed."""
    params = message.get("params", {})
    arguments = params.get("arguments", {})
    match message["method"], version == NEW:
        case "initialize", False:
            info = {"name": "scripted", "version": "1"}
            members = {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}}
        case "server/discover", True:
            members = {"result": {"supportedVersions": [NEW], "capabilities": {"tools": {}}}}
        case "tools/list", _:
            at = int(params.get("cursor", 0))
            members = {"result": {"tools": pages[at]} | ({"nextCursor": str(at + 1)} if pages[at + 1 :] else {})}
        case "tools/call", _:
            members = {key: arguments[key] for key in ("result", "error") if key in arguments}
            members = members or {"result": text(arguments)}
        case _:
            members = {"error": {"code": -32601, "message": "Method not found"}}
    if version == NEW and "result" in members:
        members["result"] = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} | members["result"]
    return members | {"jsonrpc": "2.0", "id": message["id"]}


def _act(action, message):
    """The answer to a call, if there is to be one."""
    match action:
        case "die":
            os._exit(1)
        case "die once" if not os.path.exists(mark := os.environ["SEEN"] + ".died"):  # noqa: PTH110
            os.close(os.open(mark, os.O_CREAT))
            os._exit(1)
        case "ignore":
            return None
        case "get stuck":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(120)"])
            _write({"jsonrpc": "2.0", "id": message["id"], "result": text([os.getpid(), child.pid])})
            time.sleep(120)
        case "tell":
            result = text({"pid": os.getpid(), "env": dict(os.environ)})
        case "chatter":
            print("Starting with", os.environ["KEY"], file=sys.stderr, flush=True)
            print("No JSON here", flush=True)
            print("x" * 70_000, os.environ["KEY"], file=sys.stderr, flush=True)
            result = text("done")
        case "repeat":
            print(message["params"]["arguments"], file=sys.stderr, flush=True)
            result = text("done")
        case "flood":
            result = text("x" * 2**24)
        case _:
            return answer_to(message, os.environ.get("VERSION", OLD), json.loads(os.environ.get("PAGES", "[[]]")))
    return {"result": result, "jsonrpc": "2.0", "id": message["id"]}


def _write(message):
    print(json.dumps(message), flush=True)


if __name__ == "__main__":
    for line in sys.stdin:
        with open(os.environ.get("SEEN", os.devnull), "a") as seen:  # noqa: PTH123
            seen.write(line)
        if {"id", "method"} <= (message := json.loads(line)).keys():
            answer = _act(message.get("params", {}).get("arguments", {}).get("action"), message)
            if answer:
                _write(answer)
