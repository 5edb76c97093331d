"""The `run`, `dev` and `demo` commands."""

import sys
from functools import partial
from typing import TYPE_CHECKING

from toolrelay.cli.clients import for_a_developer
from toolrelay.cli.options import CONSOLE, WORKER, CatalogPath, ConsoleAddress, at_path, with_settings

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings


@with_settings(*WORKER)
def run(settings: "Settings", path: CatalogPath = None) -> None:
    """Run a worker. SIGTERM or Ctrl-C stops it cleanly."""
    from toolrelay.catalog.modules import require_modules
    from toolrelay.worker.process import run_worker

    require_modules(settings)
    run_worker(at_path(settings, path))


@with_settings(*(name for name in WORKER if name != "amqp_url"), *CONSOLE)
def dev(settings: "Settings", path: CatalogPath = None, http: ConsoleAddress = "0") -> None:
    """Run a worker on a private RabbitMQ, with the console, and print their URLs."""
    from toolrelay.catalog.files import find_files
    from toolrelay.catalog.modules import has_files, require_modules
    from toolrelay.console.process import open_site, serve_beside_worker
    from toolrelay.local.rabbitmq import RabbitMQ
    from toolrelay.worker.process import run_worker

    settings = for_a_developer(at_path(settings, path))
    require_modules(settings)
    if has_files(settings):
        find_files(settings.functions)  # A mistyped path should not have to wait for a broker.
    site = open_site(settings, http)
    print("Starting a private RabbitMQ…", file=sys.stderr)
    with RabbitMQ() as broker:
        print(f"It ends with this command. Publish to the queue {settings.queue} at:", file=sys.stderr)
        print(f"TOOLRELAY_AMQP_URL={broker.url}", file=sys.stderr)
        print(f"The console is at {site.url}", file=sys.stderr, flush=True)
        console = partial(serve_beside_worker, site)
        run_worker(settings.model_copy(update={"amqp_url": broker.url}), has_own_store=True, companion=console)


def demo() -> None:
    """See a model's turn answered by two workers on a private RabbitMQ."""
    from toolrelay.cli.demo import run_demo

    run_demo()
