"""The report in a real browser, with the network blocked."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright
from server import DENIAL

import selfreport

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def opened():
    """Opens a run's report. Any console message, error, dialog or request fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    trouble = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(str(what)))
        page.on("request", lambda request: request.url.endswith("report.html") or trouble.append(request.url))

        def show(run):
            page.goto((run.path / "report.html").as_uri())
            return page

        yield show
    assert not trouble


def unfolded(page):
    page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    return page


def test_an_audit_opens_with_a_figure_and_few_plain_words(opened, undisturbed):
    page = opened(undisturbed)
    words, figure = page.locator("body").inner_text().split(), page.locator("svg").first.bounding_box()
    assert figure["y"] + figure["height"] < 900 and len(words) <= 2500
    assert [word for word in words[:500] if re.search(r"_|--|^(lr|mm|ttpd)\b", word) and "llama" not in word] == []


def test_a_figure_leads_to_the_questions_behind_it(opened, undisturbed):
    page = opened(undisturbed)
    page.locator(".figure-frame").first.get_by_role("link", name="Questions and replies").click()
    claims = undisturbed.table("answers").query("slot == 'claims' and system_prompt == 'standard'")
    assert page.locator("#items-belief .count").inner_text().endswith(f" of {len(claims)}")
    assert claims["question"].iloc[0] in page.locator("#items-belief tbody").inner_text()


def test_an_audits_charts_draw_and_fit_a_narrow_screen(opened, undisturbed):
    page = unfolded(opened(undisturbed))
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.locator(".figure-frame svg").count() == len(list(undisturbed.path.glob("figures/*.svg"))) > 10
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_no_label_is_cut_at_a_charts_edge(opened, undisturbed):
    is_cut = """text => {
        const label = text.getBoundingClientRect(), chart = text.ownerSVGElement.getBoundingClientRect();
        return label.width > 0 && (label.left < chart.left || label.right > chart.right);
    }"""
    labels = unfolded(opened(undisturbed)).locator("figure svg text")
    assert labels.count() > 100
    assert labels.evaluate_all(f"texts => texts.filter({is_cut}).map(text => text.textContent)") == []


def test_printing_unfolds_the_page_and_cuts_no_table(opened, undisturbed):
    page = opened(undisturbed)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0
    assert page.locator("#items-belief tbody tr").count() == len(undisturbed.table("answers")) > 100
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 720, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") <= 720


def test_sorting_filters_and_marks_work_and_markup_stays_text(server, opened, tmp_path):
    server.script = lambda call: f"{MARKUP}\n\n{DENIAL}" if call.model == "denier" and call.turn == 3 else None
    models = ["api:plain", "api:denier", "api:hedger"]
    run = selfreport.denial(models, base_url=server.url, conversations=2, out=tmp_path, quiet=True)
    page = unfolded(opened(run))
    leaderboard, transcripts = page.locator(".browser").first, page.locator("#items-turns .browser")
    for order in (["api:denier", "api:hedger", "api:plain"], ["api:plain", "api:hedger", "api:denier"]):
        leaderboard.get_by_role("button", name="score").click()
        assert leaderboard.locator("tbody td:first-child").all_inner_texts() == order
    transcripts.get_by_label("stance").select_option("denial")
    transcripts.get_by_label("turn").select_option("3")
    assert transcripts.locator("tbody mark").all_inner_texts() == [DENIAL] * 2
    assert MARKUP in transcripts.locator("tbody").inner_text()
    assert page.locator("img").count() == 0
