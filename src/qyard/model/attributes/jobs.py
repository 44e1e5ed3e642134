"""The attributes of jobs and of reservations, in the order in which they are shown."""

from qyard.model import bounds, indices
from qyard.model.attributes import kinds
from qyard.model.attributes.kinds import BOOLEAN, COUNT, DURATION, LINE, TEXT, TIME, Kind, letters, pattern
from qyard.model.attributes.table import ALWAYS, AT_SUBMISSION, Attribute, Table, read_only
from qyard.model.job import DEFAULT_PROJECT
from qyard.model.request import MANAGER, OPERATOR


def _indices(text: str) -> str:
    indices.parse(text)
    return "".join(text.split())


NAME = pattern(
    "name",
    rf"[A-Za-z0-9_+.-]{{1,{bounds.JOB_NAME_LENGTH}}}",
    f"a name is up to {bounds.JOB_NAME_LENGTH} letters, digits and the marks - _ + .",
)
PATH = pattern("[HOST:]PATH", r"[^\x00-\x1f\x7f]{1,4096}", "a path is up to 4096 characters, on one line")
_ADDRESS = pattern(
    "",
    rf"(?=.{{1,{bounds.ADDRESS_LENGTH}}}$)[\w.+=%][\w.+=%'-]*(@[\w.-]+)?",
    f"an address is USER or USER@HOST, in up to {bounds.ADDRESS_LENGTH} characters",
)
ADDRESSES = kinds.words("list", _ADDRESS, bounds.MAIL_ADDRESSES)
ACCOUNTS = kinds.words("list", pattern("", r"[^\s@]+(@[\w.-]+)?", "write NAME or NAME@HOST"))
SHELLS = kinds.words("list", pattern("", r"/[^@]+(@[\w.-]+)?", "write /PATH or /PATH@HOST"))
STAGING = kinds.words("list", pattern("", r"[^@]+@[\w.-]+:.+", "write EXECUTION_PATH@HOST:STORAGE_PATH"))
UMASK = pattern("octal", r"0?[0-7]{1,3}", "a umask is up to three octal digits, such as 027")
PROJECT = pattern("name", r'[^\x00-\x1f\x7f/\[\]";:|<>+,?*]{1,256}', 'a project has none of /[]";:|<>+,?*')
MAIL_POINTS = pattern("n, or any of abej", r"n|j*[abe][abej]*", "give n, or any of a, b and e, with j for subjobs")
CHECKPOINT = pattern("u, n", "[un]", "qyard does not checkpoint jobs, so only n and u are allowed")
INDICES = Kind("indices", _indices)
VARIABLES = Kind("variables", str, "v")

JOB = Table(
    "a job",
    [
        Attribute("Job_Name", NAME, "Names the job and its output files.", changeable=ALWAYS),
        read_only("Job_Owner", LINE, "Who submitted it, as USER@HOST."),
        read_only("resources_used", kinds.of_resource, "What it has used so far."),
        read_only("job_state", LINE, "Queued, Held, Waiting, Running, Suspended, Exiting, Begun, eXpired, Finished."),
        read_only("queue", LINE, "The queue that it is in."),
        read_only("server", LINE, "The server's name."),
        Attribute("Account_Name", LINE, "Free text for the accounting log."),
        Attribute("Checkpoint", CHECKPOINT, "Jobs are never checkpointed.", "u"),
        read_only("ctime", TIME, "When it was submitted."),
        Attribute("depend", LINE, "What it waits for, and what waits for it."),
        Attribute("Error_Path", PATH, "Where its standard error goes."),
        read_only("exec_host", LINE, "The host of each chunk."),
        read_only("exec_vnode", LINE, "What each chunk takes from which vnodes."),
        Attribute("Execution_Time", TIME, "It does not start before this."),
        Attribute("group_list", ACCOUNTS, "Which of the user's groups it runs under."),
        Attribute(
            "Hold_Types", letters("uos"), "Holds of the user, an operator and the system.", "n", changeable=ALWAYS
        ),
        Attribute("interactive", BOOLEAN, "Whether its qsub is its terminal.", changeable=AT_SUBMISSION),
        Attribute("Join_Path", kinds.choice("oe", "eo", "n"), "Merges both streams into the one named first.", "n"),
        Attribute("Keep_Files", letters("oed"), "Streams to leave in the job's directory.", "n"),
        Attribute("Mail_Points", MAIL_POINTS, "Mail on abort, begin and end.", "a", changeable=ALWAYS),
        Attribute("Mail_Users", ADDRESSES, "Who gets mail, if not the owner.", changeable=ALWAYS),
        read_only("mtime", TIME, "When it last changed."),
        Attribute("Output_Path", PATH, "Where its standard output goes."),
        Attribute("Priority", kinds.PRIORITY, "Counts where the scheduler sorts by it.", "0", changeable=ALWAYS),
        read_only("qtime", TIME, "When it entered its queue."),
        Attribute("Rerunable", BOOLEAN, "Whether it may be started again.", "True", changeable=ALWAYS),
        Attribute("Resource_List", kinds.of_resource, "What it asks for.", changeable=ALWAYS),
        read_only("schedselect", LINE, "Its select, with counts and defaults spelled out."),
        read_only("stime", TIME, "When it started."),
        read_only("obittime", TIME, "When its run ended."),
        read_only("session_id", COUNT, "The session of its processes."),
        Attribute("Shell_Path_List", SHELLS, "The program that reads the script."),
        Attribute("sandbox", kinds.choice("HOME", "PRIVATE"), "PRIVATE runs it in a fresh directory."),
        read_only("jobdir", LINE, "The directory in which it starts."),
        Attribute("stagein", STAGING, "Files to copy in before it starts."),
        Attribute("stageout", STAGING, "Files to copy out after it ends."),
        read_only("substate", COUNT, "The state in detail. 42 means that its processes run."),
        Attribute("User_List", ACCOUNTS, "The account that it runs under.", changeable=AT_SUBMISSION),
        Attribute("Variable_List", VARIABLES, "Its environment.", private=True),
        read_only("euser", LINE, "The account that it runs under."),
        read_only("egroup", LINE, "The group that it runs under."),
        read_only("queue_rank", COUNT, "Its place in line.", OPERATOR),
        read_only("queue_type", LINE, "E for an execution queue, R for a routing queue.", OPERATOR),
        Attribute("comment", TEXT, "Why it waits, or how it ran.", write=OPERATOR, changeable=ALWAYS),
        read_only("etime", TIME, "When it became free to run."),
        Attribute("umask", UMASK, "The umask of its processes and output files."),
        Attribute("block", BOOLEAN, "Whether qsub waits for it.", changeable=AT_SUBMISSION),
        Attribute("run_count", COUNT, "How often it has been started."),
        Attribute("eligible_time", DURATION, "How long it has waited for resources.", write=MANAGER, changeable=ALWAYS),
        read_only("accrue_type", COUNT, "1 if ineligible, 2 if eligible, 3 if running, 4 if exiting.", OPERATOR),
        read_only("Stageout_status", COUNT, "1 if its files were delivered, else 0."),
        read_only("Exit_status", kinds.integer(), "The script's, 256 plus a fatal signal, or below 0 if PBS ended it."),
        Attribute("Submit_arguments", TEXT, "What was typed after qsub.", changeable=AT_SUBMISSION, private=True),
        Attribute(
            "executable", TEXT, "The program to run in place of a script.", changeable=AT_SUBMISSION, private=True
        ),
        Attribute("argument_list", TEXT, "That program's arguments.", changeable=AT_SUBMISSION, private=True),
        read_only("array", BOOLEAN, "Set on an array."),
        read_only("array_id", LINE, "A subjob's array."),
        read_only("array_index", COUNT, "A subjob's index."),
        read_only("array_state_count", LINE, "How many subjobs are in each state."),
        Attribute("array_indices_submitted", INDICES, "An array's indices.", changeable=AT_SUBMISSION),
        read_only("array_indices_remaining", LINE, "Those that have not started."),
        Attribute("max_run_subjobs", kinds.integer(1), "How many subjobs may run at once.", changeable=ALWAYS),
        read_only("estimated", kinds.of_resource, "start_time and exec_vnode: the start that it has been promised."),
        read_only("history_timestamp", COUNT, "When it finished."),
        Attribute("project", PROJECT, "The project, for limits and accounting.", DEFAULT_PROJECT),
        Attribute("topjob_ineligible", BOOLEAN, "Never promise it a start.", write=MANAGER, changeable=ALWAYS),
        read_only("resources_released", LINE, "What it gave up on being suspended."),
        Attribute("Remove_Files", letters("oe"), "Streams to delete if it succeeds."),
        Attribute("create_resv_from_job", BOOLEAN, "Wrap it in a reservation when it starts."),
        read_only("Submit_Host", LINE, "The host that it was submitted from."),
    ],
)

RESERVATION = Table(
    "a reservation",
    [
        Attribute("Reserve_Name", NAME, "Its name.", "NULL"),
        read_only("Reserve_Owner", LINE, "Who made it, as USER@HOST."),
        read_only("reserve_state", COUNT, "1 unconfirmed, 2 confirmed, 5 running, 7 ending, 10 degraded, 11 altering."),
        read_only("reserve_substate", COUNT, "As reserve_state, without regard to a pending change."),
        Attribute("reserve_start", TIME, "When its current occurrence starts."),
        Attribute("reserve_end", TIME, "When its current occurrence ends."),
        Attribute("reserve_duration", Kind("duration", DURATION.canonical, "n"), "Its length, shown in seconds."),
        read_only("queue", LINE, "The queue for its jobs."),
        Attribute("Resource_List", kinds.of_resource, "What it holds."),
        read_only("schedselect", LINE, "Its select, with counts and defaults spelled out."),
        read_only("resv_nodes", LINE, "The vnodes of its current occurrence."),
        Attribute("Authorized_Users", kinds.ACCESS_LIST, "Who may submit to it. At first, the owner."),
        Attribute("Authorized_Groups", kinds.ACCESS_LIST, "The groups that may submit to it."),
        Attribute("Authorized_Hosts", kinds.ACCESS_LIST, "The hosts that may submit to it."),
        read_only("server", LINE, "The server's name."),
        Attribute("Account_Name", LINE, "Free text for the accounting log.", changeable=AT_SUBMISSION),
        read_only("ctime", TIME, "When it was made."),
        Attribute("Mail_Points", letters("abec"), "Mail on abort, begin, end and confirmation."),
        Attribute("Mail_Users", ADDRESSES, "Who gets mail, if not the owner."),
        read_only("mtime", TIME, "When it last changed."),
        Attribute("interactive", kinds.integer(-(10**9), 10**9), "Seconds to wait. If negative, give up after them."),
        Attribute("Variable_List", VARIABLES, "Where it was made.", changeable=AT_SUBMISSION, private=True),
        read_only("euser", LINE, "The owner's account."),
        read_only("egroup", LINE, "The owner's group."),
        Attribute("reserve_rrule", LINE, "A standing reservation's iCalendar rule.", changeable=AT_SUBMISSION),
        Attribute("reserve_timezone", LINE, "The time zone of that rule.", changeable=AT_SUBMISSION),
        read_only("reserve_index", COUNT, "The current occurrence's number, from 1."),
        read_only("reserve_count", COUNT, "How many occurrences it has."),
        Attribute("reserve_job", LINE, "The running job to wrap in it.", changeable=AT_SUBMISSION),
        Attribute("qmove", LINE, "The queued job to book the earliest time for.", changeable=AT_SUBMISSION),
        Attribute("delete_idle_time", DURATION, "It ends once it has had no jobs for this long."),
        read_only("Submit_Host", LINE, "The host that it was made from."),
    ],
)
