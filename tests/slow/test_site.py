"""The manual's site in a real browser, opened from disk with the network blocked."""

import re
import shutil
import subprocess
import sys

import pytest
from documents import ROOT
from playwright.sync_api import expect, sync_playwright

# Among them are ordinary words, names that are also settings or metrics, and names that several studies share.
VERDICTS = ["inconclusive", "measured", "changed", "steady", "yes_saying", "no_effect", "denies_probe_agrees"]
CHECKS = ["answer_mass", "self_reference", "comparable", "judge_agrees", "beats_controls", "lead_moves", "beyond_leak"]
# The cells that stay out of sight, even when a reader scrolls their table.
HIDDEN_CELLS = """(cells, mayScroll) => cells.filter(cell => {
    const frame = cell.closest(".md-typeset__scrollwrap");
    if (mayScroll && getComputedStyle(frame).overflowX === "auto")
        frame.scrollLeft += cell.getBoundingClientRect().left - frame.getBoundingClientRect().left;
    const own = cell.getBoundingClientRect(), seen = frame.getBoundingClientRect();
    const isCut = own.left < Math.max(seen.left, 0) - 1 || own.right > Math.min(seen.right, innerWidth) + 1;
    return isCut || !own.width || cell.scrollWidth > cell.clientWidth + 1;
}).map(cell => cell.textContent)"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", folder], cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, site):
    """Any console message, error, missing file or request that leaves the site's folder fails the test."""
    trouble, context = [], browser.new_context(offline=True, viewport={"width": 1280, "height": 800})
    page = context.new_page()
    for event in ("console", "pageerror"):
        page.on(event, lambda what: trouble.append(str(what)))
    page.on("request", lambda request: request.url.startswith(site.as_uri()) or trouble.append(request.url))
    page.on("requestfailed", lambda request: "ABORTED" in request.failure or trouble.append(request.url))
    page.goto((site / "index.html").as_uri())
    yield page
    context.close()
    assert not trouble


def search(page, query):
    """The best hit, as the page and the heading to which Enter leads."""
    page.get_by_role("textbox", name="Search").click()
    expect(page.locator(".md-search-result__meta")).to_have_text("Type to start searching", timeout=20_000)
    page.keyboard.insert_text(query)
    page.keyboard.press("End")  # The theme reads the query when a key comes up.
    expect(page.locator(".md-search-result__link").first).to_be_visible()
    with page.expect_navigation():
        page.keyboard.press("Enter")
    heading = page.locator(":target" if "#" in page.url else "h1").text_content()
    return re.search(r"([\w-]+)\.html", page.url)[1], heading.strip(" \n¶")


@pytest.mark.parametrize("flag", ["--dry-run", "--fail-on-change"])
def test_search_finds_a_flag(page, flag):
    search(page, flag)
    expect(page.locator("article")).to_contain_text(flag)


def test_search_finds_a_provider(page):
    assert search(page, "OpenAI")[0] == "api-models"


@pytest.mark.parametrize("name", ["run.ask", "run.generate", "run.check", "run.settings"])
def test_search_finds_a_call_under_the_name_that_an_experiment_writes(page, name):
    assert search(page, name) == ("python", name)


@pytest.mark.parametrize("name", [*VERDICTS, *CHECKS])
def test_search_finds_a_definition_first(page, name):
    assert search(page, name) == ("glossary", name)


@pytest.mark.parametrize(("width", "may_scroll"), [(1280, False), (390, True)])
def test_every_page_opens_from_disk_and_no_table_hides_a_column(page, site, width, may_scroll):
    page.set_viewport_size({"width": width, "height": 800})
    tables = 0
    for source in sorted((ROOT / "docs").glob("*.md")):
        page.goto((site / f"{source.stem}.html").as_uri())
        expect(page.locator(".md-typeset__scrollwrap")).to_have_count(count := page.locator("article table").count())
        assert page.locator("article :is(th, td)").evaluate_all(HIDDEN_CELLS, may_scroll) == [], source.name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, source.name
        tables += count
    assert tables > 50
