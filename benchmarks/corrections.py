"""`python -m benchmarks.corrections`: the cost of a correction on 200 episodes with 100,000 tracks."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import facemil
from facemil.corpus import Editor
from facemil.corpus.store import Store
from facemil.tracks import Footage

TRACKS = 500  # in each episode
SECONDS = 2.5  # of each track and shot
LEADS, GUESTS = 7, 12  # the guests are new in each episode
REPEATS = 5
# For each track, as measured on real drama.
EMBEDDINGS, POSITIONS, PORTRAIT_BYTES = 2, 14, 2000


class KnownCast:
    """A method that reads each track's person from its score, so that only the folder's work is timed."""

    key = "known cast"

    def identify(self, tracks, dialogues, **_):
        labels = np.rint(tracks.score * 10_000).astype(np.int64)
        names = np.array([f"Lead {label}" if label < LEADS else "" for label in labels], object)
        return facemil.Cast.ranked(labels, names, np.full(len(labels), 0.9), tracks.seconds)


def footage_of(episode: int) -> Footage:
    random = np.random.default_rng(episode)
    guests = LEADS + GUESTS * episode + random.integers(GUESTS, size=TRACKS)
    person = np.where(random.random(TRACKS) < 0.8, random.integers(LEADS, size=TRACKS), guests)
    faces = np.array([np.random.default_rng(each).normal(size=128) for each in person])
    start = SECONDS * np.arange(TRACKS)
    tracks = facemil.Tracks.from_arrays(
        faces.repeat(EMBEDDINGS, axis=0) + random.normal(0, 0.5, (TRACKS * EMBEDDINGS, 128)),
        EMBEDDINGS * np.arange(TRACKS + 1),
        start=start,
        end=start + SECONDS,
        shot=np.arange(TRACKS),
        score=person / 10_000,
        clothing=random.random((TRACKS, 100)),
        body=random.random((TRACKS, 100)),
        setting=random.random((TRACKS, 100)),
        face_offsets=POSITIONS * np.arange(TRACKS + 1),
        times=(start[:, None] + np.arange(POSITIONS) * SECONDS / POSITIONS).ravel(),
        boxes=np.tile([200, 100, 80, 80], (TRACKS * POSITIONS, 1)),
        lips=random.random(TRACKS * POSITIONS),
    )
    portraits = random.integers(256, size=TRACKS * PORTRAIT_BYTES, dtype=np.uint8)
    shots = np.column_stack([start, start + SECONDS])
    return Footage(tracks, shots, portraits, PORTRAIT_BYTES * np.arange(TRACKS + 1), 960, 540, (25, 1))


def make_folder(path: Path, episodes: int = 200) -> Path:
    """Write a finished run of made-up episodes, with 400 lines each, under `path`. Returns its folder."""
    out, videos = path / "out", path / "videos"
    store = Store(out / "facemil-store", KnownCast.key)
    store.root.mkdir(parents=True)
    videos.mkdir()
    for episode in range(episodes):
        video = videos / f"e{episode:03}.mp4"
        video.write_text(f"episode {episode}")
        store.save_footage(store.fingerprint(video, lambda: None), footage_of(episode))
        cues = (
            f"{second // 60:02}:{second % 60:02}.000 --> {second // 60:02}:{second % 60:02}.900\n"
            f"<v Lead {second % LEADS}>This is what is said at second {second}."
            for second in range(0, 1200, 3)
        )
        video.with_suffix(".vtt").write_text("\n\n".join(["WEBVTT", *cues]))
    facemil.run(videos, out, method=KnownCast())
    return out


def command(out: Path, *words: str) -> tuple[float, float, float]:
    """The wall time, CPU time and peak megabytes of one `facemil correct`, on a copy of `out`."""
    # facemil never writes into a file that is there, so the copy may share its files.
    copy = shutil.copytree(out, out.with_name("copy"), copy_function=os.link)
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "facemil", "correct", "-q", copy, *words])
    _, status, use = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    assert status == 0
    shutil.rmtree(copy)
    return wall, use.ru_utime + use.ru_stime, use.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def compare_commands(folders: dict[str, Path]) -> None:
    """Print the least cost of a correction in each folder. They take turns, as a machine's speed drifts."""
    costs = [[command(out, "split", "e000:0") for out in folders.values()] for _ in range(REPEATS)]
    for title, (wall, cpu, megabytes) in zip(folders, np.min(costs, axis=0), strict=True):
        print(f"| {title} | {wall:.2f} s | {cpu:.2f} s | {megabytes:.0f} MB |")


def timed(function, *arguments):
    """What a call returns, and its wall time and CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    value = function(*arguments)
    return value, (time.perf_counter() - wall, time.process_time() - cpu)


def open_editor(out: Path) -> Editor:
    editor = Editor(out)
    assert len(editor.result.tracks)
    return editor


def edit(out: Path, count: int) -> None:
    """Make `count` edits of every kind through one Editor, and print what they took."""
    editor, opening = timed(open_editor, out)
    tracks = len(editor.result.tracks)
    random, costs = np.random.default_rng(0), []
    for number in range(count):
        action = ("name", "split", "move", "ignore track", "confirm", "merge")[number % 6]
        size = {"merge": 2, "name": 1, "confirm": 1}.get(action, 20)
        chosen = random.choice(tracks, size, replace=False).tolist()
        name = f"Name {number}" if action in ("name", "move") else ""
        costs.append(timed(editor.apply, action, chosen, name)[1])
    rows = {
        "Opening an Editor": opening,
        f"The median of its {count} edits": np.median(costs, axis=0),
        "The slowest": np.max(costs, axis=0),
        "An undo after them": timed(editor.undo)[1],
    }
    for title, (wall, cpu) in rows.items():
        print(f"| {title} | {wall:.2f} s | {cpu:.2f} s | |")
    editor.write_tables()


def in_new_process(call: str, *paths: Path) -> None:
    """A child starts with its parent's peak memory, so this process must stay small."""
    script = f"import sys; from benchmarks.corrections import *; paths = [*map(Path, sys.argv[1:])]; {call}"
    subprocess.run([sys.executable, "-c", script, *paths], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corrections", description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    episodes = parser.parse_args().episodes
    with tempfile.TemporaryDirectory() as name:
        in_new_process(f"make_folder(paths[0], {episodes})", Path(name))
        out = Path(name, "out")
        print(
            f"| {episodes * TRACKS} tracks | Wall time | CPU time | Peak memory |\n|---|---|---|---|",
            flush=True,
        )
        uncorrected = shutil.copytree(out, Path(name, "uncorrected"), copy_function=os.link)
        in_new_process("edit(paths[0], 100)", out)  # the last is undone
        compare_commands({"The first correction": uncorrected, "The hundredth": out})
