"""The web server: the page's files, plotly.js from its package, and the board as JSON."""

import asyncio
import ipaddress
import os
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic_core import to_json

from semiblind.dashboard.board import Board
from semiblind.errors import UserError

_STATIC = Path(__file__).with_name("static")
_PLOTLY_JS = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))
# Named here because a system's own table may give a type under which modules do not run.
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# All answer without Kafka, because the page is then the place that says so.
_PROBES = ("/healthz", "/livez", "/readyz")
_HEADERS = {
    "Cache-Control": "no-cache",
    # plotly.js writes style attributes.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@contextmanager
def serving(board: Board, host: str, port: int, allowed_hosts: Iterable[str] = ()) -> Iterator[str]:
    """Serve from another thread as long as the block lasts; gives the page's address."""
    listener = _listen(host, port)
    runner = web.AppRunner(
        _application(board, {"localhost", host, *allowed_hosts}), shutdown_timeout=1
    )
    loop = asyncio.new_event_loop()
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    thread = threading.Thread(target=loop.run_forever, name="dashboard", daemon=True)
    thread.start()
    try:
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        yield f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _listen(host: str, port: int) -> socket.socket:
    # To a socket, no name means every interface.
    if not host:
        raise UserError("--host is empty; expected an address such as 127.0.0.1")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise UserError(
            f"cannot listen on {host}, port {port}: {cause.lower()}; "
            "choose another --host or --port (0 takes a free one)"
        ) from None


def _application(board: Board, host_names: set[str]) -> web.Application:
    host_names = {name.lower() for name in host_names}
    files = {f"/{path.name}": path for path in _STATIC.iterdir() if path.suffix in _TYPES}
    files |= {"/": files["/index.html"], "/plotly.min.js": _PLOTLY_JS}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in _PROBES and not _is_ours(request, host_names):
            raise web.HTTPForbidden(text="Unknown host name; name it with --allow-host.\n")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def state(request: web.Request) -> web.Response:
        body = to_json(board.view(time.time(), request.query), inf_nan_mode="null")
        response = web.Response(body=body, content_type="application/json")
        response.enable_compression()
        return response

    async def file(request: web.Request) -> web.FileResponse:
        path = files[request.path]
        return web.FileResponse(
            path, headers={"Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8"}
        )

    application = web.Application(middlewares=[guard])
    application.add_routes([web.get("/api/state", state)])
    application.add_routes(web.get(route, health) for route in _PROBES)
    application.add_routes(web.get(route, file) for route in files)
    return application


def _is_ours(request: web.Request, host_names: set[str]) -> bool:
    """Another site can point its own name at this address, and would then count as our origin."""
    try:
        name = request.url.host or ""
        return name in host_names or ipaddress.ip_address(name) is not None
    except ValueError:
        return False
