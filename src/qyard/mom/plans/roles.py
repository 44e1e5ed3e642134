"""How the plan and the environment differ for an interactive job, and for a job on several hosts."""

import os
import zlib

from qyard.keeper.plan import Plan, Stream
from qyard.model.messages import Launch, NodeFile

_NOWHERE: Stream = {"host": "", "path": os.devnull, "name": "", "remove": False}


def adapt(plan: Plan, launch: Launch) -> None:
    if launch.sister:
        plan["role"], plan["streams"] = "sister", [_NOWHERE]
        plan.pop("stagein", None)
        plan.pop("stageout", None)
        plan.pop("site", None)
        # The primary host watches the clock, and the server the sum of the CPU times.
        plan["limits"].pop("walltime", None)
        plan["limits"].pop("cput", None)
    elif launch.attrs.get("interactive") == "True":
        plan["role"], plan["streams"] = "interactive", [_NOWHERE]


def adapt_environment(environment: dict[str, str], launch: Launch, commands: str) -> None:
    if launch.attrs.get("interactive") == "True":
        environment["PBS_ENVIRONMENT"] = "PBS_INTERACTIVE"
        del environment["ENVIRONMENT"]
    if not launch.nodes:
        return
    environment["PBS_NODENUM"] = str(launch.sister)
    # An Open MPI that was built without PBS support does not look for the node file.
    environment["OMPI_MCA_orte_default_hostfile"] = environment["PBS_NODEFILE"]
    agent = f"{commands}/pbs_remsh"
    for settings in (
        {"HYDRA_LAUNCHER": "rsh", "HYDRA_LAUNCHER_EXEC": agent},
        {"OMPI_MCA_plm_rsh_agent": agent},
        {"PRTE_MCA_plm_ssh_agent": agent},
    ):
        if environment.keys().isdisjoint(settings):
            environment |= settings


def node_file(order: Launch | NodeFile) -> str:
    if order.nodes or isinstance(order, NodeFile):
        return zlib.decompress(order.nodes).decode()
    return "".join([f"{chunk.host}\n" * chunk.mpiprocs for chunk in order.chunks])
