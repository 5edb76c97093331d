import configparser
import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml_rs
from aiohttp import ClientSession

from tests.support.published import DEPLOY
from toolrelay.amqp.topology import Queues
from toolrelay.core.calls import MAX_TURN_SECONDS
from toolrelay.core.settings import Settings
from toolrelay.local.install import find_or_install
from toolrelay.local.process import free_port

MAX_STOP = 10 + MAX_TURN_SECONDS
SETTINGS = {f"TOOLRELAY_{name.upper()}" for name in Settings.model_fields}
PASSWORDS = {"RABBITMQ_PASSWORD": "one", "LEDGER_PASSWORD": "two"}


def compose_config(tmp_path, **variables):
    (settings := tmp_path / "empty.env").touch()
    files = ("-f", "compose.yaml", "-f", "compose.ledger.yaml", "--env-file", settings, "--profile", "monitoring")
    command = [find_or_install("docker-compose", ">=2.20"), *files, "config", "--format", "json"]
    return subprocess.run(command, cwd=DEPLOY, env=variables, capture_output=True, text=True)


def test_compose_publishes_on_loopback_only_and_keeps_what_must_last(tmp_path):
    done = compose_config(tmp_path, **PASSWORDS)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert services["worker"]["environment"].keys() <= SETTINGS
    assert int(services["worker"]["stop_grace_period"].removesuffix("m0s")) * 60 > MAX_STOP
    assert all(services[name]["volumes"][0]["type"] == "volume" for name in ("rabbitmq", "ledger"))
    ledger = " ".join(services["ledger"]["command"])
    for option in ("requirepass two", "appendonly yes", "appendfsync always", "maxmemory-policy noeviction"):
        assert f"--{option}" in ledger


@pytest.mark.parametrize("name", PASSWORDS)
def test_compose_has_no_default_password(tmp_path, name):
    done = compose_config(tmp_path, **PASSWORDS | {name: ""})
    assert done.returncode != 0
    assert name in done.stderr


@pytest.fixture(scope="module")
def manifests():
    built = subprocess.check_output([find_or_install("kustomize", ">=5"), "build", DEPLOY], text=True)
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml_rs.loads(built)}


def test_the_manifests_fit_together_and_hold_no_secret(manifests):
    pod = manifests["Deployment", "toolrelay"]["spec"]["template"]["spec"]
    [container], scaler = pod["containers"], manifests["ScaledObject", "toolrelay"]["spec"]
    settings = manifests["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
    assert pod["terminationGracePeriodSeconds"] > MAX_STOP
    assert {each["name"] for each in container["env"]} | settings.keys() <= SETTINGS
    queues, counted = Queues(settings["TOOLRELAY_QUEUE"]), re.compile(scaler["triggers"][0]["metadata"]["queueName"])
    names = [queues.calls, *queues.waiting, queues.results, queues.dead, f"{queues.control}.5f3a"]
    assert list(filter(counted.search, names)) == [queues.calls, *queues.waiting]
    assert ("TriggerAuthentication", scaler["triggers"][0]["authenticationRef"]["name"]) in manifests
    assert f"\nUSER {pod['securityContext']['runAsUser']}:" in (DEPLOY / "Dockerfile").read_text()
    assert not {"Secret", "Service"} & {kind for kind, _ in manifests}


def mount(folder, files):
    """As the kubelet does: each file is a link through `..data` into a hidden folder."""
    (folder / "..2031").mkdir(parents=True)
    (folder / "..data").symlink_to("..2031")
    for name, text in files.items():
        (folder / "..2031" / name).write_text(text)
        (folder / name).symlink_to(f"..data/{name}")


async def test_a_worker_with_the_pod_s_files_passes_the_pod_s_and_the_image_s_probes(manifests, start_worker, tmp_path):
    pod = manifests["Deployment", "toolrelay"]["spec"]["template"]["spec"]
    [container], port = pod["containers"], free_port()
    folders = {each["name"]: tmp_path / each["mountPath"].lstrip("/") for each in container["volumeMounts"]}
    mount(folders["functions"], manifests["ConfigMap", pod["volumes"][0]["configMap"]["name"]]["data"])
    mount(folders["secrets"], {"STORE_KEY": "not-a-real-key"})
    values = {each["name"]: each.get("value") for each in container["env"]}
    paths = {name: tmp_path / values[f"TOOLRELAY_{name}"].lstrip("/") for name in ("FUNCTIONS", "SECRETS_DIR")}
    worker = await start_worker(**paths, HTTP_PORT=port)
    assert (await worker.logged("catalog.loaded"))["active"] == 1
    assert values["TOOLRELAY_HTTP_PORT"] == str(container["ports"][0]["containerPort"])
    async with ClientSession(f"http://127.0.0.1:{port}") as session:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert (await session.get(container[probe]["httpGet"]["path"])).status == 200

    [line] = [line for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line.startswith("HEALTHCHECK")]
    check = [sys.executable, *json.loads(line.partition(" CMD ")[2])[1:]]
    assert subprocess.run(check, env={"TOOLRELAY_HTTP_PORT": str(port)}).returncode == 0
    await worker.stop()
    assert subprocess.run(check, env={"TOOLRELAY_HTTP_PORT": str(port)}, capture_output=True).returncode == 1


def test_the_unit_waits_for_a_stop_and_is_not_root():
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(DEPLOY / "toolrelay@.service")
    assert unit.getint("Service", "TimeoutStopSec") > MAX_STOP
    assert unit.get("Service", "KillMode") == "mixed"
    assert unit["Service"]["User"] == "toolrelay"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not on the PATH")
def test_systemd_finds_no_error_in_the_unit(tmp_path):
    text = (DEPLOY / "toolrelay@.service").read_text().replace("/opt/toolrelay/bin/toolrelay", sys.executable)
    (unit := tmp_path / "toolrelay@8081.service").write_text(text)
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    assert "toolrelay" not in done.stderr
