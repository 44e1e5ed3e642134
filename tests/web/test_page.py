"""The page, in real headless Chromium."""

import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright
from support import until

MARKUP = "<img/src=x/onerror=document.title='run'><b>bold</b>"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, api):
    """Signed in. It may fetch nothing from elsewhere, and raise no error."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 800}, timezone_id="Asia/Kolkata"), []
    own = f"http://127.0.0.1:{api.port}/"
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.goto(own)
    page.fill("#token", api.token)
    page.click("#sign-in button")
    expect(page.locator("#live")).to_have_text("live")
    yield page
    page.close()
    assert not faults


def test_users_markup_stays_text(page, api, cluster):
    assert "illegal -N value" in cluster.run("qsub", "-N", MARKUP).stderr
    job = cluster.qsub("-h", "-A", MARKUP, "-v", f"NOTE={MARKUP}")
    api.ok("PATCH", f"jobs/{job}", {"comment": MARKUP})
    api.ok("PATCH", f"nodes/{cluster.name}", {"comment": MARKUP})
    expect(page.locator("a.job-row")).to_contain_text(MARKUP)
    page.click("a.job-row")
    page.click("summary")
    expect(page.locator("#detail details dd", has_text=MARKUP)).to_have_count(4)  # With Submit_arguments.
    expect(page.locator("main img, main b:text('bold')")).to_have_count(0)
    page.click("#map canvas", position={"x": 20, "y": 28})
    expect(page.locator("#detail h2")).to_have_text(cluster.name)
    expect(page.locator("#detail .body")).to_contain_text(MARKUP)
    page.evaluate("text => { location.hash = 'job=1' + encodeURIComponent(text) }", MARKUP)
    expect(page.locator("#detail .problem")).to_contain_text("Unknown Job Id")
    expect(page.locator("main img, main b:text('bold')")).to_have_count(0)
    assert page.title().endswith("qyard")


def test_a_jobs_detail_has_its_why_and_its_runone_group_and_the_timeline_its_promise(page, api):
    def submit(name, **more):
        return api.submit("sleep 100", Job_Name=name, Resource_List={"ncpus": 3, "walltime": 3600}, **more)

    first, wide = submit("first"), submit("wide")
    submit("narrow", depend=f"runone:{wide}")
    expect(page.locator(".lane:has(.running)")).to_contain_text("first")
    expect(page.locator(".lane:has(.promised)")).to_contain_text("wide")
    page.click("a.job-row:has-text('wide')")
    expect(page.locator("#why")).to_contain_text("promised a start")
    expect(page.locator("#runone a")).to_have_text(["1 wide", "2 narrow"])
    api.ok("DELETE", f"jobs/{first}")
    expect(page.locator("#runone .state")).to_have_text(["running", "held"])
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#detail button:text('Delete')")
    expect(page.locator("a.job-row")).to_have_count(0)


def test_a_long_queue_is_searched_and_filtered_and_only_rows_in_view_exist(page, api, cluster):
    for number in range(300):
        api.submit(Job_Name=f"case{number}", Hold_Types="u")
    api.submit("sleep 100", Job_Name="Odd")
    expect(page.locator("#shown")).to_have_text("301 jobs")
    assert page.locator("a.job-row").count() < 40
    page.evaluate("jobs.scrollTop = jobs.scrollHeight")
    expect(page.locator("a.job-row").last).to_contain_text("case299")
    page.fill("#search", "CASE29")
    expect(page.locator("a.job-row")).to_have_count(11)
    page.fill("#search", "")
    page.click("#states [name=running]")
    expect(page.locator("a.job-row")).to_contain_text(["Odd"])
    expect(page.locator("#shown")).to_have_text("1 job")

    cluster.crash("server")
    expect(page.locator("#live")).to_have_text("reconnecting")
    cluster.revive("server")
    api.submit("sleep 100")
    expect(page.locator("#shown")).to_have_text("2 jobs")
    cluster.out("qyard", "token", "--revoke")
    cluster.qsub("-h")
    expect(page.locator("#sign-in-problem")).to_contain_text("revoked")


def test_the_map_has_a_block_for_each_placement_set(page, cluster):
    cluster.qmgr(
        "create resource rack type=string, flag=h",
        "create node far resources_available.rack=a",
        f"set node {cluster.name} resources_available.rack=b",
    )
    expect(page.locator("#group-by")).to_have_value("rack")
    expect(page.locator("#totals")).to_contain_text("2 vnodes, 1 out of service")
    page.hover("#map canvas", position={"x": 20, "y": 28})
    expect(page.locator("#tip")).to_contain_text("far: down")
    page.hover("#map canvas", position={"x": 54, "y": 28})
    expect(page.locator("#tip")).to_be_hidden()


def test_ra2_a_reservation_is_altered_by_dragging_and_by_typing(page, api):
    def book(start):
        attributes = {"reserve_start": start, "reserve_duration": 3600, "Resource_List": {"ncpus": 4}}
        return api.ok("POST", "reservations", {"attributes": attributes})["id"]

    def times():
        return tuple(api.get(f"reservations/{first}", fields="reserve_start,reserve_end").values())[1:]

    start = int(time.time()) // 300 * 300 + 3600
    first, _ = book(start), book(start + 4 * 3600)
    expect(page.locator(".span.reserved:not(.pending)")).to_have_count(2)
    bar = until(page.locator(".span.reserved").first.bounding_box)
    page.mouse.move(bar["x"] + bar["width"] - 3, bar["y"] + 8)
    page.mouse.down()
    page.mouse.move(bar["x"] + 2 * bar["width"] - 3, bar["y"] + 8, steps=3)
    page.mouse.up()
    expect(page.locator(".span.pending")).to_contain_text("not applied yet")
    assert times() == (start, start + 3600)
    page.click("button:text('Apply')")
    expect(page.locator("#outcome")).to_have_text(f"{first} CONFIRMED")
    assert times() == (start, start + 7200)
    page.fill("#end", time.strftime("%Y-%m-%dT%H:%M", time.gmtime(start + 5 * 3600 + 19800)))
    page.click("button:text('Apply')")
    expect(page.locator("#outcome")).to_contain_text(f"{first} DENIED")
    assert times() == (start, start + 7200)
