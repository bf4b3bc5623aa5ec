"""`python -m benchmarks.dialogue`: the cost of alignment, and what mistimed subtitles do to names.

Needs FACEMIL_EVAL_DATA. With `--run`, takes a finished run and its truth, puts the subtitles out of time,
corrects them, and scores the names that follow. Nothing is decoded.
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import facemil
from benchmarks.runs import Run, evaluation_data, peak_megabytes
from facemil._text import read_text
from facemil.dialogue.subtitles import FILM_RATE, read_subtitles

FILMS = 10
# The factor on the subtitles' times, the seconds added to them, and the seconds of each of two advert breaks.
SLIPS = {
    "in time": (1, 0),
    "0.4 s late": (1, 0.4),
    "0.6 s early": (1, -0.6),
    "0.8 s late": (1, 0.8),
    "3 s early": (1, -3),
    "60 s late": (1, 60),
    "60 s early": (1, -60),
    "made for 25, shown at 23.976": (FILM_RATE / 25, 0),
    "made for 23.976, shown at 25, 20 s late": (25 / FILM_RATE, 20),
    "from the time code 10:00:00": (1, 36000),
    "two breaks of 3 s": (1, 0, 3),
    "two breaks of 3 minutes": (1, 0, 180),
}


def timed(subtitles: Path, transcript: Path) -> tuple[facemil.Dialogue, float]:
    start = time.process_time()
    return facemil.read_dialogue(subtitles, transcript), time.process_time() - start


def episodes(folder: Path) -> None:
    runs = [timed(path, path.with_suffix(".html")) for path in sorted(folder.glob("*.srt"))]
    first, *others = (seconds for _, seconds in runs)
    print(
        f"an episode: median {statistics.median(others):.3f} s, most {max(others):.3f} s, first {first:.3f} s"
    )


def films(folder: Path) -> None:
    """One feature film's subtitles and screenplay, end to end many times."""
    import pysubs2

    [cues], joined = read_subtitles(folder / "screenplay.srt"), pysubs2.SSAFile()
    for offset in range(FILMS):
        start, end = (1000 * (times + offset * cues.end[-1]) for times in (cues.start, cues.end))
        joined.extend(
            pysubs2.SSAEvent(int(begins), int(ends), text)
            for begins, ends, text in zip(start, end, cues.text, strict=True)
        )
    with tempfile.TemporaryDirectory() as scratch:
        subtitles, transcript = Path(scratch, "films.srt"), Path(scratch, "films.txt")
        joined.save(str(subtitles))
        transcript.write_text(read_text(folder / "screenplay.txt") * FILMS, encoding="utf-8")
        lines, seconds = timed(subtitles, transcript)
    megabytes = peak_megabytes()
    print(f"{FILMS} films ({len(lines)} lines): {seconds:.2f} s, {megabytes:.0f} MB for the whole process")


def mistimed(out: Path, truth: Path) -> None:
    from facemil.naming.timing import retime

    run = Run(out, truth)
    cast = facemil.list_cast(run.tracks)

    def named(dialogues: dict) -> float:
        return run.score(facemil.name_tracks(run.tracks, dialogues, cast=cast))["named"]

    print("\n| Subtitles | named, as given | named, corrected | Lines within 1 s |\n|---|---|---|---|")
    for title, (stretch, shift, *breaks) in SLIPS.items():
        given, fixed, in_time = {}, {}, []
        for episode in run.result.episodes:
            lines = episode.dialogue
            shifts = shift + sum(breaks) * (3 * np.arange(len(lines)) // len(lines))
            moved = replace(lines, start=lines.start * stretch + shifts, end=lines.end * stretch + shifts)
            given[episode.id], fixed[episode.id] = moved, retime(moved, episode.footage.tracks)
            in_time.extend(abs(fixed[episode.id].start - lines.start) <= 1)
        print(f"| {title} | {named(given):.3f} | {named(fixed):.3f} | {np.mean(in_time):.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dialogue", description=__doc__)
    parser.add_argument("--run", nargs=2, type=Path, metavar=("OUT", "TRUTH"))
    arguments = parser.parse_args()
    root = evaluation_data()
    if arguments.run:
        mistimed(*arguments.run)
    else:
        episodes(Path(root, "data/dialogue/friends"))
        films(Path(root, "data/dialogue/other"))


if __name__ == "__main__":
    main()
