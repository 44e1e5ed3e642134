"""PBS's IFL calls, with the names and shapes of OpenPBS's Python binding. New code will prefer `qyard.client`."""

# ruff: noqa: F401, F403
from qyard.client.ifl.attribute_names import *
from qyard.client.ifl.changes import (
    pbs_alterjob,
    pbs_deljob,
    pbs_deljoblist,
    pbs_delresv,
    pbs_holdjob,
    pbs_manager,
    pbs_modify_resv,
    pbs_movejob,
    pbs_msgjob,
    pbs_orderjob,
    pbs_relnodesjob,
    pbs_rerunjob,
    pbs_rlsjob,
    pbs_runjob,
    pbs_sigjob,
    pbs_submit,
    pbs_submit_resv,
    pbs_terminate,
    unsupported,
)
from qyard.client.ifl.constants import *
from qyard.client.ifl.error_numbers import *
from qyard.client.ifl.handles import (
    get_pbs_errno,
    pbs_connect,
    pbs_connect_extend,
    pbs_default,
    pbs_disconnect,
    pbs_geterrmsg,
    pbs_loadconf,
    pbse_to_txt,
)
from qyard.client.ifl.queries import (
    pbs_locjob,
    pbs_selectjob,
    pbs_selstat,
    pbs_statfree,
    pbs_stathook,
    pbs_stathost,
    pbs_statjob,
    pbs_statque,
    pbs_statresv,
    pbs_statrsc,
    pbs_statsched,
    pbs_statserver,
    pbs_statvnode,
)
from qyard.client.ifl.structures import attrl, attropl, batch_deljob_status, batch_status

get_pbs_server = pbs_default
pbs_asyalterjob = pbs_alterjob
pbs_asyrunjob = pbs_asyrunjob_ack = pbs_runjob
pbs_statnode = pbs_stathost
pbs_delstatfree = pbs_statfree
pbs_confirmresv = unsupported
