"""A private SeaweedFS, whose S3 gateway checks SigV4."""

import json
from pathlib import Path

from toolrelay.local.install import find_or_install
from toolrelay.local.process import LOOPBACK, Process, free_port, is_listening, private_folder
from toolrelay.local.service import Service

ACCESS_KEY, SECRET_KEY = "AKIATOOLRELAYTESTKEY", "s3cret/of+the/test-server-0123456789"
_PARTS = "master", "volume", "filer", "s3"


class Seaweed(Service):
    @property
    def url(self):
        return f"http://{LOOPBACK}:{self.port}"

    def _prepare(self, resources):
        self._program = find_or_install("weed", ">=4.18,<5", "seaweedfs")
        self._folder = resources.enter_context(private_folder("seaweed"))
        keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self._grpc_ports = {part: free_port() for part in _PARTS}
        for part, port in self._grpc_ports.items():  # No flag moves these sockets, and a killed server leaves them.
            resources.callback(Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink, missing_ok=True)

    def _launch(self):
        flags = {
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "dir": ".",
            **{f"{part}.port": self.port if part == "s3" else free_port() for part in _PARTS},
            **{f"{part}.port.grpc": port for part, port in self._grpc_ports.items()},
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 8,
            "volume.max": 32,
            "volume.minFreeSpace": 0,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [self._program, "server", *(f"-{name}={value}" for name, value in flags.items())]
        server = Process("The private SeaweedFS", command, log=self._folder / "server.log", cwd=self._folder)
        server.wait_until(lambda: is_listening(self.port), hint="Fix what its log names.")
        return server
