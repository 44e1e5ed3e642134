import time

import pytest

from qyard.commands import tracejob

STAMP = "01/02/2031 10:00:0"


@pytest.fixture
def trace(tmp_path, capfd):
    today, earlier = (time.strftime("%Y%m%d", time.localtime(time.time() - days * 86400)) for days in (0, 3))
    for path, lines in {
        f"server_logs/{earlier}": ["0;0008;Server@svr;Job;7.svr;long ago"],
        f"server_logs/{today}": [
            "1;0008;Server@svr;Job;7.svr;queued; as \x1b[2J",
            "1;0008;Server@svr;Job;17.svr;named;7.svr;by another",
            *["4;0100;Server@svr;Job;7.svr;again"] * 20,
        ],
        f"mom_logs/{today}": ["2;0008;pbs_mom;Job;7.svr;started"],
        f"server_priv/accounting/{today}": ["3;E;7.svr;Exit_status=0"],
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("\n".join(STAMP + line for line in lines))

    def run(*words):
        assert tracejob.main(["-p", str(tmp_path), *words, "7"]) == 0
        return [" ".join(line.split()[2:]) for line in capfd.readouterr().out.splitlines()[3:]]

    return run


def test_one_jobs_lines_are_merged_in_time_order(trace):
    assert trace() == [r"S queued; as \x1b[2J", "M started", "A Exit_status=0", "S again"]


def test_options_choose_days_logs_and_events(trace):
    assert trace("-n", "5")[0] == "S long ago"
    assert trace("-sa") == ["M started"]
    assert trace("-z", "-a", "-f", "job") == ["S again"] * 20
