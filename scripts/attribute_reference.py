"""Prints docs/attributes.md: python scripts/attribute_reference.py > docs/attributes.md"""

from collections import defaultdict

from qyard.model.attributes import config, hooks, jobs
from qyard.model.attributes.foreign import FOREIGN
from qyard.model.attributes.kinds import Kind
from qyard.model.attributes.table import ALWAYS, AT_SUBMISSION, NOBODY, Attribute, Table
from qyard.model.request import USER
from qyard.model.resources import BUILT_IN

TABLES = {
    "Server": config.SERVER,
    "Scheduler": config.SCHED,
    "Queue": config.QUEUE,
    "Vnode": config.NODE,
    "Job": jobs.JOB,
    "Reservation": jobs.RESERVATION,
    "Hook": hooks.HOOK,
    "Resource": config.RESOURCE,
}
INTRODUCTION = """\
# Attributes

`scripts/attribute_reference.py` writes this page from the tables in `src/qyard/model/attributes/`.
[compatibility.md](compatibility.md) compares it with OpenPBS.

Names may be typed in any letter case. An attribute shown as `NAME.RESOURCE` has a value for each resource, as in
`resources_max.ncpus`. A manager may set whatever an operator may, and an operator whatever an owner may.
"""
FOREIGN_NOTE = """\
qyard lacks these settings of OpenPBS. It accepts a value that asks for nothing more than it does, and does not show it.
Any other value is refused.
"""


def table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (heads, *rows)]
    return f"| {lines[0]} |\n{'|---' * len(heads)}|\n" + "".join(f"| {line} |\n" for line in lines[1:])


def setter(owner: Table, attribute: Attribute) -> str:
    if attribute.write == NOBODY:
        return "read-only"
    who = "root" if owner is hooks.HOOK else ("owner", "operator", "manager")[attribute.write]
    if attribute.changeable == AT_SUBMISSION:
        return f"{who}, at submission"
    return f"{who}, until it runs" if owner is jobs.JOB and attribute.changeable != ALWAYS else who


def row(owner: Table, attribute: Attribute) -> list[str]:
    name = attribute.name + ".RESOURCE" * attribute.per_resource
    kind = attribute.kind.name if isinstance(attribute.kind, Kind) else "by resource"
    secrecy = " Only operators see it." * (attribute.read > USER) + " Other users do not see it." * attribute.private
    default = attribute.default and f"`{attribute.default}`"
    return [f"`{name}`", kind, default, setter(owner, attribute), attribute.about + secrecy]


def names(words: list[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def section(title: str, owner: Table) -> list[str]:
    rows = [row(owner, attribute) for attribute in owner.values()]
    parts = [f"## {title}\n", table(["Attribute", "Type", "Default", "Set by", "Meaning"], rows)]
    alike = defaultdict(list)
    for name, one in FOREIGN.get(owner.owner, {}).items():
        alike[one.accepted.described or "none", one.reason].append(name)
    if alike:
        rows = [[names(words), *verdict] for verdict, words in alike.items()]
        parts += FOREIGN_NOTE, table(["Attribute", "Accepted", "Why"], rows)
    return parts


def built_in_resources() -> list[str]:
    alike = defaultdict(list)
    for resource in BUILT_IN.values():
        alike[resource.type, resource.flags].append(resource.name)
    rows = [[names(words), *definition] for definition, words in alike.items()]
    flags = (
        "The flag `h` puts a resource in chunks. With `n` it is used up on each vnode, with `f` on a job's first, and\n"
        "with `q` at the queue and the server. With `r` users only read it, and with `i` they do not see it.\n"
    )
    return ["## Built-in resources\n", flags, table(["Resource", "Type", "Flags"], rows)]


if __name__ == "__main__":
    sections = [part for title, owner in TABLES.items() for part in section(title, owner)]
    print("\n".join([INTRODUCTION, *sections, *built_in_resources()]), end="")
