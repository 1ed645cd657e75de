"""report.html in Chromium."""

import json
import os
from pathlib import Path

import pytest

from support.browser import HOSTILE, needs_browser, page_at
from support.providers import number_in, right_answer

pytestmark = [pytest.mark.browser, needs_browser]


def opened(folder):
    return page_at((folder / "report.html").resolve().as_uri())


def listed(page):
    return page.locator("#sample option").all_inner_texts()


def test_filters_keyboard_theme_and_hostile_text(work, mock):
    def script(text):
        changes = (
            {1: mock.message('{"n": ', "length"), 2: json.dumps({"n": 9})}
            if "response_format" in text
            else {0: HOSTILE}
        )
        return changes.get(number_in(text)) or right_answer(text)

    mock.script = script
    result = work.run(work.task(4), f"{mock.model},name={json.dumps(HOSTILE)}", "--decoding", "free,constrained")
    with opened(result.folder) as page:
        assert page.locator("figcaption").all_inner_texts() == ["Does the constraint help?", "Score against time"]
        assert page.locator("#viewer img").evaluate("image => image.naturalWidth") == 32
        page.locator("#viewer summary").first.press("Enter")
        assert page.locator("#viewer pre").first.inner_text() == HOSTILE and page.locator("img").count() == 1
        page.keyboard.press("ArrowRight")
        page.keyboard.press("ArrowRight")
        assert page.locator("#viewer td.wrong_value").inner_text() == "✗ wrong value\n9"
        for name, value, ids in (
            ("effect", "broken", ["s1"]),
            ("status", "truncated", ["s1"]),
            ("error", "no_json", ["s0"]),
            ("field", "n", ["s2"]),
        ):
            page.select_option(f"#filter-{name}", value)
            assert listed(page) == ids
            page.select_option(f"#filter-{name}", "")
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.locator("#theme").press("Enter")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_a_subset_says_so_and_keeps_the_rare_errors(work):
    result = work.score(work.task(900), {f"s{n}": {"n": n} if n != 777 else "prose" for n in range(900)})
    with opened(result.folder) as page:
        assert "subset: 300 of 900" in page.locator("#count").inner_text()
        page.select_option("#filter-error", "no_json")
        assert listed(page) == ["s777"]


@pytest.mark.skipif("MSOP_RUN_FOLDER" not in os.environ, reason="set MSOP_RUN_FOLDER to check the page of a real run")
def test_a_real_run_s_page_shows_every_task_s_figures_and_samples():
    folder = Path(os.environ["MSOP_RUN_FOLDER"])
    rows = json.loads((folder / "results.json").read_bytes())["results"]
    with opened(folder) as page:
        for index, task in enumerate(dict.fromkeys(row["task"] for row in rows)):
            page.locator("#task").select_option(index=index, force=True)
            board = page.locator(".task:not([hidden]) .leaderboard").inner_text()
            assert all(
                f"{100 * row['metrics']['field_match']['value']:.1f}" in board for row in rows if row["task"] == task
            )
            for _ in listed(page)[:30]:
                assert page.locator("#viewer img").count() and page.locator("#viewer td small").count()
                page.locator("#next").click()
