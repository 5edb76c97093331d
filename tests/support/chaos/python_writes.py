"""The writes that are Python functions. Workers load this module, and each function passes its call on to its API."""

import asyncio
import json
import os
import socket

from toolrelay import function


def _write_to(port):
    async def write(id: str, document: str) -> dict:
        # It leaves before the first await, so the API's record says when the function started.
        connection = socket.create_connection(("127.0.0.1", port))
        connection.sendall(f"POST /?id={id}&document={document} HTTP/1.0\r\n\r\n".encode())
        reader, writer = await asyncio.open_connection(sock=connection)
        try:
            return json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
        finally:
            writer.close()

    return write


for name, (port, keys) in json.loads(os.environ["TOOLRELAY_VAR_PYTHON_WRITES"]).items():
    globals()[name] = function(name=name, **keys)(_write_to(port))
