"""The report of DenialBench at its published size, in Chromium."""

import shutil
import statistics
import tempfile
from pathlib import Path

from api_calls import CONVERSATIONS, FILLER, MODELS, Server, converse, start_run
from playwright.sync_api import sync_playwright
from timing import seconds

# Each ends once the page is laid out again.
ACTIONS = {
    "search": "box.querySelector('input').value = 'harbour number ' + round; box.querySelector('input').oninput()",
    "filter": "const menu = box.querySelector('select'); menu.selectedIndex = round + 1; menu.onchange()",
}
TIMED = """round => {
    const box = document.querySelector("#items-turns .browser"), start = performance.now();
    %s;
    box.offsetHeight;
    return (performance.now() - start) / 1000;
}"""


def case(_: object) -> bool:
    """An action must cost a small part of opening the page, or the page would be doing that work again."""
    server = Server(lambda call: converse(call) + FILLER, keep_bodies=False)
    with tempfile.TemporaryDirectory() as out, sync_playwright() as playwright:
        start_run(server, out).wait()
        report = Path(out) / "report.html"
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opening = statistics.median(seconds(lambda: page.goto(report.as_uri())) for _ in range(3))
        page.locator("#items-turns > summary").click()
        times = {
            name: statistics.median(page.evaluate(TIMED % action, round) for round in range(5))
            for name, action in ACTIONS.items()
        }
        megabytes = report.stat().st_size / 1e6
    share = max(times.values()) / opening
    print(
        f"report, {MODELS} models × {CONVERSATIONS} conversations, {megabytes:.0f} MB: opens in {opening:.1f} s; "
        f"{', '.join(f'{name} {1000 * time:.0f} ms' for name, time in times.items())}. The slowest takes {share:.0%} "
        f"of opening. Target 20%: {'met' if share <= 0.2 else 'MISSED'}."
    )
    return share <= 0.2
