"""The address that the MCP server listens on."""

from toolrelay.core.address import ListenAddress, parse_address
from toolrelay.core.errors import ToolrelayError

TOKEN_VARIABLE = "TOOLRELAY_MCP_TOKEN"


def read_address(text: str, token: str = "") -> ListenAddress:
    """From `[HOST:]PORT`. Only loopback goes without a token."""
    address = parse_address(text, token, TOKEN_VARIABLE)
    if not address.is_loopback and not address.token:
        raise ToolrelayError(
            f"{address.host} is not a loopback address, so others could call your functions there. "
            f"Set {TOKEN_VARIABLE} to a long random secret, or give only the port."
        )
    return address
