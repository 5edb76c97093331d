"""The four requests about connections, which clients make and executors answer."""

from enum import StrEnum

STATE_LIFETIME = 600
"""Seconds that a user has to agree."""


class ConnectionRequest(StrEnum):
    """The type of a message on the connections queue, and the name of the client's method that sends it."""

    CONNECT_URL = "connect_url"
    FINISH = "finish_connection"
    SAVE = "save_connection"
    DISCONNECT = "disconnect"
