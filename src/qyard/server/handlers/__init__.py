"""One handler for each verb of docs/protocol.md. It calls the rules, and does the waiting that they cannot."""

from qyard import frame
from qyard.server.handlers import cluster, explaining, jobs, reservations, streams, submitting, tokens, watching
from qyard.server.handlers.common import Handler
from qyard.server.handlers.once import once

HANDLERS: dict[str, Handler] = (
    submitting.HANDLERS
    | jobs.HANDLERS
    | cluster.HANDLERS
    | reservations.HANDLERS
    | tokens.HANDLERS
    | watching.HANDLERS
    | explaining.HANDLERS
    | streams.HANDLERS
)
HANDLERS |= {verb: once(HANDLERS[verb]) for verb in frame.WITH_RECEIPT}
# Verbs whose failure leaves nothing half changed.
READING = frozenset({"status", "wait", "attach", "watch", "why"})
