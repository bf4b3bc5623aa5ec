"""`python -m benchmarks.speech WORK`: speech recognition's speed and memory, and the names that it gives."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.runs import evaluation_data, peak_megabytes, print_header, print_row
from facemil.dialogue.speech import SAMPLE_RATE, prepare_speech_model, recognise_speech
from facemil.video.sound import open_sound

SETS = ("sitcoms", "drama", "scene")


def samples(videos: list[Path]):
    """The videos' sound, end to end."""
    for video in videos:
        with open_sound(video) as sound:
            yield from sound


def speed_and_memory(footage: Path, repeats: int) -> None:
    model = prepare_speech_model()
    sounds = {name: sorted((footage / name).glob("*.mp4")) for name in SETS}
    sounds[f"all, {repeats} times over"] = [video for videos in sounds.values() for video in videos] * repeats
    print_header("Sound", "Seconds", "Cues", "Times real time, one thread", "Peak MB so far")
    for name, videos in sounds.items():
        seconds = sum(map(len, samples(videos))) / SAMPLE_RATE
        start = time.process_time()
        cues = recognise_speech(samples(videos), model, n_threads=1)
        speed = seconds / (time.process_time() - start)
        print_row(name, f"{seconds:.0f}", len(cues), f"{speed:.1f}", f"{peak_megabytes():.0f}")


def names(data: Path, work: Path) -> None:
    """Each set is run with its subtitles, and then into the same folder without them."""

    def scores(episodes: Path, name: str, *options: str) -> dict[str, float]:
        out = work / name / "out"
        run = ["-m", "facemil", "run", episodes, "-o", out, "--models", data / "data/models", "-q", *options]
        subprocess.run([sys.executable, *run], check=True, stdout=subprocess.DEVNULL)
        score = [data / "tools/score.py", out, data / "data/footage" / name / "truth"]
        return json.loads(subprocess.check_output([sys.executable, *score]))

    print_header("Set", "named, precision with subtitles", "With --transcribe", "Ratio of named")
    for name in SETS:
        episodes, withheld = data / "data/footage" / name, work / name / "no subtitles"
        withheld.mkdir(parents=True, exist_ok=True)
        for file in episodes.glob("*.*"):
            if file.suffix != ".srt" and not (withheld / file.name).exists():
                (withheld / file.name).symlink_to(file.resolve())
        read, heard = scores(episodes, name), scores(withheld, name, "--transcribe")
        cells = [f"{found['named']:.3f}, {found['precision']:.3f}" for found in (read, heard)]
        print_row(name, *cells, f"{heard['named'] / read['named']:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the runs")
    parser.add_argument("--only", choices=["speed", "names"])
    parser.add_argument("--repeats", type=int, default=3, help="of all the sound, for the longest case")
    arguments = parser.parse_args()
    if arguments.only != "names":
        speed_and_memory(evaluation_data() / "data/footage", arguments.repeats)
    if arguments.only != "speed":
        names(evaluation_data(), arguments.work)
