"""Lists and shows objects. The server filters and pages jobs; the other kinds are few enough to sift here."""

import heapq
import json

from qyard.client.fields import columns, rows
from qyard.client.protocol import Change, Refusal
from qyard.gateway.web import translate
from qyard.gateway.web.calls import Call
from qyard.gateway.web.schemas import Listed, ListedJobs, Nothing, Shown
from qyard.model import bounds, errors, values
from qyard.model.errors import PbsError


def one_name(kind: str, name: str) -> str:
    """The server would take some other texts to mean many objects."""
    if kind == "job" and not name[:1].isdigit():
        raise PbsError(errors.UNKJOBID, f"{name[:80]!r} is not a job id, such as 7 or 7[].server")
    if name[:1] in ("", "@"):
        raise PbsError(errors.IVAL_OBJ_NAME, "name one object")
    return name


async def show(kind: str, call: Call, query: Shown) -> object:
    targets = [one_name(kind, call.id)] if call.id else []
    options = {"attributes": query.fields} if query.fields else {}
    if kind == "job":
        options["limit"] = "2"
    try:
        pages = await call.pages(kind, targets, options)
    except Refusal as refusal:
        if refusal.code != errors.HISTJOBID:
            raise
        pages = await call.pages(kind, targets, options | {"history": "1"})
    if len(found := translate.objects(pages)) != 1:
        raise PbsError(errors.IVALREQ, "name one job. `ids` of the list takes a range")
    return found[0]


async def why(kind: str, call: Call, query: Nothing) -> object:
    return json.loads((await call.ask("why", [one_name(kind, call.id)], {}))[0])


async def list_jobs(call: Call, query: ListedJobs) -> object:
    conditions = [translate.condition(text) for text in query.where]
    named = {"job_state": query.state, "User_List": query.owner, "queue": query.queue}
    conditions += [(name, "eq", text) for name, text in named.items() if text]
    switches = {"history": query.finished or "F" in query.state, "live_subjobs": query.subjobs}
    ids = _ids("job", query)
    limit = bounds.WEB_PAGE if ids else query.limit
    options = {name: "1" for name, on in switches.items() if on} | {"after": query.after, "limit": str(limit + 1)}
    items, missing = await _fetch(call, "job", ids, query, options, conditions)
    if len(items) <= limit:
        return {"items": items, "next": None, "missing": missing}
    if ids:
        raise _too_many()
    last = items[limit - 1]
    return {"items": items[:limit], "next": last[0] if isinstance(last, list) else last["id"], "missing": missing}


async def list_others(kind: str, call: Call, query: Listed) -> object:
    names, following = _ids(kind, query), None
    if query.where or not names:
        matching = await _matching(call, kind, [translate.condition(text) for text in query.where])
        if names:
            names = [name for name in names if name in matching]
        else:
            # The shorter name first, so that n2 comes before n10.
            start, keys = (len(query.after), query.after), zip(map(len, matching), matching, strict=True)
            names = [name for _, name in heapq.nsmallest(query.limit + 1, (key for key in keys if key > start))]
            names, following = names[: query.limit], names[query.limit - 1] if len(names) > query.limit else None
    items, missing = await _fetch(call, kind, names, query, {}, []) if names else ([], [])
    return {"items": items, "next": following, "missing": missing if query.ids else []}


async def _matching(call: Call, kind: str, conditions: list[Change]) -> set[str]:
    """A list, such as a node's state, equals each of its members."""
    if not conditions:
        return {name for page in await call.pages(kind, [], columns([])) for name in page}
    table = await call.table(kind, [name for name, _, _ in conditions])
    for at, (_, comparison, text) in enumerate(conditions, 1):
        if comparison not in ("eq", "ne"):
            raise PbsError(errors.IVALREQ, "only jobs can be compared by size: use = or !=")
        table = [row for row in table if (text == row[at] or text in row[at].split(",")) == (comparison == "eq")]
    return {row[0] for row in table}


def _ids(kind: str, query: Listed) -> list[str]:
    if len(ids := query.ids.split()) > bounds.WEB_PAGE:
        raise _too_many()
    if ids and query.after:
        raise PbsError(errors.IVALREQ, "`ids` gives one page, so `after` does not go with it")
    return [one_name(kind, name) for name in ids]


def _too_many() -> PbsError:
    return PbsError(errors.IVALREQ, f"`ids` may name at most {bounds.WEB_PAGE} objects")


async def _fetch(
    call: Call, kind: str, names: list[str], query: Listed, options: dict[str, str], conditions: list[Change]
) -> tuple[list[list[str]] | list[dict[str, object]], list[str]]:
    if len(wanted := values.parse_words(query.fields)) > 200:
        raise PbsError(errors.IVALREQ, "`fields` may name at most 200 attributes")
    if wanted or query.rows:
        options = options | {"attributes": ",".join(wanted)} | ({"columns": "1"} if query.rows else {})
    refused: list[Refusal] = []
    pages = await call.pages(kind, names, options, conditions, refused.append)
    if refused and not names:
        raise refused[0]
    items = list(rows(pages, len(wanted) + 1)) if query.rows else translate.objects(pages)
    return items, [refusal.target for refusal in refused]
