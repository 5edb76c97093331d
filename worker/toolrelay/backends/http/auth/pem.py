"""Private keys in PEM, and the failure for one that cannot be used."""

from functools import lru_cache
from typing import TYPE_CHECKING

from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.functions.spec import Parameter
from toolrelay.functions.supplied import supplied_value_error
from toolrelay.functions.templates import Template

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes


def pem_bytes(text: str) -> bytes:
    r"""A PEM that was copied out of JSON, or into a variable, has \n or \r\n for its line breaks."""
    return text.replace("\\r", "").replace("\\n", "\n").encode(errors="replace")


@lru_cache(maxsize=1024)
def private_key(text: str) -> "PrivateKeyTypes":
    """Slow, so it runs in a thread. Raises `ValueError` with what is wrong, which never quotes the text."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        return load_pem_private_key(pem_bytes(text), password=None)
    except TypeError:
        raise ValueError("is a private key with a passphrase, and should have none") from None
    except (ValueError, UnsupportedAlgorithm):
        if "OPENSSH PRIVATE KEY" in text:
            raise ValueError("is in OpenSSH's format, and should be PEM, as `openssl genpkey` writes it") from None
        if "PRIVATE KEY-----" in text:
            raise ValueError("is a malformed PEM: its private key is cut off, changed or of an unknown kind") from None
        raise ValueError("should be a private key in PEM, with its BEGIN and END lines") from None


def unusable(key: str, template: str, parameters: dict[str, Parameter], why: object) -> CallFailed:
    """Names the secret that filled this key of the file, if one did."""
    filled_from = (parameters[each.name] for each in Template.parse(template).placeholders)
    if parameter := next((each for each in filled_from if not each.is_from_model), None):
        return supplied_value_error(parameter, str(why))
    return CallFailed(Outcome.AUTH_FAILED, f"The function's '{key}' {why}. The operator has to fix it.")
