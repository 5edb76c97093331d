import pytest
import valkey

from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import is_listening
from toolrelay.local.valkey import Valkey


@pytest.mark.parametrize("end", [Valkey.stop, Valkey.kill])
def test_a_server_comes_back_on_its_port_with_its_data(end):
    with Valkey() as server, valkey.from_url(server.url) as client:
        client.set("claim", "held")
        end(server)
        assert not is_listening(server.port)
        server.start()
        assert client.get("claim") == b"held"
    assert not is_listening(server.port)


def test_a_server_wants_its_password_and_stays_on_loopback():
    with Valkey() as server, valkey.from_url(server.url) as client:
        assert client.config_get("bind") == {"bind": "127.0.0.1"}
        with pytest.raises(valkey.AuthenticationError):
            valkey.Valkey("127.0.0.1", server.port).ping()


def test_a_server_does_not_start_outside_its_block():
    with pytest.raises(ToolrelayError, match="`with` block"):
        Valkey().start()
