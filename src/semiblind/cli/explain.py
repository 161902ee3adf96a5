"""`semiblind model explain`."""

import textwrap
from typing import Annotated

import typer

from semiblind.apps import APPS, find_app
from semiblind.cli.options import AsJson, with_settings
from semiblind.cli.output import printable, show, show_json
from semiblind.kafka.settings import KafkaSettings

_COLUMNS = 88


@with_settings
def explain(
    name: Annotated[str, typer.Argument(metavar="APP", help=f"{' or '.join(APPS)}.")],
    scope: Annotated[str, typer.Argument(help="The cluster or site.")],
    kafka: KafkaSettings,
    as_json: AsJson = False,
) -> None:
    """Say why a scope is doing badly, from the last hour of its metrics."""
    from semiblind.explain import common, evidence

    summary, findings = common.explain(evidence.gather(kafka, find_app(name), scope))
    if as_json:
        listed = [finding._asdict() for finding in findings]
        return show_json({"app": name, "scope": scope, "summary": summary, "findings": listed})
    show(_wrapped(summary))
    for kind, fact, advice in findings:
        show("", f"{kind}:", _wrapped(fact, "  "), _wrapped(advice, "  "))
    return None if findings else show("Nothing points to a fault.")


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.indent(textwrap.fill(printable(text), _COLUMNS, break_on_hyphens=False), indent)
