"""PBS's error numbers and their texts."""

UNKJOBID = 15001
NOATTR = 15002
ATTRRO = 15003
IVALREQ = 15004
UNKREQ = 15005
PERM = 15007
BADHOST = 15008
SYSTEM = 15010
INTERNAL = 15011
UNKSIG = 15013
BADATVAL = 15014
MODATRRUN = 15015
BADSTATE = 15016
UNKQUE = 15018
BADCRED = 15019
QUNOENB = 15021
QACESS = 15022
BADUSER = 15023
QUEEXIST = 15025
ATTRTYPE = 15026
OBJBUSY = 15027
QUENBIG = 15028
NOSUP = 15029
QUENOEN = 15030
PROTOCOL = 15031
NOSERVER = 15034
UNKRESC = 15035
EXCQRESC = 15036
QUENODFLT = 15037
NORERUN = 15038
ROUTEREJ = 15039
MOMREJECT = 15041
RESCUNAV = 15044
BADGRP = 15045
MAXQUED = 15046
BADDEPEND = 15054
DUPLIST = 15055
DISPROTO = 15056
SVRDOWN = 15060
UNKNODE = 15062
NONODES = 15064
NODEEXIST = 15066
BADNDATVAL = 15067
NORELYMOM = 15070
UNKRESVID = 15084
BADTSPEC = 15086
BADNODESPEC = 15089
RESVAUTH_U = 15094
RESCNOTSTR = 15100
MAXARRAYSIZE = 15107
INVALSELECTRESC = 15108
INVALJOBRESC = 15109
INVALNODEPLACE = 15110
DUPRESC = 15116
BAD_RRULE_SYNTAX = 15133
BAD_RRULE_SYNTAX2 = 15134
BAD_ICAL_TZ = 15135
HOOKERROR = 15136
HISTJOBID = 15139
JOBHISTNOTSET = 15140
MIXENTLIMS = 15141
ENTLIMCT = 15142
ENTLIMRESC = 15143
NOHISTARRAYSUBJOB = 15159
FORCE_QSUB_UPDATE = 15160
MAX_NO_MINWT = 15162
MIN_GT_MAXWT = 15163
IVAL_OBJ_NAME = 15172
RESCBUSY = 15174
JOBSCRIPTMAXSIZE = 15175
RESV_NOT_EMPTY = 15178
STDG_RESV_OCCR_CONFLICT = 15179
SELECT_NOT_SUBSET = 15183
UNKSCHED = 15213
ALPS_SWITCH_ERR = 15222
NOTARRAY_ATTR = 15231

# Trailing spaces are PBS's own, and scripts match them.
TEXTS = {
    UNKJOBID: "Unknown Job Id",
    NOATTR: "Undefined attribute ",
    ATTRRO: "Cannot set attribute, read only or insufficient permission ",
    IVALREQ: "Invalid request",
    UNKREQ: "Unknown request",
    PERM: "Unauthorized Request ",
    BADHOST: "Access from host not allowed, or unknown host",
    SYSTEM: "System error: ",
    INTERNAL: "PBS server internal error",
    UNKSIG: "Unknown/illegal signal name",
    BADATVAL: "Illegal attribute or resource value",
    MODATRRUN: "Cannot modify attribute while job running ",
    BADSTATE: "Request invalid for state of job",
    UNKQUE: "Unknown queue",
    BADCRED: "Invalid credential",
    QUNOENB: "Queue is not enabled",
    QACESS: "Access to queue is denied",
    BADUSER: "Bad UID for job execution",
    QUEEXIST: "Queue already exists",
    ATTRTYPE: "Incompatible type",
    OBJBUSY: "Cannot delete busy object",
    QUENBIG: "Queue name too long",
    NOSUP: "No support for requested service",
    QUENOEN: "Cannot enable queue, incomplete definition",
    PROTOCOL: "Batch protocol error",
    NOSERVER: "No server specified",
    UNKRESC: "Unknown resource",
    EXCQRESC: "Job violates queue and/or server resource limits",
    QUENODFLT: "No default queue specified",
    NORERUN: "job is not rerunnable",
    ROUTEREJ: "Job rejected by all possible destinations",
    MOMREJECT: "Execution server rejected request",
    RESCUNAV: "Resource temporarily unavailable",
    BADGRP: "Bad GID for job execution",
    MAXQUED: "Maximum number of jobs already in queue",
    BADDEPEND: "Invalid Job Dependency",
    DUPLIST: "Duplicate entry in list ",
    SVRDOWN: "Request not allowed: Server shutting down",
    UNKNODE: "Unknown node ",
    NONODES: "Server has no node list",
    NODEEXIST: "Node name already exists",
    BADNDATVAL: "Illegal value for node",
    NORELYMOM: "Server could not connect to MOM",
    UNKRESVID: "Unknown Reservation Id",
    BADTSPEC: "Bad time specification(s)",
    BADNODESPEC: "node(s) specification error",
    RESVAUTH_U: "Requestor not authorized to make reservations",
    RESCNOTSTR: "Resource is not of type string or array_of_strings",
    MAXARRAYSIZE: "Array job exceeds server or queue size limit",
    INVALSELECTRESC: 'Resource invalid in "select" specification',
    INVALJOBRESC: '"-lresource=" cannot be used with "select" or "place", resource is',
    INVALNODEPLACE: "Cannot be used with select or place",
    DUPRESC: "duplicated resource within a section of a select specification, resource is",
    BAD_RRULE_SYNTAX: "Undefined iCalendar syntax",
    BAD_RRULE_SYNTAX2: "Undefined iCalendar syntax. A valid COUNT or UNTIL is required",
    BAD_ICAL_TZ: "Unrecognized PBS_TZID environment variable",
    HOOKERROR: "hook error",
    HISTJOBID: "Job has finished",
    JOBHISTNOTSET: "PBS is not configured to maintain job history",
    ENTLIMCT: "Exceeds limit for entity",
    NOHISTARRAYSUBJOB: "Request invalid for finished array subjob",
    FORCE_QSUB_UPDATE: "force a qsub update",
    MAX_NO_MINWT: 'Cannot have "max_walltime" without "min_walltime"',
    MIN_GT_MAXWT: '"min_walltime" can not be greater than "max_walltime"',
    IVAL_OBJ_NAME: "Invalid object name",
    RESCBUSY: "Resource busy",
    JOBSCRIPTMAXSIZE: "jobscript size exceeded the jobscript_max_size",
    RESV_NOT_EMPTY: "Reservation not empty",
    STDG_RESV_OCCR_CONFLICT: "Requested time(s) will interfere with a later occurrence",
    SELECT_NOT_SUBSET: "New select must be made up of a subset of the original chunks",
    UNKSCHED: "Unknown Scheduler",
    ALPS_SWITCH_ERR: "Switching ALPS reservation failed",
    NOTARRAY_ATTR: "Attribute has to be set on an array job",
}


class PbsError(Exception):
    """A refused request. `message` is PBS's wording, `hint` names the cause and `attribute` the value at fault."""

    def __init__(self, code: int, hint: str = "", *, message: str = "", attribute: str = "") -> None:
        self.code = code
        self.message = message or TEXTS.get(code, f"Error {code}")
        self.hint = hint
        self.attribute = attribute
        super().__init__(f"{self.message.rstrip()} ({hint})" if hint else self.message.rstrip())
