"""The jobs that people do on a map's page, in a browser."""

import shutil
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from riemb.maps.chart import Map, colours_of
from riemb.maps.page import write_page

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

SCRIPT = (
    '</script><script>document.title="taken"</script><img src=x onerror=alert(1)> {{data}} $$x$$'
)
LONG = "Some words. " * 200 + "The café is shut. " + "More words. " * 200
TEXTS = [LONG, SCRIPT, "shut the cafe door", *(f"parcel number {n}" for n in range(297))]
LABELS = [["a"], [SCRIPT], ["b", "a"], *[["b"], ["a", "c"], ["c"]] * 99]
CHANCES = [None] * 3 + [round(0.4 + n / 500, 3) for n in range(297)][::-1]
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
VIEW = "[plot.x_range.start, plot.x_range.end, plot.y_range.start, plot.y_range.end]"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    places = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    places[2] = places[5]  # it lies under another point
    names = [f"T-{row}" for row in range(300)]
    chart = Map("tickets", "documents", 300, places, names, TEXTS, {"label": LABELS}, CHANCES)
    write_page(chart, path := tmp_path_factory.mktemp("map") / "map.html")
    return path.as_uri()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as tools:
        yield tools.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, url, request):
    """Every test ends with no fault, no request and no script of a user's having run."""
    with browser.new_context(offline=True, **getattr(request, "param", {})) as context:
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page, faults, requests = context.new_page(), [], set()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.add(request.url))
        page.goto(url)
        shows(page, 300)
        yield page
        assert (page.title(), faults, requests) == ("tickets", [], {url})


def shows(page, count):
    page.get_by_text(f"{count} of 300 shown", exact=True).wait_for(timeout=20_000)


def listed(page):
    return [name.strip() for name in page.locator("#rows b").all_inner_texts()]


def pixel(page, row):
    box, (left, right, bottom, top) = page.locator("#map").bounding_box(), page.evaluate(VIEW)
    x, y = page.evaluate(f"[data.x[{row}], data.y[{row}]]")
    across, down = (x - left) / (right - left), (top - y) / (top - bottom)
    return box["x"] + box["width"] * across, box["y"] + box["height"] * down


def width(page):
    return np.diff(page.evaluate(VIEW))[0]


@pytest.mark.wide
def test_a_hit_shows_its_whole_text_with_the_match_marked_and_an_id_to_copy(page):
    page.fill("#search", "CAFE")
    shows(page, 2)
    page.locator("#rows button").first.click()
    assert page.text_content("#text") == LONG
    assert page.locator("#text mark").all_inner_texts() == ["café"]
    assert page.evaluate("$('text').scrollTop") > 0
    page.click("#copy")
    assert page.evaluate("navigator.clipboard.readText()") == "T-0"
    page.mouse.click(*pixel(page, 2))
    page.locator("#text", has_text="shut the cafe door").wait_for()


@pytest.mark.wide
def test_it_finds_an_id_and_a_phrase(page):
    page.fill("#search", '"cafe is shut"')
    shows(page, 1)
    assert listed(page) == ["T-0"]
    page.fill("#search", "t-29")
    shows(page, 11)
    assert listed(page)[0] == "T-29"


@pytest.mark.wide
def test_a_label_gives_all_the_rows_that_carry_it_and_the_least_certain_of_those(page):
    assert page.locator("#legend button").count() == 4
    page.locator("#legend .name").get_by_text("a", exact=True).click()
    shows(page, 101)
    page.click("#more")
    assert len(listed(page)) == 101
    page.fill("#probability", "0.41")
    shows(page, 2)
    assert listed(page) == ["T-298", "T-295"]
    assert page.locator("#rows .number").all_inner_texts() == ["0.40", "0.41"]


def test_users_text_stays_text(page):
    page.fill("#search", "onerror")
    shows(page, 1)
    page.mouse.move(*pixel(page, 1))
    page.get_by_text(f"T-1 {SCRIPT[:60]}", exact=True).last.wait_for()
    page.locator("#rows button").click()
    assert page.text_content("#text") == SCRIPT
    assert page.locator("img").count() == 0


@pytest.mark.wide
@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_a_finger_reads_zooms_and_pans(page):
    page.locator("#map").scroll_into_view_if_needed()
    page.touchscreen.tap(*pixel(page, 0))
    page.locator("#text", has_text="The café is shut").wait_for()
    page.locator("#close").tap()
    session, box = page.context.new_cdp_session(page), page.locator("#map").bounding_box()

    def gesture(*fingers):
        for step in range(6):
            points = [
                {"x": start + step * pace, "y": box["y"] + 150, "id": at}
                for at, (start, pace) in enumerate(fingers)
            ]
            kind = "touchMove" if step else "touchStart"
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    first = width(page)
    gesture((170, -20), (220, 20))
    assert width(page) < 0.9 * first
    left = page.evaluate(VIEW)[0]
    gesture((100, 25))
    assert page.evaluate(VIEW)[0] < left
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.wide
def test_the_keyboard_reads_zooms_and_pans(page):
    first = page.evaluate(VIEW)
    page.focus("#map")
    page.keyboard.press("+")
    assert width(page) == pytest.approx((first[1] - first[0]) / 1.5)
    page.keyboard.press("ArrowRight")
    assert sum(page.evaluate(VIEW)[:2]) > 0
    page.keyboard.press("0")
    assert page.evaluate(VIEW) == pytest.approx(first)
    for _ in range(9):
        if not page.locator("#rows :focus").count():
            page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert page.text_content("#name") == "T-1"


@pytest.mark.wide
def test_a_filter_draws_no_more_points_and_a_reset_or_a_return_gives_the_first_view(page, url):
    first = page.evaluate(VIEW)
    for leave in (
        (lambda: page.click("#reset")),
        (lambda: (page.goto("about:blank"), page.go_back())),
    ):
        page.fill("#search", "cafe")
        shows(page, 2)
        count = "name => plot.document.get_model_by_name(name).data.x.length"
        assert [page.evaluate(count, name) for name in ("found", "others")] == [2, 298]
        page.mouse.move(*pixel(page, 9))
        page.mouse.wheel(0, -300)
        page.wait_for_timeout(200)
        assert width(page) < first[1] - first[0]
        leave()
        shows(page, 300)
        assert (page.input_value("#search"), page.evaluate(VIEW)) == ("", pytest.approx(first))


def test_forty_groups_have_colours_that_differ():
    colours = colours_of([[str(group)] for group in range(40)]).values()
    pairs = combinations(np.array(list(map(to_rgb, colours))), 2)
    assert min(np.linalg.norm(a - b) for a, b in pairs) > 0.12
