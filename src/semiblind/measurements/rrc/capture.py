"""F1AP captures: as a gNB writes them, or as tcpdump takes them between its CU and its DUs."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from cachetools import LRUCache

from semiblind.errors import UserError
from semiblind.measurements.rrc import asn1
from semiblind.measurements.rrc.messages import DAMAGED, Message, Notes, Sent
from semiblind.measurements.rrc.standard import NEEDED, STARTING

HINT = "Expected a capture of F1AP, with ciphering off (nea0); see docs/testbed.md"
MAX_PACKET_BYTES = 1024 * 1024

_PCAPNG = bytes.fromhex("0a0d0d0a")
_PCAP = [bytes.fromhex(magic)[::order] for magic in ("a1b2c3d4", "a1b23c4d") for order in (1, -1)]
_EXPORTED_PDU, _OLD_SRSRAN = 252, 154
_DISSECTOR_TAG = 12
_F1AP_PORT, _F1AP_PROTOCOL = 38472, 62
_FIRST_PART, _LAST_PART = 2, 1
_REMEMBERED_CHUNKS = 4096

_CU_ID, _DU_ID, _RRC, _BEARER = 40, 41, 50, 64
_TRANSFERS = {"UL": (13, "ULRRCMessageTransfer"), "DL": (12, "DLRRCMessageTransfer")}

_CUT = "The capture is cut off or damaged at packet {:,}; the packets before it were read."
_CIPHERED = "Left out {:,} RRC message(s) that could not be decoded, as when they are ciphered."


def recognises(head: bytes) -> bool:
    """pcap or pcapng."""
    return head[:4] in (_PCAPNG, *_PCAP)


def read(stream: BinaryIO, source: str, notes: Notes) -> Iterator[Message]:
    """Every RRC message that bears on measurements."""
    asn1.require(f"reading the capture {source}")
    for time_s, peer, pdu in _f1ap_pdus(stream, source, notes):
        if (decoded := asn1.decode_f1ap(pdu)) is None:
            notes.add(DAMAGED)
            continue
        name, elements = decoded
        if not elements.keys() >= {_CU_ID, _DU_ID, _RRC}:
            continue
        context = f"{peer}ue{elements[_CU_ID]}-{elements[_DU_ID]}"
        channel = "UL-DCCH" if name == _TRANSFERS["UL"][1] else "DL-DCCH"
        if elements.get(_BEARER) == 0:
            # Bearer 0 carries only the first answer to a UE that has just arrived.
            yield Message(time_s, context, STARTING[0], None)
        elif (message := asn1.decode_rrc(channel, asn1.without_pdcp(elements[_RRC]))) is None:
            notes.add(_CIPHERED)
        elif message[0] in NEEDED:
            yield Message(time_s, context, *message)


class _Bounded:
    """A damaged length must not make dpkt read gigabytes at once."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_PACKET_BYTES:
            raise ValueError("a length is out of range")
        data = self._stream.read(size)
        if 0 < len(data) < size:
            raise ValueError("it ends early")
        return data


def _f1ap_pdus(stream: BinaryIO, source: str, notes: Notes) -> Iterator[tuple[float, str, bytes]]:
    """Time, a prefix that tells the DUs apart, and an F1AP message."""
    import dpkt

    faults = (ValueError, struct.error, dpkt.Error)
    library = dpkt.pcapng if stream.read(4) == _PCAPNG else dpkt.pcap
    stream.seek(0)
    try:
        packets = library.Reader(_Bounded(stream))
    except faults as error:
        raise UserError(f"{source}: the capture's header is cut off or damaged") from error
    link_type, count = packets.datalink(), 0
    sctp = None if link_type in (_EXPORTED_PDU, _OLD_SRSRAN) else _Sctp(link_type, source, notes)
    try:
        for time_s, packet in packets:
            if sctp is not None:
                yield from ((float(time_s), *each) for each in sctp.messages(packet))
            elif pdu := _exported_f1ap(packet) if link_type == _EXPORTED_PDU else packet:
                yield float(time_s), "", pdu
            count += 1
    except faults:
        notes.add(_CUT, count + 1)


def _exported_f1ap(packet: bytes) -> bytes | None:
    """Wireshark's exported PDU: tags with their lengths, of which the last is 0, then the PDU."""
    at, dissector = 0, b""
    while at + 4 <= len(packet):
        tag, length = struct.unpack_from("!HH", packet, at)
        at += 4 + length
        if tag == _DISSECTOR_TAG:
            dissector = packet[at - length : at].rstrip(b"\0")
        elif tag == 0:
            return packet[at:] if dissector == b"f1ap" else None
    return None


class _Sctp:
    """F1AP messages from frames: once each, however often sent, and with their parts joined."""

    def __init__(self, link_type: int, source: str, notes: Notes) -> None:
        import dpkt

        def bare_ip(frame: bytes) -> Any:
            return (dpkt.ip6.IP6 if frame[:1] >= b"\x60" else dpkt.ip.IP)(frame)

        frames = {1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}
        frames |= dict.fromkeys((0, 108), dpkt.loopback.Loopback)
        frames |= dict.fromkeys((101, 228, 229), bare_ip)
        if link_type not in frames:
            raise UserError(f"{source} has link type {link_type}. {HINT}")
        self._frame, self._dpkt, self._notes = frames[link_type], dpkt, notes
        self._seen: LRUCache[tuple[int, int], None] = LRUCache(_REMEMBERED_CHUNKS)
        self._parts: dict[int, tuple[int, bytes]] = {}
        """By sender: the next part's sequence number, and the message so far."""
        self._peers: dict[frozenset[Any], str] = {}

    def messages(self, frame: bytes) -> Iterator[tuple[str, bytes]]:
        try:
            ip, sctp = None, self._frame(frame)
        except (self._dpkt.Error, struct.error, IndexError):
            return
        while isinstance(sctp, self._dpkt.Packet) and not isinstance(sctp, self._dpkt.sctp.SCTP):
            ip, sctp = sctp, sctp.data
        if ip is None or not isinstance(sctp, self._dpkt.sctp.SCTP):
            return
        for chunk in sctp.chunks:
            if chunk.type != self._dpkt.sctp.DATA or len(chunk.data) < 12:
                continue
            number, _, _, protocol = struct.unpack_from("!IHHI", chunk.data)
            is_f1ap = protocol == _F1AP_PROTOCOL or _F1AP_PORT in (sctp.sport, sctp.dport)
            if is_f1ap and (pdu := self._join(sctp.vtag, number, chunk.flags, chunk.data[12:])):
                ends = frozenset([(ip.src, sctp.sport), (ip.dst, sctp.dport)])
                yield self._peers.setdefault(ends, f"du{len(self._peers)}-"), pdu

    def _join(self, sender: int, number: int, flags: int, part: bytes) -> bytes | None:
        if (sender, number) in self._seen:
            return None
        self._seen[sender, number] = None
        expected, before = self._parts.pop(sender, (None, b""))
        if flags & _FIRST_PART:
            self._notes.add(DAMAGED, expected is not None)
            before = b""
        elif number != expected or len(before) > MAX_PACKET_BYTES:
            self._notes.add(DAMAGED, flags & _LAST_PART)
            return None
        if flags & _LAST_PART:
            return before + part
        self._parts[sender] = (number + 1) % 2**32, before + part
        return None


def write(messages: Iterable[Sent], path: Path) -> None:
    """As OCUDU does, with no ciphering. PDCP's sequence numbers and integrity codes are zero."""
    import dpkt

    heading = struct.pack("!HH4sI", _DISSECTOR_TAG, 4, b"f1ap", 0)
    with path.open("wb") as file:
        packets = dpkt.pcap.Writer(file, snaplen=65_535, linktype=_EXPORTED_PDU)
        for sent in messages:
            rrc = bytes(asn1.PDCP_HEADER_BYTES) + asn1.encode_rrc(sent) + bytes(asn1.PDCP_MAC_BYTES)
            elements = {
                _CU_ID: ("GNB-CU-UE-F1AP-ID", sent.context),
                _DU_ID: ("GNB-DU-UE-F1AP-ID", sent.context),
                _BEARER: ("SRBID", 1),
                _RRC: ("RRCContainer", rrc),
            }
            pdu = asn1.encode_f1ap(*_TRANSFERS[sent.channel[:2]], elements)
            packets.writepkt(heading + pdu, sent.time_s)
