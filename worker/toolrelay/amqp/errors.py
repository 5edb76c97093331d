"""Says what is wrong with the broker, and what to do about it."""

import errno
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiormq

from toolrelay.amqp.connection import BROKER_FAULTS, Link, open_link
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings, without_password

_NOTHING_LISTENS = (
    "Nothing listens there. Start RabbitMQ or set TOOLRELAY_AMQP_URL; `toolrelay dev` starts one for you."
)


def describe_fault(fault: BaseException) -> str:
    match fault:
        case ConnectionRefusedError():
            return _NOTHING_LISTENS
        # For a name with several addresses, such as localhost, the event loop joins the faults in one text.
        case OSError() if f"[Errno {errno.ECONNREFUSED}]" in str(fault):
            return _NOTHING_LISTENS
        case socket.gaierror():
            return "The host's name is unknown. Check TOOLRELAY_AMQP_URL."
        case ssl.SSLCertVerificationError():
            return "The broker's certificate could not be verified. For a private authority, set TOOLRELAY_CA_FILE."
        case ssl.SSLError():
            return f"TLS failed ({fault.reason}). Check that the port is for amqps://, and any client certificate."
        case aiormq.ProbableAuthenticationError() | aiormq.AuthenticationError():
            return "The broker refused the user name or password. Check TOOLRELAY_AMQP_URL."
        case aiormq.InvalidFrameError() if "Connection.OpenOk" in str(fault):
            return "The virtual host does not exist, or this user may not use it. Check the path of TOOLRELAY_AMQP_URL."
    return str(fault) or type(fault).__name__


@asynccontextmanager
async def link_for_a_command(settings: Settings, role: str) -> AsyncIterator[Link]:
    """A command does not wait for a broker to come back: it says what is wrong."""
    try:
        async with open_link(settings.amqp_url, settings.ca_file, role) as link:
            yield link
    except BROKER_FAULTS as fault:
        raise ToolrelayError(f"The broker at {without_password(settings.amqp_url)}: {describe_fault(fault)}") from None
