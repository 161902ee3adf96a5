"""`semiblind dashboard`."""

import os
import signal

from semiblind.cli.options import with_settings
from semiblind.dashboard.settings import DashboardSettings
from semiblind.kafka.settings import KafkaSettings


@with_settings
def dashboard(kafka: KafkaSettings, page: DashboardSettings) -> None:
    """Serve a live web page of accuracy, traffic and dead letters."""
    # There is nothing to save, and confluent-kafka loses an exception raised inside its callbacks.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))

    from semiblind.dashboard.board import Board
    from semiblind.dashboard.feed import feed
    from semiblind.dashboard.server import serving

    board = Board()
    with serving(board, page.dashboard_host, page.dashboard_port, page.dashboard_allow_host) as url:
        print(f"Dashboard: {url}", flush=True)
        feed(kafka, board)
