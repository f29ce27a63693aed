"""How a group's ranks find each other, given PyTorch's store."""

import ipaddress
import json
import secrets
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from torch._C._distributed_c10d import PrefixStore, Store
from torch.distributed import DistStoreError

from ringtune._job import variable
from ringtune._native import Error

_KEY = "ringtune/rendezvous"
_Joined = TypeVar("_Joined")


@dataclass
class Membership:
    """A rank's place in a group, and what it needs to meet the others."""

    store: Store
    rank: int
    ranks: int
    global_ranks: Sequence[int]
    timeout: timedelta


def connect(
    membership: Membership,
    join: Callable[[int, int, tuple[str, int], Sequence[int], str, timedelta], _Joined],
) -> _Joined:
    """Rank 0 puts its address and a new secret in the store, and the other ranks read them."""
    store, rank, ranks = membership.store, membership.rank, membership.ranks
    global_ranks, timeout = membership.global_ranks, membership.timeout
    key = fresh_prefix(membership)
    if rank != 0:
        try:
            host, port, secret = json.loads(store.get(key))
        except DistStoreError as error:
            raise Error(f"rank {global_ranks[0]} did not join before the timeout") from error
        communicator = join(rank, ranks, (host, port), global_ranks, secret, timeout)
    else:
        host, secret = _own_address(store), secrets.token_hex(32)
        # This socket only reserves the port. It never listens, so the engine can bind the port too.
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as reservation:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("", 0))
            port = reservation.getsockname()[1]
            store.set(key, json.dumps([host, port, secret]))
            communicator = join(rank, ranks, (host, port), global_ranks, secret, timeout)
    store.add(f"{_KEY}/uses/{rank}", 1)
    return communicator


def fresh_prefix(membership: Membership) -> str:
    """A store can outlive its group, as it does when torchrun restarts a job. No earlier group used this."""
    uses = membership.store.add(f"{_KEY}/uses/{membership.rank}", 0)
    return f"{_KEY}/{variable('TORCHELASTIC_RESTART_COUNT') or 0}/{uses}"


def _own_address(store: Store) -> str:
    """The address that routes to the store's host."""
    if stated := variable("RINGTUNE_ADDRESS"):
        return stated
    while isinstance(store, PrefixStore):
        store = store.underlying_store
    master: str = getattr(store, "host", None) or variable("MASTER_ADDR") or socket.gethostname()
    try:
        family, kind, _, _, address = socket.getaddrinfo(master, 1, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)  # It sends nothing.
            own: str = probe.getsockname()[0]
    except OSError:
        return socket.gethostname()
    # A host may resolve its own name to loopback, where the others resolve it properly.
    return master if ipaddress.ip_address(own).is_loopback else own
