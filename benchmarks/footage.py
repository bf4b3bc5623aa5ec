"""The sets that listing and naming are fitted on and judged by, and the vote that they are compared with.

A *family* is one piece of footage with all its variants. It is left out of a fit as a whole.
"""

import csv
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import facemil
from benchmarks.runs import Run, evaluation_data, scorer
from facemil.naming.speaking import spoken_episodes

# For each real set, its variants: the scale of the picture, and x264's constant rate factor.
REAL = {
    "scene": {"b": (1, 27), "c": (1, 22)},
    "sitcoms": {"small": (0.33, 25)},
    "drama": {"small": (0.33, 25)},
}
# For each rendered set, the photographs that it is made of, and its options.
RENDERED = {
    "mixed": ("mixed-pose", []),
    "frontal": ("frontal", []),
    "other": ("mixed-pose", ["--minutes=6", "--height=360", "--seed=11", "--season=6"]),
}


class Key(NamedTuple):
    name: str
    variant: str
    models: str

    @property
    def is_real(self) -> bool:
        return self.name in REAL

    @property
    def family(self) -> str:
        return "rendered" if self.name in ("mixed", "frontal") else self.name

    @property
    def title(self) -> str:
        return f"{self.name}.{self.variant}" if self.variant else self.name


def runs(work: Path) -> dict[Key, Run]:
    """A run of each set with each pair of models. What `work` lacks is made there."""
    sets = [(name, variant) for name in REAL for variant in ("", *REAL[name])]
    sets += [(name, "") for name in RENDERED]
    keys = [Key(name, variant, models) for name, variant in sets for models in ("sface", "builtin")]
    return {key: run_of(folder_of(key, work), key.models, work) for key in keys}


def run_of(folder: Path, models: str, work: Path, truth: Path | None = None) -> Run:
    out = work / "runs" / f"{folder.name}-{models}"
    if not (out / "tracks.csv").exists():
        facemil.run(folder, out, models=models if models == "builtin" else evaluation_data() / "data/models")
    return Run(out, truth or folder / "truth")


def folder_of(key: Key, work: Path) -> Path:
    data, folder = evaluation_data(), work / "data" / key.title
    if key.is_real and not key.variant:
        return data / "data/footage" / key.name
    if not (folder / "truth/probes.csv").exists():
        if key.is_real:
            encode_again(data / "data/footage" / key.name, folder, *REAL[key.name][key.variant])
        else:
            photographs, options = RENDERED[key.name]
            script, faces = data / "tools/make_episodes.py", data / "data/faces" / photographs
            subprocess.run(
                [sys.executable, script, folder, "--episodes=2", "--faces", faces, *options], check=True
            )
    return folder


def encode_again(source: Path, folder: Path, scale: float, rate_factor: int) -> None:
    """Copy a set and its truth at another size or quality. It needs the program ffmpeg."""
    (folder / "truth").mkdir(parents=True, exist_ok=True)
    scaling = f"scale=trunc(iw*{scale}/2)*2:trunc(ih*{scale}/2)*2,setsar=1"
    encoding = ["-c:v", "libx264", "-threads", "1", "-preset", "superfast", "-crf", str(rate_factor)]
    for file in source.glob("*.*"):
        if file.suffix == ".mp4":
            reading = ["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", file, "-an", "-vf", scaling]
            subprocess.run([*reading, *encoding, folder / file.name], check=True)
        else:
            shutil.copyfile(file, folder / file.name)
    probes = scorer()["read"](source / "truth/probes.csv")
    with (folder / "truth/probes.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(probes[0]))
        writer.writeheader()
        for probe in probes:
            writer.writerow(probe | {key: round(float(probe[key]) * scale, 1) for key in ("x", "y", "size")})


def voted_cast(tracks: facemil.Tracks, dialogues: dict) -> facemil.Cast:
    """The baseline: each cluster of `list_cast` takes the name whose lines it is seen to speak most."""
    cast = facemil.list_cast(tracks)
    episodes = spoken_episodes(tracks, dialogues).named()
    names = sorted({name for episode in episodes for name in episode.dialogue.names})
    lines = np.zeros((cast.labels.max() + 2, len(names) + 1))
    lines[:, -1] = 0.2  # fewer lines than this give no name
    for episode in episodes:
        seen, speaker = episode.named_sightings()
        name = np.searchsorted(names, episode.dialogue.names)[speaker]
        np.add.at(lines, (cast.labels[episode.index[seen.track]], name), seen.weight * seen.speaks)
    winners = np.array([*names, ""], object)[lines.argmax(axis=1)]
    return facemil.Cast(cast.labels, np.where(cast.labels < 0, "", winners[cast.labels]), cast.confidence)
