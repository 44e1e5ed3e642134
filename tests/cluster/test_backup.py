"""`qyard backup` and `qyard restore` with the store in PostgreSQL."""

from server.test_backup import go_back_in_time


def test_a_restore_reruns_nothing_that_has_run_and_reuses_no_id(new_site):
    head = new_site.found("--run-jobs").head
    head.qmgr("set server acl_roots = root", "set node svr resources_available.ncpus = 4")
    go_back_in_time(head)
