"""Fixtures for the whole suite, which uses the builtin models and never the network."""

import os
import shutil
import tempfile

import pytest

import facemil

# Set before any test imports huggingface_hub, and inherited by the commands that tests start.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["FACEMIL_MODELS"] = "builtin"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that import it themselves
CACHE = tempfile.TemporaryDirectory()  # for the networks that facemil builds
os.environ["XDG_CACHE_HOME"] = CACHE.name


@pytest.fixture(scope="session")
def episode(tmp_path_factory):
    """The `demo.Truth` of 36 seconds, alone in a folder as e01.mp4, e01.srt and e01.txt. Only read it."""
    from facemil.demo import render_episode

    return render_episode(tmp_path_factory.mktemp("episodes"), seconds=36)


@pytest.fixture(scope="session")
def short_episode(tmp_path_factory):
    """Likewise for 7.5 seconds in three shots: enough to track faces, too little to name them."""
    from facemil.demo import render_episode

    return render_episode(tmp_path_factory.mktemp("short"), seconds=7.5)


@pytest.fixture(scope="session")
def finished_run(episode, tmp_path_factory):
    """The `Result` of running on `episode`. Only read its folder."""
    return facemil.run([episode.video.parent], tmp_path_factory.mktemp("run") / "out", models="builtin")


@pytest.fixture
def run_folder(finished_run, tmp_path):
    """A copy of the finished run's folder, to change or to run into again with no decoding."""
    return shutil.copytree(finished_run.out, tmp_path / "out")


@pytest.fixture(scope="session")
def season():
    """A `Result` built by hand: three people, a failed episode, one with no names and one with no faces."""
    from hand_made import make_season

    return make_season()


@pytest.fixture(scope="module")
def browser():
    """Chromium, driven by Playwright."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def labels(episode, tmp_path):
    """A labels file with the truth of `episode`, and one point that is no face."""
    rows = [
        f"e01,{(a.start + a.end) / 2},{a.x},{a.y},{a.name or 'extra'},{a.name}" for a in episode.appearances
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["episode,time,x,y,person,name", *rows, "e01,1,5,5,,"]))
    return tmp_path / "labels.csv"
