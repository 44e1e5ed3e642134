"""Turns the resources that a user gave into a whole request: defaults, select and place, and the sums of the chunks."""

from qyard.model import bounds, errors, values
from qyard.model.ask import SCHEDSELECT, Ask, ChunkTexts, Repeated, join_select, parse_place, split_select
from qyard.model.attributes.table import bad_value
from qyard.model.errors import PbsError
from qyard.model.queue import Queue
from qyard.model.request import OPERATOR
from qyard.model.resources import Catalog, Resource
from qyard.model.shared import Shared
from qyard.model.state import State
from qyard.rules.node_spec import from_node_spec
from qyard.sched.checks import check

SELECT, PLACE = "Resource_List.select", "Resource_List.place"
_WALLTIMES = ("walltime", "min_walltime", "max_walltime", "soft_walltime")
_NOT_SUMMED = ("ompthreads", "PBScrayorder")


def build(state: State, queue: Queue | None, given: Shared) -> Ask:
    """A job's request in this queue, or with None a reservation's. Raises PbsError."""
    key = ("ask", queue, given)
    ask: Ask | None = state.memo.get(key)
    return ask or state.remember(key, _build(state, queue, given))


def check_rights(state: State, select: str, rank: int) -> None:
    """The attribute table guards the job-wide resources. This does the same for those inside a select."""
    if rank < OPERATOR:
        for _, texts in _split(select):
            for name in texts:
                if (resource := state.catalog.find(name)) and ("r" in resource.flags or "i" in resource.flags):
                    message = f"{errors.TEXTS[errors.ATTRRO]} {SELECT}"
                    raise PbsError(errors.ATTRRO, f"only an operator may ask for {name}", message=message)


def read_select(state: State, select: str) -> list[ChunkTexts]:
    """Canonical, but without defaults. Raises PbsError."""
    return [(count, _chunk(state.catalog, chunk)) for count, chunk in _split(select)]


def reselected(state: State, ask: Ask, chunks: list[ChunkTexts]) -> dict[str, str]:
    """The texts of an ask that change when it keeps only these of its chunks."""
    sums = _sums(state.catalog, _split(ask[SCHEDSELECT]))
    select = join_select(chunks)
    nothing = {name: state.catalog[name].canonical("0") for name in sums}
    return nothing | _sums(state.catalog, chunks) | {"select": select, SCHEDSELECT: select}


def _build(state: State, queue: Queue | None, given: Shared) -> Ask:
    catalog = state.catalog
    texts = _defaults(state, queue, given) | given
    if "select" in given:
        _refuse_mixing(catalog, given)
    if "select" not in texts:
        texts |= _implied_select(catalog, given, texts)
    texts.setdefault("place", "free")
    _check_place(catalog, texts["place"])
    _check_walltimes(texts)
    if targets := texts.get("preempt_targets"):
        try:
            check("preempt_targets", targets, catalog)
        except ValueError as error:
            raise bad_value("Resource_List.preempt_targets", str(error)) from None

    filler = (
        {"ncpus": "1"} | state.server.group("default_chunk") | (queue.settings.group("default_chunk") if queue else {})
    )
    chunks = [(count, _filled(_chunk(catalog, chunk), filler)) for count, chunk in _split(texts["select"])]
    return state.asks.of(texts | _sums(catalog, chunks) | {SCHEDSELECT: join_select(chunks)})


def _defaults(state: State, queue: Queue | None, given: Shared) -> dict[str, str]:
    """The queue's defaults come before the server's, and those before the maximums."""
    server = state.server
    defaults = server.group("resources_max").copy()
    # A reservation's maximum is all that it holds, which its jobs should not each take.
    if queue and not queue.reservation:
        defaults |= queue.settings.group("resources_max")
    longest = [defaults[name] for name in ("walltime", "max_walltime") if name in defaults]
    if longest:
        defaults["max_walltime"] = min(longest, key=values.parse_duration)
    defaults |= server.group("resources_default") | (queue.settings.group("resources_default") if queue else {})
    defaults.pop("nodect", None)
    defaults.pop("walltime" if "min_walltime" in given else "max_walltime", None)
    if "soft_walltime" in defaults and (walltime := given.get("walltime") or defaults.get("walltime")):
        # Users may not set it, so a default that is too long would shut their jobs out.
        defaults["soft_walltime"] = min(defaults["soft_walltime"], walltime, key=values.parse_duration)
    if "select" in given or "nodes" in given or any(state.catalog[name].in_chunk for name in given):
        defaults.pop("select", None)
        defaults.pop("nodes", None)
    return defaults


def _refuse_mixing(catalog: Catalog, given: Shared) -> None:
    for name in given:
        code = errors.INVALNODEPLACE if name == "nodes" else errors.INVALJOBRESC
        if name == "nodes" or catalog[name].in_chunk:
            hint = "use nodes= or select=, not both" if name == "nodes" else f"put {name} inside the select"
            raise PbsError(code, hint, message=f"{errors.TEXTS[code]}: {name}", attribute=f"Resource_List.{name}")


def _implied_select(catalog: Catalog, given: Shared, texts: dict[str, str]) -> dict[str, str]:
    if "nodes" in texts:
        try:
            select, place = from_node_spec(
                catalog, texts["nodes"], {n: t for n, t in given.items() if catalog[n].in_chunk}
            )
        except ValueError as error:
            raise bad_value("Resource_List.nodes", str(error)) from None
    else:
        chunk = {name: text for name, text in sorted(texts.items()) if catalog[name].in_chunk}
        select, place = join_select([(1, chunk)]), "pack"
    return {"select": select, "place": given.get("place", place)}


def _split(select: str) -> list[ChunkTexts]:
    if select.count("+") >= bounds.SELECT_PARTS:
        raise bad_value(SELECT, f"the limit is {bounds.SELECT_PARTS} parts: join equal ones, as in 64:ncpus=8")
    try:
        return split_select(select)
    except Repeated as error:
        raise _repeated(error.resource) from None
    except ValueError as error:
        raise bad_value(SELECT, str(error)) from None


def _repeated(name: str) -> PbsError:
    return PbsError(errors.DUPRESC, message=f"{errors.TEXTS[errors.DUPRESC]}: {name}", attribute=SELECT)


def _chunk(catalog: Catalog, typed: dict[str, str]) -> dict[str, str]:
    chunk: dict[str, str] = {}
    for name, text in typed.items():
        resource = catalog.need(name, f"{errors.TEXTS[errors.UNKRESC]}: {name}", SELECT)
        if not resource.in_chunk:
            message = f"{errors.TEXTS[errors.INVALSELECTRESC]}: {name}"
            hint = f"{name} belongs to the whole job: write -l {name}={text}"
            raise PbsError(errors.INVALSELECTRESC, hint, message=message, attribute=SELECT)
        if resource.name in chunk:
            raise _repeated(name)
        if len(text) > bounds.RESOURCE_BYTES:
            raise bad_value(SELECT, f"{name}: the value is longer than the limit of {bounds.RESOURCE_BYTES} bytes")
        try:
            chunk[resource.name] = resource.canonical(text)
        except ValueError as error:
            raise bad_value(SELECT, f"{name}: {error}") from None
    return chunk


def _filled(chunk: dict[str, str], filler: dict[str, str]) -> dict[str, str]:
    return chunk | {name: text for name, text in filler.items() if name not in chunk}


def _sums(catalog: Catalog, chunks: list[ChunkTexts]) -> dict[str, str]:
    nodect = sum(count for count, _ in chunks)
    if not 0 < nodect <= bounds.CHUNKS:
        raise PbsError(errors.BADATVAL, f"a select must ask for 1 to {bounds.CHUNKS} chunks", attribute=SELECT)
    # Any number of these fit on one vnode, so the cluster's size does not bound what placing them costs.
    if sum(count for count, chunk in chunks if chunk.get("ncpus") == "0") > bounds.CHUNKS_WITHOUT_CPUS:
        raise bad_value(SELECT, f"the limit is {bounds.CHUNKS_WITHOUT_CPUS} chunks with ncpus=0")
    parts: dict[str, list[tuple[int, str]]] = {}
    for count, chunk in chunks:
        for name, text in chunk.items():
            if count and catalog[name].numeric and name not in _NOT_SUMMED:
                parts.setdefault(name, []).append((count, text))
    sums = {name: _sum(catalog[name], terms) for name, terms in parts.items()}
    if int(sums.get("mpiprocs", 0)) > bounds.MPI_RANKS:
        raise bad_value(SELECT, f"the limit is {bounds.MPI_RANKS} MPI ranks")
    return sums | {"nodect": str(nodect)}


def _sum(resource: Resource, terms: list[tuple[int, str]]) -> str:
    """A sum of sizes is shown in the smallest unit among them."""
    read = values.parse_size if resource.type == "size" else resource.amount
    total = sum(count * read(text) for count, text in terms)
    if total > bounds.NUMBER:
        raise bad_value(SELECT, f"the sum of {resource.name} is too large")
    if resource.type != "size":
        return resource.text(total)
    if len(terms) == 1 and terms[0][0] == 1:
        return terms[0][1]
    return values.size_text(total, min((values.size_unit(text) for _, text in terms), key=lambda u: read(f"1{u}")))


def _check_place(catalog: Catalog, text: str) -> None:
    try:
        group = parse_place(text).group
    except ValueError as error:
        raise bad_value(PLACE, str(error)) from None
    if group:
        if group not in catalog:
            hint = f"no resource is called {group!r}"
            raise PbsError(errors.UNKRESC, hint, message=f"{errors.TEXTS[errors.UNKRESC]} {PLACE}", attribute=PLACE)
        if not catalog[group].type.startswith("string"):
            message = f"{errors.TEXTS[errors.RESCNOTSTR]} {PLACE}"
            raise PbsError(errors.RESCNOTSTR, f"{group} is a {catalog[group].type}", message=message, attribute=PLACE)


def _check_walltimes(texts: dict[str, str]) -> None:
    seconds = {name: values.parse_duration(text) for name, text in texts.items() if name in _WALLTIMES}
    if "max_walltime" in seconds and "min_walltime" not in seconds:
        raise PbsError(errors.MAX_NO_MINWT)
    if seconds.get("min_walltime", 0) > seconds.get("max_walltime", bounds.NUMBER):
        raise PbsError(errors.MIN_GT_MAXWT)
    if seconds.get("soft_walltime", 0) > seconds.get("walltime", bounds.NUMBER):
        raise PbsError(errors.BADATVAL, message='"soft_walltime" can not be greater than "walltime"')
