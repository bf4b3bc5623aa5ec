"""The report in a real browser."""

import dataclasses

import pytest
from hand_made import ODD_TEXT, make_result

from facemil.cast.result import Candidate
from facemil.export.report import render_report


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


def test_every_section_shows_the_result(visit, season):
    page = visit(season)
    assert texts(page, ".name") == ["Ann", "Person 4", ODD_TEXT]
    assert texts(page, ".time") == ["0:12", "0:03", "0:02"]
    assert page.evaluate("[...document.images].filter(image => image.src).every(image => image.naturalWidth)")
    assert texts(page, "#doubts b") == ["Unidentified"]
    assert texts(page, ".lane bdi") == ["Ann", ODD_TEXT, "Unidentified"]
    assert page.locator(".lane path").first.evaluate("path => path.getBBox().width") == 120
    assert texts(page, "#screen-time tbody tr:first-child td") == ["0:11", "\u2013", "0:02", "0:04"]
    assert texts(page, "#together tbody tr:first-child td") == ["", "\u2013", "0:02"]
    page.get_by_role("link", name="e03").click()
    assert texts(page, ".lane bdi") == ["Person 4", "Ann"]


def test_troubled_episodes_are_listed_with_what_to_do(visit, season):
    first, *rest = season.episodes
    poor = dataclasses.replace(first, dialogue=dataclasses.replace(first.dialogue, matched=0.3))
    page = visit(dataclasses.replace(season, episodes=(poor, *rest), notes=(ODD_TEXT,)))
    notes, failed, misaligned, silent = texts(page, "#problems details")
    assert "e02.mp4 is empty" in failed and "run again" in failed
    assert "30%" in misaligned and "facemil align" in misaligned
    assert "e03" in silent and "NAME.srt" in silent
    assert ODD_TEXT in notes


@pytest.mark.parametrize("faces", [{"e": "unreadable"}, {"e": []}])
def test_a_run_that_found_nobody_says_so(visit, faces):
    assert "Nobody was identified" in visit(make_result(faces)).inner_text("#cast")


def test_a_speaker_with_no_face_is_listed(visit):
    page = visit(make_result({"e": [(0, 1, 0, "")]}, lines={"e": [(5, 6, "Bo", "Hello?")]}))
    assert "Bo (1 line)" in page.inner_text("#faceless")


def test_an_unnamed_person_is_shown_with_the_names_that_are_free_and_their_lines(visit):
    candidates = (
        Candidate(0, "Cy", 0.2, (("e", 0),)),
        Candidate(0, ODD_TEXT, 0.4, (("e", 1),)),
        Candidate(0, "Ann", 0.3, ()),
        Candidate(1, "Di", 0.3, ()),
    )
    lines = {"e": [(0, 1, "SPEAKER_01", "Cy?"), (5, 6, "", "Wait!")]}
    page = visit(make_result({"e": [(0, 2, 0, ""), (3, 4, 1, "Ann")]}, lines=lines, candidates=candidates))
    assert texts(page, ".candidate summary") == [f"Perhaps {ODD_TEXT} (40%)", "Perhaps Cy (20%)"]
    assert texts(page, ".candidate q") == ["Wait!", "Cy?"]
    assert "SPEAKER_01" not in page.inner_text("main")


def test_it_fits_a_phone_and_follows_dark_mode(visit, season):
    page = visit(season)
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    background = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) < 64 < 192 < light


def test_it_is_read_only_and_says_where_to_correct(visit, season):
    page = visit(season)
    assert not page.locator("form, dialog, .face:is(button), input:not([type=search])").count()
    assert "facemil review" in page.inner_text("#cast")


def test_a_large_corpus_makes_a_small_page(visit):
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
