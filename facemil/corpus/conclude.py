"""From stored evidence and corrections to one cast and the folder's files. No video is read."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from facemil.cast.result import Cast, Hints
from facemil.corpus import latest
from facemil.corpus.corrections import read_corrections
from facemil.corpus.folder import Folder
from facemil.corpus.hints import corrected_cast, renamed_gallery
from facemil.corpus.matching import Matcher
from facemil.corpus.people import Memory
from facemil.corpus.skipping import leave_out
from facemil.export import write_outputs
from facemil.result import Result

if TYPE_CHECKING:
    from facemil.method import Method

log = logging.getLogger(__name__)


def conclude(folder: Folder, evidence: latest.Evidence, method: "Method", cores: int | None) -> Result:
    memory = Memory(folder.store)
    corrections = read_corrections(folder.out, evidence.corrections)
    # An episode's id grows when a namesake joins the corpus, and its corrections must follow it.
    ids = {fingerprint: id for id, fingerprint in evidence.fingerprints.items()}
    matcher = Matcher(
        evidence.episodes, {id: ids[each] for id, each in memory.fingerprints.items() if each in ids}
    )
    skips = matcher.skips(corrections)
    episodes = tuple(leave_out(episode, skips.get(episode.id, ())) for episode in evidence.episodes)
    tracks = latest.all_tracks(episodes)
    dialogues = {episode.id: episode.dialogue for episode in episodes if episode.dialogue is not None}

    def identify(hints: Hints, gallery: Mapping[str, NDArray] = evidence.gallery) -> Cast:
        hints = replace(hints, gallery=gallery)
        return method.identify(tracks, dialogues, threshold=evidence.threshold, hints=hints, n_threads=cores)

    placed = matcher.place(corrections, episodes)
    gallery = renamed_gallery(identify, placed, evidence.gallery)
    cast, ignored, overruled = corrected_cast(partial(identify, gallery=gallery), placed)
    for correction in overruled:
        matcher.note(correction, "other corrections contradict it")
    for note in matcher.notes:
        log.warning("%s", note)

    read = {episode.id: episode.footage.tracks for episode in episodes if episode.footage}
    cast = replace(cast, labels=memory.number(cast.labels, read, evidence.fingerprints))
    rows = tuple(correction.cells for correction in corrections)
    result = Result(episodes, tracks, cast, (*evidence.notes, *matcher.notes), folder.out, rows, ignored)
    with folder.writing(replaces="faces/") as write:
        write_outputs(result, write)
        memory.save()
        latest.save(evidence, skips, result)
    return result
