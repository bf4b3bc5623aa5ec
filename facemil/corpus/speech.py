"""`--transcribe`: recognising the speech of a video with no subtitles, and keeping the text in the store."""

from dataclasses import dataclass
from pathlib import Path

from facemil.corpus.folder import digest
from facemil.corpus.store import CUE_FIELDS, Store, from_json, is_whole, load_record, save_record, to_json
from facemil.corpus.worker import Job, Outcome, Report, Split
from facemil.dialogue import Cues
from facemil.errors import DialogueError, VideoError


@dataclass(frozen=True)
class TranscribingJob(Job):
    """A job that also recognises speech, if the video has no subtitles beside it or inside it."""

    model: Path = Path()  # from `prepare_speech_model`

    def stored_outcome(self) -> Outcome | None:
        outcome = super().stored_outcome()
        return None if outcome and self._lacks_speech(outcome) else outcome

    def run(self, progress: Report) -> Outcome | Split:
        outcome = super().run(progress)
        # A job with a span reads only a part of the video, for another job to finish.
        if (
            isinstance(outcome, Outcome)
            and not self.span
            and outcome.fingerprint
            and self._lacks_speech(outcome)
        ):
            facts = {"cues": None, "problem": "it has no subtitles and no sound"}
            try:
                facts["cues"] = to_json(self._recognise(progress), CUE_FIELDS)
            except VideoError as error:
                facts["problem"] = str(error)
            save_record(self.store.root, _path(self.store, outcome.fingerprint), facts, {})
        return outcome

    def _lacks_speech(self, outcome: Outcome) -> bool:
        assert outcome.fingerprint
        if not self.needs_cues or has_own_cues(self.store, outcome.fingerprint):
            return False
        return not is_whole(_path(self.store, outcome.fingerprint))

    def _recognise(self, progress: Report) -> Cues | None:
        from facemil.dialogue.speech import recognise_speech
        from facemil.video.sound import open_sound

        with open_sound(self.video, self.store.language) as sound:
            if sound is None:
                return None
            return recognise_speech(
                sound,
                self.model,
                source=f"the speech in {self.video.name}",
                language=self.store.language,
                n_threads=self.threads,
                progress=lambda seconds: progress(seconds, sound.seconds),
            )


def has_own_cues(store: Store, fingerprint: str) -> bool:
    """Whether the video holds subtitles that can be used."""
    try:
        return store.cues(fingerprint) is not None
    except DialogueError:
        return False


def stored_speech(store: Store, fingerprint: str) -> Cues:
    """What a `TranscribingJob` heard. Raises DialogueError if there was no sound to listen to."""
    facts, _ = load_record(_path(store, fingerprint))
    if facts["cues"] is None:
        raise DialogueError(facts["problem"])
    return from_json(Cues, facts["cues"], CUE_FIELDS)


def _path(store: Store, fingerprint: str) -> Path:
    from facemil.dialogue.speech import RECOGNISER

    key = ascii((RECOGNISER, store.language))
    return store.root / "speech" / f"{fingerprint}-{digest(key.encode())[:16]}.npy"
