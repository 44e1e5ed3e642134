"""The states of a reservation, by the number that status replies give: the name, and pbs_rstat's letters."""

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
