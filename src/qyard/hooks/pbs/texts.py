"""Values that are strings of a certain form, and a job's environment."""

import math
import re
from collections.abc import Callable
from typing import ClassVar, Self

from qyard.hooks.pbs import context
from qyard.hooks.pbs.exceptions import BadAttributeValueError, BadResourceValueError
from qyard.hooks.pbs.quantities import duration, pbs_bool, size
from qyard.model import values
from qyard.model.ask import join_select, parse_place, split_select
from qyard.model.attributes import kinds
from qyard.model.attributes.jobs import ACCOUNTS, ADDRESSES, INDICES, JOB, STAGING
from qyard.model.variables import join_variables, split_variables


class Text(str):
    check: ClassVar[Callable[[str], object]] = str
    error: ClassVar[type[ValueError]] = BadAttributeValueError

    def __new__(cls, value: object) -> Self:
        try:
            cls.check(str(value))
        except ValueError as error:
            raise cls.error(f"{cls.__name__}: {error}") from None
        return str.__new__(cls, value)

    # Hooks take a value apart through its repr(), which in PBS has no quotes.
    __repr__ = str.__str__


class place(Text):
    check = parse_place
    error = BadResourceValueError


class select(Text):
    check = split_select
    error = BadResourceValueError

    def increment_chunks(self, increments: object) -> "select":
        """By a number or a percentage, or by a dict of those for each part. The very first chunk is not multiplied."""
        chunks = []
        for number, (count, resources) in enumerate(split_select(self)):
            step = str(increments.get(number, 0) if isinstance(increments, dict) else increments)
            base = count - (number == 0)
            extra = math.ceil(base * float(step[:-1]) / 100) if step.endswith("%") else int(step)
            chunks.append((count + (extra if base else 0), resources))
        return select(join_select(chunks))


_RESOURCE_TYPES: dict[str, Callable[[str], object]] = {
    "long": int,
    "float": float,
    "size": size,
    "duration": duration,
    "boolean": pbs_bool,
    "select": select,
    "place": place,
    "exec_vnode": lambda text: exec_vnode(text),
    "start_time": int,
}


def resource_value(name: str, text: str) -> object:
    resource = context.catalog.get(name)
    kind = name if name in ("select", "place", "exec_vnode", "start_time") else resource and resource.type
    return _RESOURCE_TYPES.get(kind or context.run.verdict.types.get(name, ""), str)(text)


class _Amounts(dict[str, object]):
    def __missing__(self, name: str) -> None:
        return None

    def __repr__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.items())


class vchunk:
    """What a job has of one vnode."""

    def __init__(self, text: str) -> None:
        self.vnode_name, *pairs = text.split(":")
        parts = (pair.partition("=") for pair in pairs)
        self.chunk_resources = _Amounts({name: resource_value(name, value) for name, _, value in parts})


class exec_vnode(Text):
    @property
    def chunks(self) -> list[vchunk]:
        return [vchunk(part) for part in re.findall(r"[^()+]+", self)]


class pbs_env(dict[str, object]):
    """Setting a variable to None removes it."""

    def __init__(self, value: str | dict[str, str] = "") -> None:
        super().__init__(value if isinstance(value, dict) else split_variables(value))

    @property
    def variables(self) -> dict[str, str]:
        variables = {str(name): str(value) for name, value in self.items() if value is not None}
        if bad := [name for name, value in variables.items() if not name or "=" in name or "\0" in name + value]:
            raise BadAttributeValueError(f"{bad[0]!r} cannot be a variable, or its value holds a NUL")
        return variables

    def __str__(self) -> str:
        return join_variables(self.variables)


def _of_attribute(name: str) -> Callable[[str], str]:
    kind = JOB[name].kind
    assert isinstance(kind, kinds.Kind)
    return kind.canonical


# Each type's name, what checks it, and the attributes that have it.
_FORMS: list[tuple[str, Callable[[str], object], str]] = [
    ("acl", kinds.ACCESS_LIST.canonical, "Authorized_Users Authorized_Groups Authorized_Hosts managers operators"),
    ("args", str, "default_qsub_arguments"),
    ("checkpoint", str, "Checkpoint"),
    ("depend", values.parse_line, "depend"),
    ("email_list", ADDRESSES.canonical, "Mail_Users"),
    ("exec_host", str, "exec_host"),
    ("group_list", ACCOUNTS.canonical, "group_list"),
    ("hold_types", _of_attribute("Hold_Types"), "Hold_Types"),
    ("job_sort_formula", str, "job_sort_formula"),
    ("join_path", _of_attribute("Join_Path"), "Join_Path"),
    ("keep_files", _of_attribute("Keep_Files"), "Keep_Files"),
    ("license_count", str, ""),
    ("mail_points", kinds.letters("abejc").canonical, "Mail_Points"),
    ("name", str, "Job_Name Reserve_Name"),
    ("node_group_key", str, "node_group_key"),
    ("path", str, "Output_Path Error_Path"),
    ("path_list", str, "Shell_Path_List"),
    ("project", str, "project"),
    ("range", INDICES.canonical, "array_indices_submitted"),
    ("route_destinations", str, "route_destinations"),
    ("sandbox", _of_attribute("sandbox"), "sandbox"),
    ("software", str, ""),
    ("staging_list", STAGING.canonical, "stagein stageout"),
    ("state_count", str, "state_count array_state_count"),
    ("user_list", ACCOUNTS.canonical, "User_List"),
    ("version", str, "pbs_version"),
]
TYPES: dict[str, type[Text]] = {name: type(name, (Text,), {"check": check}) for name, check, _ in _FORMS}
TYPE_OF_ATTRIBUTE = {attribute: TYPES[name] for name, _, attributes in _FORMS for attribute in attributes.split()}
