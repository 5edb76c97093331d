"""Broker errors as messages that name the cause and the fix."""

import errno
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiormq

from toolrelay.amqp.connection import BROKER_ERRORS, AmqpConnection, open_connection
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings, without_password

_CONNECTION_REFUSED = (
    "Nothing listens there. Start RabbitMQ or set TOOLRELAY_AMQP_URL; `toolrelay dev` starts one for you."
)


def describe_error(error: BaseException) -> str:
    match error:
        case ConnectionRefusedError():
            return _CONNECTION_REFUSED
        # For a name with several addresses, such as localhost, the event loop joins the errors in one text.
        case OSError() if f"[Errno {errno.ECONNREFUSED}]" in str(error):
            return _CONNECTION_REFUSED
        case socket.gaierror():
            return "The host's name is unknown. Check TOOLRELAY_AMQP_URL."
        case ssl.SSLCertVerificationError():
            return "The broker's certificate could not be verified. For a private authority, set TOOLRELAY_CA_FILE."
        case ssl.SSLError():
            return f"TLS failed ({error.reason}). Check that the port is for amqps://, and any client certificate."
        case aiormq.ProbableAuthenticationError() | aiormq.AuthenticationError():
            return "The broker refused the user name or password. Check TOOLRELAY_AMQP_URL."
        case aiormq.InvalidFrameError() if "Connection.OpenOk" in str(error):
            return "The virtual host does not exist, or this user may not use it. Check the path of TOOLRELAY_AMQP_URL."
    return str(error) or type(error).__name__


@asynccontextmanager
async def connect_for_command(settings: Settings, role: str) -> AsyncIterator[AmqpConnection]:
    """A command does not wait for a broker to come back: it says what is wrong."""
    try:
        async with open_connection(settings.amqp_url, settings.ca_file, role) as connection:
            yield connection
    except BROKER_ERRORS as error:
        raise ToolrelayError(f"The broker at {without_password(settings.amqp_url)}: {describe_error(error)}") from None
