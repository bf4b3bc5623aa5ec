"""The command line, on the real pipeline."""

import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest

import facemil
from facemil.cli import COMMANDS, main
from facemil.faces.models import choose_models

FACEMIL = [sys.executable, "-m", "facemil"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


def imported_by(*words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *FACEMIL[1:], *words], capture_output=True, text=True
    )
    assert done.returncode == 0
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_and_version(command):
    assert "numpy" not in imported_by("--help")
    for name in COMMANDS:
        status, out, _ = command(name, "--help")
        assert status == 0
        assert f"facemil {name}" in out.partition("examples:")[2]
    assert command("--version")[1] == f"facemil {facemil.__version__} ({facemil.kernels.instruction_set()})\n"


def test_a_rerun_loads_nothing_heavy(episode, run_folder):
    heavy = {"scipy", "onnxruntime", "sklearn", "matplotlib", "rich", "huggingface_hub"}
    assert not heavy & imported_by("run", episode.video, "-o", run_folder)


def test_summary_json_and_quiet(command, episode, run_folder):
    run = "run", episode.video.parent, "-o", run_folder
    status, out, messages = command(*run)
    assert status == 0
    assert "Nora" in out and str(run_folder / "report.html") in out
    assert "e01.mp4 with e01.srt, e01.txt" in messages
    assert "\x1b" not in out + messages
    assert command(*run, "--quiet") == (0, "", "")
    summary = json.loads(command("correct", run_folder, "name", "Nora", "Nora \x1b[2J", "--json")[1])
    assert {row["name"] for row in summary["cast"]} >= {"Nora \x1b[2J", "Felix", "Otto", "Ivo"}
    assert "Nora  [2J" in command(*run)[1]


def test_one_bad_video_among_others_is_status_1(command, episode, run_folder, tmp_path):
    (tmp_path / "bad.mp4").write_text("?")
    status, _, messages = command("run", episode.video, "bad.mp4", "-o", run_folder, "-q")
    assert status == 1
    assert messages.startswith("facemil: bad: failed")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run nowhere.mp4 -o out", "no such file"),
        ("run bad.mp4", "-o/--out"),
        ("run bad.mp4 -o out", "could not be read"),
        ("run bad.mp4 -o bad.mp4", "cannot write"),
        ("run bad.mp4 -o out --models nowhere", "not a folder"),
        ("run bad.mp4 -o out --encoding nonsense", "unknown encoding"),
        ("run bad.mp4 -o out --aliases nowhere.csv", "nowhere.csv"),
        ("run bad.mp4 -o out --gallery nowhere", "not a folder"),
        ("correct out name 1 Ann", "no finished run"),
        ("walk", "invalid choice"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(command, tmp_path, words, message):
    (tmp_path / "bad.mp4").write_text("?")
    status, out, messages = command(*words.split())
    assert (status, out, messages.count("\n")) == (2, "", 1)
    assert message in messages


def test_bars_on_a_terminal_and_silence_on_a_closed_pipe(episode, run_folder):
    screen, terminal = pty.openpty()
    words, environment = ["run", episode.video, "-o", run_folder], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*FACEMIL, *words], stdout=subprocess.PIPE, stderr=terminal, env=environment
    ) as run:
        run.stdout.close()
        os.close(terminal)
        shown = b""
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
            while chunk := file.read(4096):
                shown += chunk
    assert run.returncode == 141
    assert b"Finding and naming the cast" in shown
    assert b"Error" not in shown


def test_auto_keeps_to_the_folders_models(command, episode, run_folder, monkeypatch):
    monkeypatch.setenv("FACEMIL_MODELS", "hub")  # which is out of reach
    assert command("run", episode.video, "-o", run_folder, "-q") == (0, "", "")


def test_subtitles_inside_the_video_give_names(episode, tmp_path):
    import av

    with av.open(episode.video) as film, av.open(episode.subtitles) as text, av.open("e01.mkv", "w") as both:
        streams = [both.add_stream_from_template(each.streams[0]) for each in (film, text)]
        for source, stream in zip((text, film), streams[::-1], strict=True):
            for packet in source.demux():
                if packet.size and packet.pts * packet.time_base < 8:
                    packet.stream = stream
                    both.mux(packet)
    result = facemil.run("e01.mkv", "out", transcript=episode.transcript)
    assert result.episodes[0].dialogue.speaker[:2].tolist() == ["Nora", "Felix"]


def test_a_gallery_names_a_film_with_no_dialogue(episode, finished_run, run_folder, tmp_path):
    shutil.copy(episode.video, "film.mp4")
    (tmp_path / "photos/Ms_Ash").mkdir(parents=True)
    names = finished_run.cast.names
    for name, file in (("Nora", "Ms_Ash/1.jpg"), ("Otto", "Mr Birch.jpg")):
        portrait = finished_run.episodes[0].footage.portrait(names.tolist().index(name))
        (tmp_path / "photos" / file).write_bytes(portrait)
    (tmp_path / "photos/broken.png").write_text("?")
    result = facemil.run("film.mp4", run_folder, gallery="photos")
    expected = [{"Nora": "Ms Ash", "Otto": "Mr Birch"}.get(name, "") for name in names]
    assert result.cast.names.tolist() == expected
    assert "broken.png was not used" in result.notes[0]
    assert facemil.corpus.correct(run_folder).cast.names.tolist() == expected


def test_the_summary_says_so_while_a_folder_is_on_the_fallback_models(
    command, short_episode, monkeypatch, tmp_path
):
    def fall_back(choice):
        return replace(
            choose_models("builtin"), fallback_note="The hub was away." if choice == "auto" else ""
        )

    monkeypatch.delenv("FACEMIL_MODELS")
    monkeypatch.setattr("facemil.corpus.options.choose_models", fall_back)
    run = "run", short_episode.video, "-o", "out"
    for words in (run, run, ("correct", "out")):
        assert "The hub was away." in command(*words)[1]
    assert "hub" not in command(*run, "--models", "builtin")[1]


def test_confirm_undo_add_and_forget(command, short_episode, run_folder):
    def episodes(*words):
        return [row["episode"] for row in json.loads(command(*words, "--json")[1])["episodes"]]

    assert "now confirmed" in command("correct", run_folder, "confirm", "Nora")[2]
    assert "(Nora) -> person" in command("correct", run_folder, "name", "Nora", "Ann")[2]
    assert "Nora" in command("correct", run_folder, "undo")[1]
    shutil.copy(short_episode.video, "e02.mp4")
    assert episodes("run", "e02.mp4", "-o", run_folder, "--add", "--no-gallery") == ["e01", "e02"]
    assert episodes("forget", run_folder, "e01") == ["e02"]
