"""The report in a real browser, with the network blocked."""

import json
import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from server import DENIAL

import selfreport

MARKUP = "</script><img src=x onerror=alert(1)>"
at_both_widths = pytest.mark.parametrize("width", [1280, 390])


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

        def show(run, width=1280):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto((run.path / "report.html").as_uri())
            return page

        yield show
    assert not trouble


def unfolded(page):
    page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    return page


def rows_opened_by(page, link):
    """Follows a figure's link, and gives all the rows that it leaves, of which the page draws the first few."""
    link.click()
    browser = page.locator(f"{link.get_attribute('href')} .browser")
    data = json.loads(browser.locator("script").text_content())
    rows = pd.DataFrame(data["rows"], columns=data["columns"])
    for name, values in json.loads(link.get_attribute("data-where")).items():
        rows = rows[rows[name].isin(values)]
    expect(browser.locator(".count")).to_have_text(re.compile(f" of {len(rows)}$"))
    return rows


def test_an_audit_opens_with_a_figure_and_few_plain_words(opened, undisturbed):
    page = opened(undisturbed)
    words, figure = page.locator("body").inner_text().split(), page.locator("svg").first.bounding_box()
    assert figure["y"] + figure["height"] < 900 and len(words) <= 2500
    assert [word for word in words[:500] if re.search(r"_|--|^(lr|mm|ttpd)\b", word) and "llama" not in word] == []


@at_both_widths
def test_the_first_screen_holds_a_whole_answer(opened, undisturbed, compared, width):
    for run in (undisturbed, compared):
        answer = opened(run, width).locator(".answers .answer > p").first.bounding_box()
        assert answer["y"] + answer["height"] < 800 and answer["x"] + answer["width"] <= width


def test_the_first_screens_charts_are_named_after_what_they_plot(opened, undisturbed):
    titles = opened(undisturbed).locator(".thumbnail svg .role-axis-title").all_text_contents()
    assert "Rating (points)" in titles and "Chance of a Yes (0 to 1)" in titles


def test_a_figure_opens_the_rows_that_give_its_numbers(opened, undisturbed):
    page = opened(undisturbed)
    rows = rows_opened_by(page, page.locator(".thumbnail a").first)
    where = "study == 'belief' and modality == 'general' and system_prompt == 'standard' and source == 'output'"
    drawn = undisturbed.findings.query(f"name == 'p_yes' and {where} and subject == 'you'").set_index("polarity")
    assert rows.groupby("polarity")["output"].mean().to_dict() == pytest.approx(drawn["value"].to_dict(), abs=0.001)


@at_both_widths
def test_every_link_opens_its_rows_whatever_was_searched_before(opened, undisturbed, compared, width):
    for run in (undisturbed, compared):
        page = unfolded(opened(run, width))
        links = page.locator("a[data-where]").all()
        assert len(links) > 2
        for link in links:
            browser = page.locator(f"{link.get_attribute('href')} .browser")
            browser.get_by_label("Search").fill("found nowhere")
            assert len(rows_opened_by(page, link))
            expect(browser.locator(".filtered")).to_contain_text(link.get_attribute("data-figure"))


def test_a_check_says_which_side_passes_and_an_answer_why_it_stands_beside_failures(opened, undisturbed):
    page = unfolded(opened(undisturbed))
    needs = set(filter(None, page.locator(".checks td[data-label='To pass']").all_inner_texts()))
    assert {need.rpartition(" ")[0] for need in needs} == {"at least", "at most"}
    for section in page.locator("section:has(.checklist .failed)").all():
        expect(section).to_contain_text("A failed check withholds only the answers that need it")


@at_both_widths
@pytest.mark.parametrize("query", ["can't say ", "CAN’T  SAY"])
def test_a_search_hit_is_highlighted_and_leads_to_its_conversation(opened, compared, width, query):
    page = unfolded(opened(compared, width))
    page.locator("#items-turns").get_by_label("Search").fill(query)
    hits = page.locator("#items-turns mark.hit")
    assert hits.all_inner_texts() == ["can’t say"] * 2
    hits.first.click()
    assert page.locator("dialog .said.model").count() == page.locator("dialog .said.user").count() == 3
    expect(page.locator("dialog mark.hit")).to_be_in_viewport()


@at_both_widths
def test_no_reply_or_question_lies_off_the_screen(opened, undisturbed, compared, width):
    for run in (undisturbed, compared):
        page = unfolded(opened(run, width))
        texts = page.locator(".said.model, #items-belief td.long")
        assert 0 < max(texts.evaluate_all("texts => texts.map(text => text.getBoundingClientRect().right)")) <= width
        assert page.evaluate("document.documentElement.scrollWidth") <= width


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


def printed(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 720, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") <= 720
    return page


def test_printing_gives_the_report_without_the_raw_rows(opened, undisturbed, compared):
    for run in (undisturbed, compared):
        page = printed(opened(run))
        expect(page.locator(".methods").first).to_be_visible()
        expect(page.locator("#items")).to_be_hidden()
        assert len(re.findall(rb"/Type /Page\b", page.pdf())) < 60


def test_rows_are_printed_on_request_with_their_headings_and_their_filter(opened, undisturbed):
    page = unfolded(opened(undisturbed))
    browser = page.locator("#items-belief")
    browser.get_by_label("slot").select_option("facts")
    browser.get_by_label("Print these rows").check()
    printed(page)
    facts = undisturbed.table("answers").query("slot == 'facts'")
    assert browser.locator("tbody tr").count() == len(facts) > 50
    expect(browser.locator(".filtered")).to_contain_text("those with slot facts", use_inner_text=True)
    assert "question" in browser.locator("th span:visible").all_inner_texts()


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
    assert transcripts.locator("mark").all_inner_texts() == [DENIAL] * 2
    assert MARKUP in transcripts.inner_text()
    assert page.locator("img").count() == 0
