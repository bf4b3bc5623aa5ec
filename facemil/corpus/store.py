"""What is kept of each video, under a name made of its contents and of all that the result depends on."""

import os
import resource
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facemil import __version__
from facemil.corpus.folder import checksum, digest, replacing
from facemil.corpus.records import as_json, from_json, is_whole, load_record, save_record
from facemil.dialogue import Cues, Dialogue
from facemil.errors import DialogueError, VideoError
from facemil.tracks import Footage, Space, Tracks

MAPPED_FROM_BYTES = 1 << 20
MOST_BYTES = 2_000_000_000  # NumPy's limit for one record is 2 ** 31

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
}
SPACE_FIELDS = {"name": "name", "threshold": "threshold", "apart": "apart"}
CUE_FIELDS = {"start": "start", "end": "end", "text": "text", "source": "source", "note": "note"}
DIALOGUE_FIELDS = {
    "start": "start",
    "end": "end",
    "speaker": "speaker",
    "scene": "scene",
    "text": "text",
    "visible": "visible",
    "matched": "matched",
    "note": "note",
}


@dataclass(frozen=True)
class Store:
    root: Path
    method_key: str
    language: str | None = None

    def known_fingerprint(self, video: Path) -> str | None:
        """The video's fingerprint, if it has been taken and the file has not been touched since."""
        try:
            return bytes.fromhex(self._stamp(video).read_text("ascii")).hex() or None
        except (OSError, ValueError, VideoError):
            return None

    def fingerprint(self, video: Path, each_block: Callable[[], object]) -> str:
        """A hash of every byte, so a copy is known again and a download that has since finished is not."""
        if known := self.known_fingerprint(video):
            return known
        try:
            stamp = self._stamp(video)
            fingerprint = checksum(video, None, each_block).hex()
        except OSError as error:
            raise VideoError(f"cannot read {video}: {error.strerror}") from error
        with replacing(self.root, stamp) as file:
            file.write(fingerprint.encode())
        return fingerprint

    def has_footage(self, fingerprint: str) -> bool:
        return is_whole(self._footage(fingerprint))

    def save_footage(self, fingerprint: str, footage: Footage) -> None:
        arrays = {name: getattr(footage.tracks, attribute) for name, attribute in TRACK_FIELDS.items()}
        arrays["shots"] = footage.shots
        arrays["portraits"] = footage.portraits
        arrays["portrait_offsets"] = footage.portrait_offsets
        if sum(array.nbytes for array in arrays.values()) > MOST_BYTES:
            raise VideoError("its faces take more than the 2 GB that one video may have: cut it into parts")
        facts = {
            "space": as_json(footage.tracks.space, SPACE_FIELDS),
            "width": int(footage.width),
            "height": int(footage.height),
            "rate": [int(part) for part in footage.rate],
            "damage": footage.damage,
        }
        save_record(self.root, self._footage(fingerprint), facts, arrays)

    def footage(self, fingerprint: str, episode: str, *, among: int = 1) -> Footage:
        """`among` is how many episodes will be held at once: each mapped file stays open."""
        path = self._footage(fingerprint)
        may_stay_open = among <= resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4
        large = path.is_file() and path.stat().st_size >= MAPPED_FROM_BYTES
        facts, arrays = load_record(path, mapped=large and may_stay_open)
        columns = {attribute: arrays[name] for name, attribute in TRACK_FIELDS.items() if name in arrays}
        return Footage(
            tracks=Tracks((episode,), from_json(Space, facts["space"], SPACE_FIELDS), **columns),
            shots=arrays["shots"],
            portraits=arrays["portraits"],
            portrait_offsets=arrays["portrait_offsets"],
            width=facts["width"],
            height=facts["height"],
            rate=tuple(facts["rate"]),
            damage=facts["damage"],
        )

    def has_cues(self, fingerprint: str) -> bool:
        return is_whole(self._cues(fingerprint))

    def save_cues(self, fingerprint: str, cues: Cues | None, problem: str = "") -> None:
        save_record(
            self.root, self._cues(fingerprint), {"cues": as_json(cues, CUE_FIELDS), "problem": problem}, {}
        )

    def cues(self, fingerprint: str) -> Cues | None:
        """The subtitles inside the video, if it has any."""
        facts, _ = load_record(self._cues(fingerprint))
        if facts["problem"]:
            raise DialogueError(facts["problem"])
        return from_json(Cues, facts["cues"], CUE_FIELDS)

    def dialogue(self, fingerprint: str, sources: object, read: Callable[[], Dialogue]) -> Dialogue:
        """What `read` gave before for this footage and the same `sources`, or else what it gives now."""
        key = ascii((__version__, fingerprint, self.method_key, self.language, sources))
        path = self.root / "dialogue" / f"{digest(key.encode())}.npy"
        if is_whole(path):
            return from_json(Dialogue, load_record(path)[0], DIALOGUE_FIELDS)
        dialogue = read()
        save_record(self.root, path, as_json(dialogue, DIALOGUE_FIELDS) or {}, {})
        return dialogue

    def _stamp(self, video: Path) -> Path:
        status = video.stat()
        if not video.is_file():
            raise VideoError(f"{video} is not a regular file")
        state = f" {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return self.root / "stamps" / digest(os.fsencode(video) + state.encode())

    def _footage(self, fingerprint: str) -> Path:
        return self.root / "footage" / f"{fingerprint}-{digest(self.method_key.encode())[:16]}.npy"

    def _cues(self, fingerprint: str) -> Path:
        return self.root / "cues" / f"{fingerprint}-{digest(repr(self.language).encode())[:16]}.npy"
