import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from string import Template

import pytest
import yaml_rs
from aiohttp import ClientSession

from tests.support import function, plain_call, until
from tests.support.agent import open_agent
from tests.support.published import DEPLOY
from toolrelay.core.outcomes import Outcome
from toolrelay.local.install import find_or_install
from toolrelay.local.process import Process, free_port
from toolrelay.local.rabbitmq import RabbitMQ

MONITORING = DEPLOY / "monitoring"
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())


def read_yaml(name):
    return yaml_rs.loads((MONITORING / name).read_text())


RULES = [rule for group in read_yaml("alerts.yaml")["groups"] for rule in group["rules"]]


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on the PATH, and conda-forge has none")
@pytest.mark.parametrize("command", ["check config prometheus.yml", "test rules alerts.test.yaml"])
def test_promtool_passes(command):
    done = subprocess.run(["promtool", *command.split()], cwd=MONITORING, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_case_that_fires_it_and_names_only_real_outcomes():
    cases = [case for test in read_yaml("alerts.test.yaml")["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == {rule["alert"] for rule in RULES}
    named = "|".join(re.findall(r'outcome=~?"(.*?)"', "".join(rule["expr"] for rule in RULES)))
    assert set(named.split("|")) <= set(Outcome)


class RabbitMQWithMetrics(RabbitMQ):
    def __init__(self):
        self.metrics_port = free_port()
        settings = {"prometheus.tcp.ip": "127.0.0.1", "prometheus.tcp.port": self.metrics_port}
        super().__init__("\n".join(f"{name} = {value}" for name, value in settings.items()))

    def _prepare(self, resources):
        super()._prepare(resources)
        (self._folder / "enabled_plugins").write_text("[rabbitmq_prometheus].\n")


@contextmanager
def running_prometheus(folder, **ports):
    """On the published configuration, but quicker, and with its jobs pointed at these ports on loopback."""
    config = read_yaml("prometheus.yml")
    config["global"] = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    config["rule_files"] = [str(MONITORING / name) for name in config["rule_files"]]
    for job in config["scrape_configs"]:
        job.pop("dns_sd_configs", None)
        job["static_configs"] = [{"targets": [f"127.0.0.1:{ports[job['job_name']]}"]}]
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    flags = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}")
    server = Process("Prometheus", [find_or_install("prometheus", ">=2.34"), *flags], log=folder / "log", cwd=folder)
    try:
        server.wait_until(lambda: "Server is ready" in server.output(), hint="")
        yield f"http://{address}"
    finally:
        server.kill()


async def test_prometheus_scrapes_a_worker_and_every_panel_has_data(start_worker, api, tmp_path, queue):
    variables = {"function": ".*", "queue": queue, "__rate_interval": "1m"}
    panels = [
        Template(each["expr"]).substitute(variables) for panel in DASHBOARD["panels"] for each in panel["targets"]
    ]
    queries = " ".join([*panels, *(rule["expr"] for rule in RULES), json.dumps(DASHBOARD["templating"])])
    metrics = set(re.findall(r"\b(?:toolrelay|rabbitmq|process)_\w+", queries))
    functions = (
        function("read", api.on("/read", 503, {"ok": True})),
        function("write", api.on("/write", 504), method="POST", circuitBreaker={"failures": 1, "cooldown": 600}),
    )
    node, port = RabbitMQWithMetrics(), free_port()
    # Prometheus starts first: it takes 5 s to turn to its targets.
    with running_prometheus(tmp_path, toolrelay=port, rabbitmq=node.metrics_port) as url, node:
        worker = await start_worker(*functions, AMQP_URL=node.url, HTTP_PORT=port)
        async with open_agent(node.url, queue) as agent, ClientSession(url, raise_for_status=True) as session:
            assert (await agent.ask([plain_call("read"), plain_call("write")])).outcome == "ok,outcome_unknown"

            async def ask(path, **query):
                return (await (await session.get(f"/api/v1/{path}", params=query)).json())["data"]

            async def found(query):
                return (await ask("query", query=query))["result"]

            await until(lambda: found('ALERTS{alertname="ToolrelayOutcomeUnknown", function="write"}'))
            for query in (*metrics, *panels):
                await until(lambda query=query: found(query))
            assert len(metrics) >= 12
            [calls] = await found("sum(toolrelay_calls_total)")
            assert calls["value"][1] == "2"
            rules = [rule for group in (await ask("rules"))["groups"] for rule in group["rules"]]
            assert [rule["health"] for rule in rules] == ["ok"] * len(RULES)
        await worker.stop()
