"""Builds the Go peer from Debian's packages, with no network."""

import os
import shutil
import subprocess
from pathlib import Path

from bench.contenders import Contender
from toolrelay.core.errors import ToolrelayError

PACKAGES = "golang-go and golang-github-rabbitmq-amqp091-go-dev"
_SOURCE = Path(__file__).parent / "peers" / "go_worker.go"
_GOPATH = Path("/usr/share/gocode")


def build_go_peer(folder: Path) -> Contender | None:
    """None where Go or its AMQP library is missing."""
    if not (shutil.which("go") and (_GOPATH / "src/github.com/rabbitmq/amqp091-go").is_dir()):
        return None
    program = str(folder / "go_worker")
    environment = os.environ | {"GO111MODULE": "off", "GOPATH": str(_GOPATH), "CGO_ENABLED": "0"}
    built = subprocess.run(["go", "build", "-o", program, _SOURCE], env=environment, capture_output=True, text=True)
    if built.returncode:
        raise ToolrelayError(f"The Go peer did not build:\n{built.stderr}")
    return Contender("Go", (program,))
