"""Where a job or reservation is: for each chunk, in the order of its select, what it takes from which vnodes."""

from collections.abc import Iterator

from msgspec import Struct

from qyard.model.resources import Catalog
from qyard.model.values import Amount


class Share(Struct, frozen=True, gc=False):
    vnode: str
    amounts: dict[str, Amount]


Placement = list[list[Share]]


def shares(placement: Placement) -> Iterator[Share]:
    for chunk in placement:
        yield from chunk


def by_vnode(placement: Placement) -> dict[str, dict[str, Amount]]:
    """What the whole placement takes from each vnode. The amounts may be the shares' own: do not change them."""
    taken: dict[str, dict[str, Amount]] = {}
    for share in shares(placement):
        if (before := taken.get(share.vnode)) is None:
            taken[share.vnode] = share.amounts
        else:
            taken[share.vnode] = before | {name: before.get(name, 0) + n for name, n in share.amounts.items()}
    return taken


def exec_vnode(placement: Placement, catalog: Catalog) -> str:
    def text(share: Share) -> str:
        return share.vnode + "".join([f":{name}={catalog[name].text(n)}" for name, n in share.amounts.items()])

    return "+".join([f"({'+'.join(map(text, chunk))})" for chunk in placement])


def add_amounts(counts: dict[str, Amount], amounts: dict[str, Amount], sign: int = 1) -> None:
    """Add to a counter, or with a sign of -1 take from it. Rounding keeps fractions from drifting."""
    for name, amount in amounts.items():
        total = counts.get(name, 0) + sign * amount
        counts[name] = round(total, 9) if type(total) is float else total
