"""RRC (TS 38.331) and F1AP (TS 38.473) to and from bytes, through pycrate."""

import logging
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from semiblind.errors import UserError
from semiblind.measurements.rrc.messages import Sent, as_json

PDCP_HEADER_BYTES, PDCP_MAC_BYTES = 2, 4

# pycrate logs each field that it does not know. We count what cannot be decoded instead.
logging.getLogger("pycrate.asn1rt").disabled = True


@cache
def installed() -> bool:
    """Whether the extra `rrc` is there."""
    return all(map(find_spec, ("pycrate_asn1dir", "dpkt")))


def require(purpose: str) -> None:
    """UserError if the extra `rrc` is not there."""
    if not installed():
        raise UserError(f"{purpose} needs pycrate and dpkt; run pip install 'semiblind[rrc]'")


@cache
def _definition(name: str) -> Any:
    """Imported on first use, as that takes most of a second."""
    if name == "F1AP-PDU":
        return import_module("pycrate_asn1dir.F1AP").F1AP_PDU_Descriptions.F1AP_PDU
    rrc = import_module("pycrate_asn1dir.RRCNR").NR_RRC_Definitions
    return getattr(rrc, name.replace("-", "_"))


def _decode(definition: Any, data: bytes, aligned: bool = False) -> Any:
    """None unless the bytes are one whole value: ciphered ones often start like a message."""
    from pycrate_core.charpy import Charpy

    bits = Charpy(data)
    try:
        (definition.from_aper if aligned else definition.from_uper)(bits)
    except Exception:  # On bad input pycrate also fails assertions, and indexes out of range.
        return None
    return None if bits.len_bit() else definition.get_val()


def decode_rrc(channel: str, data: bytes) -> tuple[str, Any] | None:
    """The name and body of a message in UPER on a channel such as `UL-DCCH`, if it is one."""
    value = _decode(_definition(f"{channel}-Message"), data)
    if value is None:
        return None
    group, chosen = value["message"]
    return (chosen[0], as_json(chosen[1])) if group == "c1" else (group, None)


def encode_rrc(message: Sent) -> bytes:
    """In UPER."""
    return bytes(_definition(f"{message.channel}-Message").to_uper(message.value))


def without_pdcp(pdu: bytes) -> bytes:
    """The RRC message in a PDCP PDU of a signalling bearer (TS 38.323, 6.2.2.1)."""
    return pdu[PDCP_HEADER_BYTES:-PDCP_MAC_BYTES]


@lru_cache(maxsize=64)
def decode_octets(name: str, hexadecimal: str) -> Any:
    """A value of this type that a log shows only as octets. Empty if it cannot be decoded."""
    return as_json(_decode(_definition(name), bytes.fromhex(hexadecimal)) or {})


def decode_f1ap(data: bytes) -> tuple[str, dict[int, Any]] | None:
    """A message's name, and its information elements by id."""
    pdu = _decode(_definition("F1AP-PDU"), data, aligned=True)
    if pdu is None:
        return None
    name, content = pdu[1].get("value", ("", None))
    elements = content.get("protocolIEs", ()) if isinstance(content, dict) else ()
    return name, {element["id"]: element["value"][1] for element in elements}


def encode_f1ap(procedure: int, name: str, elements: dict[int, tuple[str, Any]]) -> bytes:
    """An initiating message, from each element's type and value by id."""
    listed = [{"id": id_, "criticality": "reject", "value": v} for id_, v in elements.items()]
    value = name, {"protocolIEs": listed}
    message = {"procedureCode": procedure, "criticality": "ignore", "value": value}
    return bytes(_definition("F1AP-PDU").to_aper(("initiatingMessage", message)))
