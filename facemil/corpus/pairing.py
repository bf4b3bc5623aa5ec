"""Which subtitles and transcripts belong to which video, going by their names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

NUMBER = re.compile(
    r"(?<![a-z\d])(?:s(?:eason)?[ ._-]?(\d{1,4})[ ._,-]*e(?:p|pisode)?[ ._-]?|(\d{1,2})x)(\d{1,3})(?!\d)"
)
WORDS = "forced|sdh|default|english|french|german|spanish|italian|portuguese|subtitles|transcript|script"
# Short words such as "en" and "pt-BR" count only behind a dot or an underscore: "Pilot - Two" is a title.
TAG = re.compile(rf"(?:[._][a-z]{{2,3}}(?:-[a-z\d]{{2,4}})?|[ ._-]+(?:{WORDS}))$")


def pair(
    videos: Collection[Path], sidecars: Collection[Path], language: str | None
) -> dict[Path, list[Path]]:
    """Each video's sidecars, likeliest first. One that fits different episodes equally well goes to none."""
    named: dict[object, list[Path]] = defaultdict(list)
    for video in videos:
        for key in {_folded(video.stem), _folded(video.name), _number(video)} - {None}:
            named[key].append(video)
    video_folders = {video.parent for video in videos}
    found: dict[Path, list[tuple[object, Path]]] = defaultdict(list)
    for sidecar in sidecars:
        # Beside videos, a sidecar is for one of them, and never for a namesake in another season.
        beside_videos = sidecar.parent in video_folders
        ranks = {
            video: (*_distance(video, sidecar), looseness)
            for looseness, key in reversed(list(enumerate(_keys(sidecar, beside_videos))))
            for video in named.get(key, ())
            if not beside_videos or sidecar.parent in video.parents
        }
        least = min(ranks.values(), default=(0,))
        best = [video for video, rank in ranks.items() if rank == least]
        if len({video.with_suffix("") for video in best}) == 1:
            for video in best:
                found[video].append(((_preference(video, sidecar, language), least), sidecar))
    return {video: [sidecar for _, sidecar in sorted(choices)] for video, choices in found.items()}


def _keys(sidecar: Path, beside_videos: bool) -> Iterator[object]:
    """What the sidecar's video may be called, the closest match first."""
    stem = _folded(sidecar.stem)
    yield stem
    while tag := TAG.search(stem):
        yield (stem := stem[: tag.start()])
    yield _number(sidecar)
    if not beside_videos:
        yield _folded(sidecar.parent.name)  # as in Subs/NAME/English.srt


def _number(path: Path) -> tuple[int, int] | None:
    match = NUMBER.search(path.stem.lower())
    return match and (int(match[1] or match[2]), int(match[3]))


def _distance(video: Path, sidecar: Path) -> tuple[int, ...]:
    """Least for the same folder. Between separate trees, shared names count: video/s1 goes with subs/s1."""
    common = len(set(video.parents) & set(sidecar.parents))
    shared = len(set(video.parent.parts) & set(sidecar.parent.parts))
    return -common, video.parent != sidecar.parent, -shared


def _preference(video: Path, sidecar: Path, language: str | None) -> tuple[bool, ...]:
    tags = re.split(r"[ ._-]+", _folded(sidecar.stem).removeprefix(_folded(video.stem)))
    wanted = any(tag.startswith((language or "en").lower()[:2]) for tag in tags[-3:])
    plain = tags == [""]
    # Forced subtitles hold only the few lines in a foreign language.
    return "forced" in tags, not (wanted and language), not plain, not wanted


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
