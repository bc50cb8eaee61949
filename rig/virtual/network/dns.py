"""The virtual network's DNS server, which has one address for every name."""

from ipaddress import IPv4Address

from dnslib import QTYPE, RR, A, DNSError, DNSRecord

_TIME_TO_LIVE = 300


def answer(request: bytes, address: IPv4Address) -> tuple[bytes, bytes] | None:
    """The name that was asked for, and the reply."""
    try:
        query = DNSRecord.parse(request)
    except DNSError:
        return None
    if not query.questions:
        return None
    reply = query.reply()
    if query.q.qtype == QTYPE.A:
        reply.add_answer(RR(query.q.qname, rdata=A(str(address)), ttl=_TIME_TO_LIVE))
    return b".".join(query.q.qname.label), bytes(reply.pack())
