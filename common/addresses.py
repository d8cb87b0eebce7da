"""The address guard: which IP addresses a source may connect to."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from common.scope import Scope
from common.source import Reach, Source
from common.urls import host_and_port

# IPv6 ranges whose last 32 bits are an IPv4 address: mapped, translated, compatible and NAT64.
_EMBEDDING = [
    ip_network(prefix)
    for prefix in ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96", "64:ff9b:1::/48")
]
_THIS_NETWORK = ip_network("0.0.0.0/8")


def lookup(host: str) -> list[str]:
    """Return a host's addresses, the preferred one first. Raises OSError if it has none."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except UnicodeError as error:
        raise OSError(f"{host} is not a valid host name") from error
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def reach_of(address: str) -> Reach | None:
    """Classify an IP address. None stands for those that are never fetched from."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address) and not ip.is_loopback:
        if any(ip in network for network in _EMBEDDING):
            ip = IPv4Address(int(ip) & 0xFFFFFFFF)
        elif ip.is_site_local:
            return "private"
        else:
            ip = ip.sixtofour or (ip.teredo[1] if ip.teredo else ip)
    if ip.is_loopback:
        return "loopback"
    if ip.is_link_local or ip.is_multicast or ip.is_reserved or ip in _THIS_NETWORK:
        return None
    return "public" if ip.is_global else "private"


def may_connect(source: Source, url: str, address: str) -> bool:
    """May this source fetch `url` from `address`, which the URL's host resolves to?"""
    reach = reach_of(address)
    if reach == "public":
        return True
    if reach is None or source.reach == "public" or not Scope(source).is_home(url):
        return False
    if reach == "private":
        return True
    return source.reach == "loopback" and host_and_port(url)[1] == host_and_port(source.seed)[1]
