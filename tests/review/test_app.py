"""The review app in Chromium, against `facemil review` on a copy of a finished run."""

import csv
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from hand_made import ODD_TEXT
from playwright.sync_api import expect

import facemil

expect.set_options(timeout=20_000)


@pytest.fixture
def start(run_folder):
    """Starts the command, and returns its process and its address."""
    processes = []

    def start(folder=run_folder):
        command = [sys.executable, "-m", "facemil", "review", str(folder), "--no-browser", "-q"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def visit(browser):
    """Opens an address in a new tab. The test fails if a script errs, or if a page asks another host."""
    context, faults = browser.new_context(), []

    def visit(address):
        root = address.partition("?")[0]
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith((root, "data:", "blob:")) or faults.append(request.url),
        )
        page.goto(address)
        settle(page)
        return page

    yield visit
    context.close()
    assert not faults


def settle(page):
    page.wait_for_selector("main[aria-busy=false]")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def type_name(page, name):
    page.get_by_role("textbox", name="Name").fill(name)
    press(page, "Enter")


def open_person(page, name):
    page.click("nav >> text=People")
    page.locator(".name a", has_text=name).click()
    expect(page.locator(".person h2")).to_have_text(name)


def select(page, *positions):
    for position in positions:
        page.locator(".selectable > li > input").nth(position).click()


def saved(folder):
    """The number of tracks of each name, as any later command finds the folder."""
    return {row["name"]: row["tracks"] for row in facemil.load(folder).rows("cast")}


def names_on_disk(folder):
    with (folder / "cast.csv").open(encoding="utf-8") as file:
        return {row["name"] for row in csv.DictReader(file)}


def test_a_person_is_named_merged_confirmed_and_ignored_and_each_step_is_undone(start, visit, run_folder):
    before = saved(run_folder)
    page = visit(start()[1])
    page.get_by_role("button", name="Rename Nora").click()
    type_name(page, ODD_TEXT)
    expect(page.locator(".name a", has_text="Zoë")).to_have_text(ODD_TEXT)
    assert not page.locator("img[src=x]").count()
    assert saved(run_folder)[ODD_TEXT] == before["Nora"]

    open_person(page, "Otto")
    press(page, "n")
    page.get_by_role("textbox", name="Name").fill("fel")
    page.locator(".picker .choices button", has_text="Felix").click()
    expect(page.locator(".person h2")).to_have_text("Felix")
    expect(page.locator(".tracks > li")).to_have_count(before["Felix"] + before["Otto"])
    press(page, "c")
    expect(page.locator(".person")).to_contain_text("Confirmed")
    press(page, "x")
    expect(page.locator(".group").last).to_have_text(f"Ignored ({before['Felix'] + before['Otto']})")
    assert set(saved(run_folder)) == {ODD_TEXT, "Ivo", ""}

    press(page, "z", "z", "z", "z")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    assert saved(run_folder) == before

    page.get_by_label("Select Ivo").click()
    page.get_by_label("Select Nora").click()
    press(page, "m")
    assert sorted(saved(run_folder).values())[-1] == before["Ivo"] + before["Nora"]


def test_selected_tracks_are_named_moved_split_confirmed_and_ignored(start, visit, run_folder):
    before = saved(run_folder)
    page = visit(start()[1])
    open_person(page, "Ivo")
    tiles = page.locator(".tracks > li")
    select(page, 0)
    tiles.nth(2).click(modifiers=["Shift"])
    expect(page.locator("#selection b")).to_have_text("3 tracks")
    press(page, "n")
    type_name(page, "Zed")
    assert saved(run_folder) == before | {"Ivo": before["Ivo"] - 3, "Zed": 3}
    press(page, "z")  # one step for all three

    select(page, 0, 1)
    press(page, "n")
    page.locator(".picker .choices button", has_text="Nora").click()
    expect(tiles).to_have_count(before["Ivo"] - 2)
    assert saved(run_folder) == before | {"Ivo": before["Ivo"] - 2, "Nora": before["Nora"] + 2}
    press(page, "z")

    select(page, 0, 1)
    press(page, "p")
    expect(page.locator("#totals")).to_contain_text(f"{len(before) + 1} people")
    press(page, "z")

    select(page, 0, 1)
    press(page, "c")
    expect(page.locator(".tracks .confirmed")).to_have_count(2)
    select(page, 0)
    press(page, "x")
    assert len(facemil.load(run_folder).ignored) == 1

    page.click("nav >> text=People")
    page.get_by_role("link", name="Ignored (1)").click()
    page.click(".tracks .face")
    page.locator(".viewer").get_by_role("button", name="Name or move").click()
    type_name(page, "ivo")
    assert saved(run_folder) == before


def test_a_track_is_shown_in_its_frame_with_its_lines_and_is_played(start, visit, episode):
    page = visit(start()[1])
    open_person(page, "Nora")
    page.get_by_label("Order").select_option("time")
    expect(page.locator(".tracks > li").first).to_contain_text("e01 0:00")
    page.locator(".tracks .face").first.click()
    expect(page.locator(".screen img")).to_have_js_property("naturalWidth", 640)
    expect(page.locator(".lines .own")).to_contain_text(f"Nora {episode.lines[0].text}")

    screen, box = page.locator(".screen").bounding_box(), page.locator(".outline").bounding_box()
    centre = (box["x"] + box["width"] / 2 - screen["x"]) / screen["width"] * 640
    assert centre == pytest.approx(episode.appearances[0].x, abs=20)

    page.click(".play")
    page.wait_for_function("() => document.querySelector('video')?.currentTime > 0.2")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(
        episode.shots[0, 1] + 0.5, abs=0.2
    )
    page.keyboard.press("ArrowRight")
    expect(page.locator(".caption p")).not_to_contain_text("e01 0:00")


def test_the_queue_is_answered_by_keys_and_a_reload_keeps_the_place(start, visit, run_folder):
    before = saved(run_folder)
    page = visit(start()[1] + "#questions")
    expect(page.locator("h2")).to_have_text("Who is this?")
    extra = page.inner_text(".subject > p")
    assert extra.startswith("Person")
    press(page, "s")
    expect(page.locator("main")).not_to_contain_text(extra)

    page.reload()  # a skip is not saved
    settle(page)
    press(page, "n")
    type_name(page, "Customer")
    page.reload()
    expect(page.locator(".progress")).to_contain_text("100%")
    assert saved(run_folder)["Customer"] == before[""]

    page.click("nav >> text=Figures")
    expect(page.locator("#together")).to_contain_text("Customer")
    page.set_viewport_size({"width": 340, "height": 700})
    for place, shown in [
        ("figures", "#together"),
        ("people", ".people"),
        ("person?key=0", ".tracks"),
        ("questions", ".progress"),
    ]:
        page.evaluate("place => location.hash = place", place)
        page.wait_for_selector(shown)
        assert page.evaluate("document.documentElement.scrollWidth") == 340, place


def test_a_second_tab_follows_the_first_and_cannot_act_on_what_it_has_not_seen(start, visit, run_folder):
    address = start()[1]
    first, second = visit(address), visit(address)
    first.get_by_role("button", name="Rename Nora").click()
    type_name(first, "Nora Vane")
    expect(second.locator(".people")).to_contain_text("Nora Vane")

    open_person(second, "Otto")
    second.route(
        re.compile("api/version"), lambda route: route.abort()
    )  # it does not hear of the next change
    first.get_by_role("button", name="Rename Otto").click()
    type_name(first, "Felix")
    merged = saved(run_folder)
    with second.expect_response(re.compile("api/edit")) as refusal:
        press(second, "x")
    assert refusal.value.status == 409
    assert saved(run_folder) == merged

    facemil.correct(run_folder, "name", "Ivo", "Ivan")  # a command is followed too
    expect(first.locator(".people")).to_contain_text("Ivan")


def test_the_tables_follow_the_edits_while_it_runs_and_when_it_is_stopped(start, visit, run_folder):
    process, address = start()
    page = visit(address)
    page.get_by_role("button", name="Rename Nora").click()
    type_name(page, "Ann")
    deadline = time.monotonic() + 30
    while "Ann" not in names_on_disk(run_folder) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert "Ann" in names_on_disk(run_folder)

    page.get_by_role("button", name="Rename Otto").click()
    type_name(page, "Bo")
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 0
    assert {"Ann", "Bo"} <= names_on_disk(run_folder)
    assert '"Bo"' in (run_folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("delay", [0, 0.01])
def test_a_server_killed_in_an_action_keeps_what_was_saved_and_half_of_nothing(
    start, visit, run_folder, delay
):
    before = saved(run_folder)
    process, address = start()
    page = visit(address)
    open_person(page, "Ivo")
    press(page, "n")
    type_name(page, "Ivan")
    select(page, 0, 1, 2)
    with page.expect_request(re.compile("api/edit")):
        page.keyboard.press("x")
    time.sleep(delay)
    process.kill()
    expect(page.locator("#status")).to_contain_text("does not answer")

    page = visit(start()[1])
    open_person(page, "Ivan")
    remaining = page.locator(".tracks > li").count()
    assert remaining in (before["Ivo"], before["Ivo"] - 3)
    assert saved(run_folder)["Ivan"] == remaining
    assert "Ivan" in names_on_disk(run_folder)


def test_without_its_video_a_track_is_still_shown_and_corrected(start, visit, short_episode, tmp_path):
    video = shutil.copy(short_episode.video, tmp_path / "moved.mp4")
    out = facemil.run(video, tmp_path / "other", models="builtin").out
    video.unlink()
    page = visit(start(out)[1])
    page.locator(".name a").first.click()
    page.locator(".tracks .face").first.click()
    expect(page.locator(".screen")).to_contain_text("no longer at")
    expect(page.locator(".play")).to_be_hidden()
    assert page.locator(".screen img").evaluate("image => image.naturalWidth")
    press(page, "x")
    assert len(facemil.load(out).ignored) == 1


def test_the_browser_is_refused_without_the_token_or_from_another_page(start, browser, run_folder, tmp_path):
    address = start()[1]
    root, _, query = address.partition("?")
    page = browser.new_page()
    assert page.goto(root).status == page.goto(f"{root}?token=wrong").status == 403
    assert "whole address" in page.inner_text("body")

    other = tmp_path / "other.html"
    other.write_text(f'<form method="post" action="{root}api/undo?{query}"><button>Go</button></form>')
    page.goto(other.as_uri())
    with page.expect_response(re.compile("api/undo")) as refusal:
        page.click("button")
    assert refusal.value.status == 403

    page.route("**/*", lambda route: route.fulfill(response=route.fetch(headers={"Host": "other.invalid"})))
    assert page.goto(address).status == 403
    page.close()
