"""Where a client's calls go."""

import ipaddress
import socket

from grpc import StatusCode

from gemmd._error import Error, invalid


class Address:
    """HOST:PORT, where a name may stand for several replicas; a list of those with commas between; or one of
    gRPC's own targets, such as dns:///HOST:PORT. gRPC takes only numbers in a list, so its names are resolved
    here.
    """

    def __init__(self, text: str) -> None:
        if text.startswith(("http://", "https://", "grpc://")):
            raise invalid(f"address must be HOST:PORT, not the URL {text!r}")
        bare = text.removeprefix("dns:///").removeprefix("ipv4:").removeprefix("ipv6:")
        self._text = self.target = text
        self._endpoints = [] if "/" in bare else [entry.strip() for entry in bare.split(",")]
        # What certificates must be valid for. Empty leaves it to gRPC.
        self.authority = self._endpoints[0] if self._endpoints else ""
        self.is_list = len(self._endpoints) > 1
        # Whether traffic is sure to stay on this machine.
        self.is_loopback = bare == text and bool(self._endpoints) and all(map(_is_loopback, self._endpoints))
        # Whether it can never stand for more than one server or proxy.
        host = _host(self.authority)
        self.is_single = not self.is_list and (host == "localhost" or _ip(host) is not None)
        if self.is_list:
            self._resolve_list()

    def __str__(self) -> str:
        return self._text

    def count_replicas(self) -> int:
        """Those that are known now, and at least one. A proxy counts as one. It may wait for DNS."""
        if self.is_list:
            return len(self._endpoints)
        return 1 if self.is_single or not self._endpoints else len(_resolve(self.authority)) or 1

    def _resolve_list(self) -> None:
        found: set[str] = set()
        for endpoint in self._endpoints:
            if not endpoint.rpartition(":")[2].isdigit():
                raise invalid(f"{endpoint!r} in the list of replicas is not HOST:PORT")
            if not (resolved := _resolve(endpoint)):
                raise Error(StatusCode.UNAVAILABLE, f"cannot resolve {endpoint!r}")
            found |= resolved
        scheme, *others = {"ipv6:" if each.startswith("[") else "ipv4:" for each in found}
        if others:
            raise invalid(f"the replicas in {self._text!r} must be all IPv4 or all IPv6")
        self._endpoints = sorted(found)
        self.target = scheme + ",".join(self._endpoints)


def _host(endpoint: str) -> str:
    return endpoint.rpartition(":")[0].strip("[]")


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(endpoint: str) -> bool:
    ip = _ip(host := _host(endpoint))
    return ip.is_loopback if ip else host == "localhost"


def _resolve(endpoint: str) -> set[str]:
    """A host with both kinds of address is still one replica, so IPv6 counts only where there is no IPv4."""
    host, port = _host(endpoint), endpoint.rpartition(":")[2]
    try:
        ips = {host} if _ip(host) else {str(each[4][0]) for each in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return set()
    return {f"{ip}:{port}" for ip in ips if ":" not in ip} or {f"[{ip}]:{port}" for ip in ips}
