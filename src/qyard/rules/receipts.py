"""What became of recent requests, so that one that is sent again after a failover is not carried out twice."""

from qyard.model.records import Receipt
from qyard.model.state import State

# Well above the time for which a client goes on asking.
_KEPT_SECONDS = 600


def put(state: State, name: str, receipt: Receipt) -> None:
    state.receipts[name] = receipt
    state.save("receipt", name, receipt)


def expire(state: State) -> None:
    receipts = state.receipts
    while receipts and receipts[oldest := next(iter(receipts))].made < state.now - _KEPT_SECONDS:
        drop(state, oldest)


def drop(state: State, name: str) -> None:
    state.receipts.pop(name, None)
    state.save("receipt", name, None)
