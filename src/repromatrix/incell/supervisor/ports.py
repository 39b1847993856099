"""The fixed TCP ports that a repro listens on, as /proc shows them. This also sees those that native code opened."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from ..probe.files import read_text

# A socket's states in /proc/net/tcp.
_LISTENING = "0A"
_CLOSING = ("05", "06")  # FIN_WAIT2 and TIME_WAIT, which last a minute
_USUAL_EPHEMERAL_RANGE = "32768 60999"


def fixed_listening_ports(pids: list[int]) -> set[int]:
    """Return the ports, leaving out those that the kernel may have chosen."""
    sockets = _sockets_of(pids)
    if not sockets:
        return set()
    ephemeral_range = read_text("/proc/sys/net/ipv4/ip_local_port_range") or _USUAL_EPHEMERAL_RANGE
    lowest, highest = map(int, ephemeral_range.split())
    ports = set()
    for port, state, inode in _tcp_sockets():
        if state == _LISTENING and f"socket:[{inode}]" in sockets and not lowest <= port <= highest:
            ports.add(port)
    return ports


def any_lingers(ports: set[int]) -> bool:
    """Whether a closed connection still holds one of the ports. Only a socket with SO_REUSEADDR can bind to it."""
    return bool(ports) and any(port in ports and state in _CLOSING for port, state, _ in _tcp_sockets())


def _tcp_sockets() -> Iterator[tuple[int, str, str]]:
    """Yield the port, the state and the inode of each."""
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        for row in read_text(table).splitlines()[1:]:
            _slot, address, _peer, state, _queues, _timer, _retries, _user, _timeout, inode, *_ = row.split()
            yield int(address.rpartition(":")[2], 16), state, inode


def _sockets_of(pids: list[int]) -> set[str]:
    sockets = set()
    for pid in pids:
        with contextlib.suppress(OSError):  # it may end, or close a file, at any moment
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                target = os.readlink(f"/proc/{pid}/fd/{descriptor}")
                if target.startswith("socket:"):
                    sockets.add(target)
    return sockets
