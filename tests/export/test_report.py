"""The report in a real browser."""

import csv
import dataclasses
import io
import shutil

import pytest
from playwright.sync_api import sync_playwright

import facemil
from facemil._spreadsheet import unguarded
from facemil.export.report import render_report


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's report offline. The test fails if the page errs or asks for anything."""
    context, faults = browser.new_context(offline=True), []
    page, path = context.new_page(), tmp_path / "report.html"
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url)
    )

    def open_report(result):
        path.write_bytes(render_report(result))
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert not faults


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def edit(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def save(page):
    with page.expect_download() as download:
        page.click("#save")
    assert download.value.suggested_filename == "corrections.csv"
    return download.value.path().read_bytes()


def saved_rows(page):
    rows = csv.DictReader(io.StringIO(save(page).decode()))
    return [{column: cell for column, cell in row.items() if cell} for row in rows]


def test_every_section_shows_the_result(visit, season, odd_text):
    page = visit(season)
    assert texts(page, ".name") == ["Ann", "Person 4", odd_text]
    assert texts(page, ".time") == ["0:12", "0:03", "0:02"]
    assert page.evaluate("[...document.images].filter(image => image.src).every(image => image.naturalWidth)")
    assert texts(page, ".doubts b") == ["Unidentified"]
    assert texts(page, ".lane bdi") == ["Ann", odd_text, "Unidentified"]
    assert page.locator(".lane path").first.evaluate("path => path.getBBox().width") == 120
    assert texts(page, "#screen-time tbody tr:first-child td") == ["0:11", "\u2013", "0:02", "0:04"]
    assert texts(page, "#together tbody tr:first-child td") == ["", "\u2013", "0:02"]
    page.get_by_role("link", name="e03").click()
    assert texts(page, ".lane bdi") == ["Person 4", "Ann"]


def test_troubled_episodes_are_listed_with_what_to_do(visit, season, odd_text):
    first, *rest = season.episodes
    poor = dataclasses.replace(first, dialogue=dataclasses.replace(first.dialogue, matched=0.3))
    page = visit(dataclasses.replace(season, episodes=(poor, *rest), notes=(odd_text,)))
    failed, misaligned, silent, notes = texts(page, "#problems details")
    assert "e02.mp4 is empty" in failed and "run again" in failed
    assert "30%" in misaligned and "facemil align" in misaligned
    assert "e03" in silent and "NAME.srt" in silent
    assert odd_text in notes


@pytest.mark.parametrize("faces", [{"e": "unreadable"}, {"e": []}])
def test_a_run_that_found_nobody_says_so(visit, make_result, faces):
    assert "Nobody was identified" in visit(make_result(faces)).inner_text("#cast")


def test_a_speaker_with_no_face_is_offered_as_a_name(visit, make_result):
    page = visit(make_result({"e": [(0, 1, 0, "")]}, lines={"e": [(5, 6, "Bo", "Hello?")]}))
    assert "Bo (1 line)" in page.inner_text("#faceless")
    assert texts(page, "#names option") == ["Bo"]


def test_it_fits_a_phone_and_follows_dark_mode(visit, season):
    page = visit(season)
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    background = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) < 64 < 192 < light


def test_a_person_can_be_renamed_by_keyboard_alone(visit, season, odd_text):
    page = visit(season)
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Ann":
            break
    page.keyboard.type(f"\n{odd_text}\n")
    assert page.evaluate("document.activeElement.textContent") == "Ann"
    (row,) = saved_rows(page)
    assert row["name"].startswith("'=")
    assert (row["action"], row["episode"], unguarded(row["name"])) == ("name", "s1/e01", odd_text)


def test_saving_keeps_the_corrections_in_force_and_drops_the_undone(visit, season):
    named = {"action": "name", "episode": "e03", "time": "12.5", "name": "Ann", "why": "seen in the credits"}
    skipped = {"action": "skip", "episode": "*", "time": "0", "until": "1"}
    page = visit(dataclasses.replace(season, corrections=(named, skipped)))
    edit(page, "Ann")
    page.keyboard.type("Anne\n")
    page.click(".doubts .face")
    page.click("#ignore")
    edit(page, "Person 4")
    page.click("#ignore")
    page.click("#undo")
    place = {"episode": "s1/e01", "x": "130", "y": "160"}
    assert saved_rows(page) == [
        named,
        skipped,
        named | {"name": "Anne"},
        {"action": "name", "time": "0", "name": "Anne", **place},
        {"action": "ignore track", "time": "11", **place},
    ]


def test_a_large_corpus_makes_a_small_page(visit, make_result):
    def season_of(count):
        return make_result({f"e{e}": [(t, t + 1, e * 10 + t, "") for t in range(10)] for e in range(count)})

    page = visit(season_of(200))
    assert page.locator(".name").count() == 12
    assert "1,700 more people" in page.inner_text("#cast .after")
    assert render_report(season_of(200)).count(b'"jpeg"') == render_report(season_of(40)).count(b'"jpeg"')
    page.fill("#find", "person 29")
    assert page.locator(".name").count() == 11


def test_each_name_is_shown_with_lines_that_its_character_speaks(visit, finished_run, episode):
    cards = visit(finished_run).locator(".people > li").all()
    quoted = {(texts(card, ".name")[0], line) for card in cards for line in texts(card, "q")}
    assert {name for name, _ in quoted} == {line.speaker for line in episode.lines}
    assert quoted <= {(line.speaker, line.text) for line in episode.lines}


def test_corrections_saved_from_the_page_change_the_next_run(visit, finished_run, run_folder, episode):
    def rerun(page):
        (run_folder / "corrections.csv").write_bytes(save(page))
        result = facemil.run([episode.video.parent], run_folder, models="builtin")
        assert not result.notes
        return result, {row["name"]: row["tracks"] for row in result.rows("cast")}

    before = {row["name"]: row["tracks"] for row in finished_run.rows("cast")}
    page = visit(finished_run)
    edit(page, "Nora")
    page.keyboard.type("=Nora, Zoë\n")
    edit(page, "Felix")
    page.click("#ignore")
    result, after = rerun(page)
    assert after["=Nora, Zoë"] == before["Nora"]
    assert not {"Nora", "Felix"} & set(after)

    page = visit(result)
    edit(page, "Otto")  # never in a shot with Nora, so they could be one person
    page.select_option("#merge-with", label="=Nora, Zoë")
    page.get_by_role("button", name="Merge", exact=True).click()
    _, after = rerun(page)
    assert after["=Nora, Zoë"] == before["Nora"] + before["Otto"]
    assert not {"Nora", "Felix", "Otto"} & set(after)
