"""Serves the probes and /metrics."""

import logging

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder

from semiblind.errors import UserError
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.series import Series
from semiblind.stream_apps.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)


async def serve_http(monitor: Monitor, settings: WorkerSettings) -> None:
    """Start listening on the running loop, so that a stuck worker answers nothing."""
    registry = CollectorRegistry()
    registry.register(Series(monitor))
    ProcessCollector(registry=registry)

    async def livez(_: web.Request) -> web.Response:
        return web.json_response({"status": "alive"})

    async def healthz(_: web.Request) -> web.Response:
        health = monitor.health()
        return web.json_response(health, status=200 if health["status"] == "ok" else 503)

    async def metrics(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(registry), headers={"Content-Type": content_type})

    app = web.Application()
    routes = {"/livez": livez, "/readyz": healthz, "/healthz": healthz, "/metrics": metrics}
    app.add_routes([web.get(path, handler) for path, handler in routes.items()])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    host, chosen = settings.http_host, settings.http_port
    # A second worker on one machine should start without any settings.
    for port in [monitor.app.http_port, 0] if chosen is None else [chosen]:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            problem = f"cannot listen on {host}:{port}: {error.strerror}"
        else:
            address, port = runner.addresses[0][:2]
            address = f"[{address}]" if ":" in address else address
            log.info("health and metrics at http://%s:%d/healthz", address, port)
            return
    raise UserError(f"{problem}. Set --http-host or --http-port.")
