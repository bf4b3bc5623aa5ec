"""The store: what is kept of each video, so that no video is decoded twice.

A file's name is made from all that its contents depend on. A file appears only when it is whole, and it
ends with a checksum. So the store needs no list of finished work: a file that is there and whole is done.

    stamps/PATH-SIZE-TIMES          a video's fingerprint, so that a file that is untouched is not read again
    footage/FINGERPRINT-METHOD.npy  its shots, face tracks and portraits
    parts/FINGERPRINT-METHOD-N.npy  the same for a few of its shots, until the whole video has been read
    cues/FINGERPRINT-LANGUAGE.npy   the subtitles inside it
    speech/FINGERPRINT-MODEL.npy    what the recogniser heard in it (see speech.py)
    dialogue/FINGERPRINT-FILES.npy  its timed and named lines

Each .npy file is a record: named arrays and some JSON, which `np.load(path, mmap_mode="r")` opens.
"""

import io
import json
import os
import re
import resource
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from xxhash import xxh3_128

from facemil import __version__
from facemil.corpus.folder import checksum, digest, replacing
from facemil.dialogue import Cues, Dialogue
from facemil.errors import DialogueError, StoreError, VideoError
from facemil.tracks import Footage, Space, Tracks
from facemil.video.parts import Join, Part

CHECKSUM_BYTES = 16
FINGERPRINT = re.compile("[0-9a-f]{32}")
READERS = ("dialogue/**/*.py", "naming/timing.py", "video/text_track.py", "_text.py", "_spreadsheet.py")
MAPPED_FROM_BYTES = 1 << 20  # a smaller file is read whole
MAX_RECORD_BYTES = 2_000_000_000  # NumPy's limit for one record is 2 ** 31

# Each stored name, with the attribute that it fills. A stored name never changes; an attribute may.
TRACK_FIELDS = {
    "episode": "episode",
    "shot": "shot",
    "start": "start",
    "end": "end",
    "score": "score",
    "clothing": "clothing",
    "offsets": "offsets",
    "features": "features",
    "quality": "quality",
    "face_offsets": "face_offsets",
    "times": "times",
    "boxes": "boxes",
    "lips": "lips",
    "body": "body",
    "setting": "setting",
}
SPACE_FIELDS = {"name": "name", "threshold": "threshold", "apart": "apart", "parts": "parts"}
CUE_FIELDS = {"start": "start", "end": "end", "text": "text", "source": "source", "note": "note"}
DIALOGUE_FIELDS = {
    "start": "start",
    "end": "end",
    "speaker": "speaker",
    "scene": "scene",
    "text": "text",
    "visible": "visible",
    "new_speaker": "new_speaker",
    "matched": "matched",
    "note": "note",
}
# Format 1 did not store the parts of an embedding. One of its spaces had any.
FORMAT_1_PARTS = {"quotient-and-patches-1": [["quotient", 0, 2500], ["patches", 2500, 3553]]}


@dataclass(frozen=True)
class Store:
    """The files under `root` for one method and one subtitle language. Many processes may use it at once."""

    root: Path
    method_key: str
    language: str | None = None

    def known_fingerprint(self, video: Path) -> str | None:
        """The video's fingerprint, if it has been taken and the file has not been touched since."""
        try:
            stamp = self._stamp_path(video).read_text("ascii")
        except (OSError, ValueError, VideoError):
            return None
        return stamp if FINGERPRINT.fullmatch(stamp) else None

    def fingerprint(self, video: Path, after_block: Callable[[], object]) -> str:
        """A hash of every byte, so a copy is known again and a download that has since finished is not.

        `after_block` is called often while the file is read.
        """
        if known := self.known_fingerprint(video):
            return known
        try:
            stamp = self._stamp_path(video)
            fingerprint = checksum(video, None, after_block).hex()
        except OSError as error:
            raise VideoError(f"cannot read {video}: {error.strerror}") from error
        with replacing(self.root, stamp) as file:
            file.write(fingerprint.encode())
        return fingerprint

    def has_footage(self, fingerprint: str) -> bool:
        return is_whole(self.footage_path(fingerprint))

    def save_footage(self, fingerprint: str, footage: Footage) -> None:
        self._write_footage(self.footage_path(fingerprint), footage, {})

    def save_part(self, fingerprint: str, part: Part) -> None:
        name = f"{self.footage_path(fingerprint).stem}-{_short_digest(repr((part.begin, part.end)))}.npy"
        facts = {"begin": part.begin, "end": part.end, "damage_rank": part.damage_rank}
        self._write_footage(self.root / "parts" / name, part.footage, facts)

    def parts(self, fingerprint: str, episode: str) -> list[Part]:
        """The parts of a video that have been read so far, under the id `episode`."""
        parts = []
        for path in self._part_paths(fingerprint):
            with suppress(StoreError, FileNotFoundError):  # it will be read again
                facts, arrays = load_record(path)
                footage = _footage_from(facts, arrays, episode)
                parts.append(Part(Join(*facts["begin"]), Join(*facts["end"]), footage, facts["damage_rank"]))
        return parts

    def remove_parts(self, fingerprint: str) -> None:
        for path in self._part_paths(fingerprint):
            path.unlink(missing_ok=True)

    def _part_paths(self, fingerprint: str) -> list[Path]:
        return sorted(self.root.glob(f"parts/{self.footage_path(fingerprint).stem}-*.npy"))

    def _write_footage(self, path: Path, footage: Footage, more_facts: dict[str, Any]) -> None:
        arrays = {name: getattr(footage.tracks, attribute) for name, attribute in TRACK_FIELDS.items()}
        arrays["shots"] = footage.shots
        arrays["portraits"] = footage.portraits
        arrays["portrait_offsets"] = footage.portrait_offsets
        if sum(array.nbytes for array in arrays.values()) > MAX_RECORD_BYTES:
            raise VideoError("its faces take more than the 2 GB that one video may have: cut it into parts")
        facts = {
            "space": to_json(footage.tracks.space, SPACE_FIELDS),
            "width": int(footage.width),
            "height": int(footage.height),
            "rate": [int(part) for part in footage.rate],
            "damage": footage.damage,
        }
        save_record(self.root, path, facts | more_facts, arrays)

    def has_cues(self, fingerprint: str) -> bool:
        return is_whole(self._cues_path(fingerprint))

    def save_cues(self, fingerprint: str, cues: Cues | None, problem: str = "") -> None:
        """Keep the subtitles inside a video, or that it has none, or the `problem` with those that it has."""
        facts = {"cues": to_json(cues, CUE_FIELDS), "problem": problem}
        save_record(self.root, self._cues_path(fingerprint), facts, {})

    def cues(self, fingerprint: str) -> Cues | None:
        """The subtitles inside the video, if it has any."""
        facts, _ = load_record(self._cues_path(fingerprint))
        if facts["problem"]:
            raise DialogueError(facts["problem"])
        return from_json(Cues, facts["cues"], CUE_FIELDS)

    def dialogue(self, fingerprint: str, sources: object, read: Callable[[], Dialogue]) -> Dialogue:
        """What `read` gave before for this footage and the same `sources`, or else what it gives now."""
        key = ascii((_readers_version(), self.method_key, self.language, sources))
        path = self.root / "dialogue" / f"{fingerprint}-{_short_digest(key)}.npy"
        if is_whole(path):
            facts, _ = load_record(path)
            return from_json(Dialogue, facts, DIALOGUE_FIELDS)
        dialogue = read()
        save_record(self.root, path, to_json(dialogue, DIALOGUE_FIELDS), {})
        return dialogue

    def footage_path(self, fingerprint: str) -> Path:
        return self.root / "footage" / f"{fingerprint}-{_short_digest(self.method_key)}.npy"

    def _cues_path(self, fingerprint: str) -> Path:
        key = ascii((_readers_version(), self.language))
        return self.root / "cues" / f"{fingerprint}-{_short_digest(key)}.npy"

    def _stamp_path(self, video: Path) -> Path:
        status = video.stat()
        if not video.is_file():
            raise VideoError(f"{video} is not a regular file")
        state = f" {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return self.root / "stamps" / digest(os.fsencode(video) + state.encode())


def load_footage(root: Path, file: str, episode: str, *, among: int = 1) -> Footage:
    """The footage in `file` of the store at `root`, under the id `episode`.

    `among` is how many episodes will be held at once. It matters because a mapped file stays open.
    """
    path = root / "footage" / file
    max_open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    is_large = path.is_file() and path.stat().st_size >= MAPPED_FROM_BYTES
    facts, arrays = load_record(path, mapped=is_large and among <= max_open_files // 4)
    return _footage_from(facts, arrays, episode)


def _footage_from(facts: dict[str, Any], arrays: dict[str, NDArray], episode: str) -> Footage:
    stored_space = {"parts": FORMAT_1_PARTS.get(facts["space"]["name"], [])} | facts["space"]
    columns = {attribute: arrays[name] for name, attribute in TRACK_FIELDS.items() if name in arrays}
    return Footage(
        tracks=Tracks((episode,), from_json(Space, stored_space, SPACE_FIELDS), **columns),
        shots=arrays["shots"],
        portraits=arrays["portraits"],
        portrait_offsets=arrays["portrait_offsets"],
        width=facts["width"],
        height=facts["height"],
        rate=tuple(facts["rate"]),
        damage=facts["damage"],
    )


def files_of(root: Path, fingerprint: str) -> list[Path]:
    """Every file of the store that holds something of this video, for any method or language."""
    stamps = [path for path in root.glob("stamps/*") if path.read_bytes() == fingerprint.encode()]
    # Format 1 did not name dialogue files after their videos. They are never read again.
    unnamed = [path for path in root.glob("dialogue/*.npy") if "-" not in path.name]
    return [*root.glob(f"*/{fingerprint}-*"), *stamps, *unnamed]


@cache
def _readers_version() -> str:
    """A hash of the code that reads dialogue, so that what older code stored is read again."""
    package = Path(__file__).parents[1]
    sources = sorted(path for pattern in READERS for path in package.glob(pattern))
    return digest(__version__.encode() + b"".join(path.read_bytes() for path in sources))


def _short_digest(text: str) -> str:
    return digest(text.encode())[:16]


def record_bytes(facts: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> bytes:
    """A record: one structured scalar with a field for each array and one for the JSON, then a checksum."""
    arrays = {**arrays, "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}
    # Widest first, so that every array is aligned with no padding between.
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)
    record = np.zeros((), [(name, arrays[name].dtype, arrays[name].shape) for name in names])
    for name in names:
        record[name] = arrays[name]
    content = io.BytesIO()
    npy.write_array_header_1_0(content, npy.header_data_from_array_1_0(record))
    content.write(record.tobytes())
    content.write(xxh3_128(content.getvalue()).digest())
    return content.getvalue()


def save_record(store: Path, path: Path, facts: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> None:
    with replacing(store, path) as file:
        file.write(record_bytes(facts, arrays))


def load_record(path: Path, *, mapped: bool = False) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """The facts and the arrays of a record. With `mapped`, an array is read from disk when it is used."""
    if not is_whole(path):
        raise StoreError(f"{path} is missing or damaged: run again to rebuild it")
    record = np.asarray(np.load(path, mmap_mode="c" if mapped else None, allow_pickle=False))
    arrays = {name: record[name] for name in record.dtype.names or ()}
    return json.loads(arrays.pop("facts").tobytes()), arrays


def is_whole(path: Path) -> bool:
    """Whether the record exists and matches its checksum."""
    try:
        with path.open("rb") as file:
            length = file.seek(-CHECKSUM_BYTES, os.SEEK_END)
            return file.read() == checksum(path, length)
    except OSError:
        return False


def to_json(value: object, fields: Mapping[str, str]) -> Any:
    """An object's attributes as JSON values, or None for None. `fields` is one of the tables above."""
    if value is None:
        return None
    stored = {}
    for name, attribute in fields.items():
        field = getattr(value, attribute)
        is_array = isinstance(field, np.ndarray)
        stored[name] = {"dtype": field.dtype.str, "values": field.tolist()} if is_array else field
    return stored


def from_json(kind: type, stored: Mapping[str, Any] | None, fields: Mapping[str, str]) -> Any:
    """The object that `to_json` was given. A field that an older record lacks takes its default."""
    if stored is None:
        return None
    return kind(**{fields[name]: _restored(value) for name, value in stored.items() if name in fields})


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return np.array(value["values"], value["dtype"])
    if isinstance(value, list):
        return tuple(map(_restored, value))
    return value
