from qyard.sched.refusal import Cause, Refusal


def test_every_cause_can_be_worded():
    """Or one waiting job would make every `qstat` fail."""
    for cause in Cause:
        assert Refusal(cause, resource="ncpus", entity=("u", "bob")).reason, cause
