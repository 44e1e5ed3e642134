"""Reads the pages of a status reply."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

TEXT, NUMBER, TIME, LIST, LIMITS, VARIABLES, GROUP = "sntlevg"
OBJECT = "#"
# By the number in reserve_state: the name, and pbs_rstat's letters.
RESERVATION_STATES = {
    "0": ("RESV_NONE", "NO"),
    "1": ("RESV_UNCONFIRMED", "UN"),
    "2": ("RESV_CONFIRMED", "CO"),
    "3": ("RESV_WAIT", "WT"),
    "4": ("RESV_TIME_TO_RUN", "TR"),
    "5": ("RESV_RUNNING", "RN"),
    "6": ("RESV_FINISHED", "FN"),
    "7": ("RESV_BEING_DELETED", "BD"),
    "8": ("RESV_DELETED", "DE"),
    "9": ("RESV_DELETING_JOBS", "DJ"),
    "10": ("RESV_DEGRADED", "DG"),
    "11": ("RESV_BEING_ALTERED", "AL"),
    "12": ("RESV_IN_CONFLICT", "IC"),
}


def split_field(field: str) -> tuple[str, str, str]:
    """Its kind, name and text."""
    name, _, text = field[1:].partition("=")
    return field[0], name, text


def members(group_text: str) -> list[tuple[str, str, str]]:
    return [split_field(field) for field in group_text.split("\n") if field]


def flatten(field: str) -> list[tuple[str, str, str]]:
    """Like `split_field`, with an entry for each resource of a group, named as in `Resource_List.ncpus`."""
    kind, name, text = split_field(field)
    if kind != GROUP:
        return [(kind, name, text)]
    return [(kind, f"{name}.{resource}", text) for kind, resource, text in members(text)]


def objects(pages: "Iterable[list[str]]") -> "Iterator[tuple[str, list[str]]]":
    """The name and the fields of each."""
    for page in pages:
        starts = [at for at, field in enumerate(page) if field[0] == OBJECT]
        for start, end in zip(starts, [*starts[1:], len(page)], strict=True):
            yield page[start][1:], page[start + 1 : end]


def columns(names: "Iterable[str]") -> dict[str, str]:
    """The options that ask for bare values."""
    return {"attributes": ",".join(names), "columns": "1"}


def rows(pages: "Iterable[list[str]]", width: int) -> "Iterator[list[str]]":
    """The objects of a reply in columns. `width` counts the name."""
    for page in pages:
        for start in range(0, len(page), width):
            yield page[start : start + width]
