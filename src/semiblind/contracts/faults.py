"""Says in words why a message is unusable."""

from pydantic import ValidationError

from semiblind.contracts.beams import BEAM_PATTERN


def explain(error: ValidationError) -> str:
    """The first few faults, each with its field."""
    faults = []
    for fault in error.errors(include_url=False, include_input=False, include_context=False)[:3]:
        where, what = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "string_pattern_mismatch" and BEAM_PATTERN in what:
            what = "expected <site>/<beam>, such as s0/12"
        faults.append(f"{where}: {what}" if where else what)
    more = error.error_count() - len(faults)
    return "; ".join(faults) + (f"; and {more} more" if more else "")
