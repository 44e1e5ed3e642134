"""The shapes of queries, bodies and answers. They check the input and describe the API."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from qyard.model import bounds


def _about(text: str) -> Meta:
    return Meta(description=text)


Scalar = str | int | float | bool | None
Attributes = Annotated[
    dict[str, Scalar | dict[str, Scalar]],
    Meta(
        description="PBS attributes by name. Resources nest, times are epoch seconds, and null unsets.",
        examples=[{"Job_Name": "solve", "Resource_List": {"select": "2:ncpus=4", "walltime": "1:00:00"}}],
        max_length=1000,
    ),
]
Object = Annotated[dict[str, Any], _about("`id`, and each attribute that is set under its PBS name.")]


class Nothing(Struct, forbid_unknown_fields=True):
    pass


class Shown(Nothing):
    fields: Annotated[str, _about("The attributes wanted, with commas: `queue,Resource_List.ncpus`.")] = ""


class Listed(Shown):
    ids: Annotated[str, _about("Only these, with spaces between them. There is then one page.")] = ""
    where: Annotated[
        list[str],
        Meta(description="`NAME=VALUE` or `NAME!=VALUE`. Jobs also take `<`, `<=`, `>` and `>=`.", max_length=32),
    ] = []
    limit: Annotated[int, Meta(ge=1, le=bounds.WEB_PAGE, description="How many on a page.")] = 100
    after: Annotated[str, _about("The last page's `next`.")] = ""
    rows: Annotated[bool, _about("Give each item as a list of texts: its id, then `fields`. This is quicker.")] = False


class ListedJobs(Listed):
    state: Annotated[str, Meta(pattern="^[QHWRSEBXF]*$", description="Any of these states, as in `QH`.")] = ""
    owner: Annotated[str, _about("Any of these users, with commas.")] = ""
    queue: Annotated[str, _about("Only this queue's.")] = ""
    finished: Annotated[bool, _about("Finished jobs too. `state=F` implies it.")] = False
    subjobs: Annotated[bool, _about("The subjobs that are under way too. `ids=7[1-100]` gives any others.")] = False


class Forced(Nothing):
    force: Annotated[bool, _about("As `-W force` of the command.")] = False


class Holds(Nothing):
    types: Annotated[str, Meta(pattern="^[uos]{1,3}$", description="u(ser), o(ther) and s(ystem).")] = "u"


class Patient(Nothing):
    wait: Annotated[int, Meta(ge=0, le=600, description="Seconds to wait for the scheduler's answer.")] = 30


class PatientForced(Patient):
    force: Annotated[bool, _about("As `pbs_ralter -W force`.")] = False


class Watched(Nothing):
    kinds: Annotated[str, _about("Any of job, node, queue, reservation and server, with commas.")] = ""


class NewJob(Nothing):
    """Give `script` or `command`."""

    script: Annotated[str, _about("The script's text. Its `#PBS` directives count, as with qsub.")] = ""
    command: Annotated[list[str], _about("A program and its arguments.")] = []
    queue: str = ""
    workdir: Annotated[str, _about("PBS_O_WORKDIR, where relative paths start. Your home folder if left out.")] = ""
    env: Annotated[dict[str, str], _about("Variables for the job.")] = {}
    attributes: Attributes = {}
    key: Annotated[
        str, Meta(max_length=64, description="A name of your own. Repeating it within 15 minutes gives the same job.")
    ] = ""


class NewObject(Nothing):
    id: Annotated[str, Meta(min_length=1)]
    attributes: Attributes = {}


class NewReservation(Nothing):
    attributes: Annotated[Attributes, _about("Two of reserve_start, reserve_end and reserve_duration, and others.")]
    hosts: Annotated[list[str], _about("Hosts to take for maintenance, as with `pbs_rsub --hosts`.")] = []


class Signal(Nothing):
    signal: Annotated[str | int, _about("A name, a number, `suspend` or `resume`.")]


class Move(Nothing):
    queue: Annotated[str, Meta(min_length=1)]


class Page(Struct):
    items: list[Object | list[str]]
    next: Annotated[str | None, _about("The next page's `after`, or null on the last.")]
    missing: Annotated[list[str], _about("Those of `ids` that do not exist, have finished or are hidden from you.")]


class Made(Struct):
    id: str


class Booked(Struct):
    id: str
    answer: Annotated[Literal["CONFIRMED", "UNCONFIRMED"], _about("UNCONFIRMED, with 202, if there is none yet.")]


class Me(Struct):
    user: str
    host: str
    expires: int


class Error(Struct):
    code: Annotated[int, _about("PBS's error number.")]
    message: Annotated[str, _about("PBS's wording.")]
    hint: Annotated[str, _about("The cause, if it is known.")]
    attribute: Annotated[str, _about("The attribute at fault, if one is.")]
