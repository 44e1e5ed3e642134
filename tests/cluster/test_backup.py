"""`qyard backup` and `qyard restore` with the store in PostgreSQL."""

import shutil

from server.test_backup import go_back_in_time


def test_a_restore_reruns_nothing_that_has_run_and_reuses_no_id(new_site):
    head = new_site.found("--run-jobs").head
    head.qmgr("set server acl_roots = root", "set node svr resources_available.ncpus = 4")
    go_back_in_time(head)


def test_a_lost_head_comes_back_from_its_backup(new_site, tmp_path):
    head = new_site.found().head
    head.qmgr("set server acl_roots = root")
    held = head.qsub("-h")
    head.out("qyard", "backup", tmp_path / "saved")
    head.stop()
    for lost in (head.home, new_site.folder / "shared"):
        shutil.rmtree(lost)
    head.out("qyard", "restore", "--home", head.home, tmp_path / "saved")
    assert new_site.found().head.out("qselect") == held and head.credential.database
