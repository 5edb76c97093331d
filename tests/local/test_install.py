"""Installing, with no network: the channel is out of reach, or the download is replaced."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolrelay.core.errors import ToolrelayError
from toolrelay.local import install
from toolrelay.local.process import free_port


@pytest.fixture
def downloads(monkeypatch):
    """The prefixes that were downloaded into."""
    prefixes = []

    async def download(prefix, versions):
        prefixes.append(prefix)
        await asyncio.sleep(0.05)  # Long enough for a second installer to arrive.
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / prefix.name).touch()

    monkeypatch.setattr(install, "_solve_and_link", download)
    return prefixes


def test_the_program_on_the_path_is_preferred(tmp_path, monkeypatch):
    program = tmp_path / "valkey-server"
    program.touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert install.find_or_install("valkey-server", ">=8") == program


def test_installers_that_start_together_download_once(tmp_path, downloads):
    prefix = tmp_path / "server"
    with ThreadPoolExecutor() as pool:
        list(pool.map(install._install, [prefix] * 3, ["*"] * 3))
    assert downloads == [prefix]


def test_an_interrupted_install_is_done_again(tmp_path, downloads):
    prefix = tmp_path / "server"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin" / "server").write_text("half of it")
    install._install(prefix, "*")
    assert downloads == [prefix]
    assert (prefix / "bin" / "server").read_text() == ""


def test_without_a_network_the_error_names_both_fixes(tmp_path, monkeypatch):
    for variable in ("PATH", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    for variable in ("NO_PROXY", "no_proxy", "https_proxy"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(ToolrelayError, match=r"(?s)not on the PATH.*needs the network.*package manager"):
        install.find_or_install("valkey-server", ">=8")
