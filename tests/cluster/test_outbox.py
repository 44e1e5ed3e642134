"""Mail that is due, with the store in PostgreSQL."""

from hooks.test_outbox import mailer
from support import until


def test_mail_that_is_due_is_sent_by_the_next_leader(site):
    head = site.head
    sent = mailer(head, "[ -e open ] || { touch tried; exit 75; }")
    job = head.qsub("-m", "e")
    until((head.work / "tried").exists)
    head.crash("server")
    (head.work / "open").touch()
    head.revive("server")
    assert set(until(sent)) == {job}
