from support.world import World


def test_a_running_job_shows_its_walltime_before_any_report():
    world = World(n1=1)
    job = world.submit()
    world.advance(5)
    assert not world.job(job).run.used
    assert world.show(job)["resources_used.walltime"] == "00:00:05"
