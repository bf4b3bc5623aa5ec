"""Subtitles from a video's sound, by speech recognition.

1. The sound is cut at quiet moments into windows of up to 30 seconds, which is what Whisper hears at once.
2. Whisper writes down a few windows at a time, and its attention gives each word's time.
3. Whisper is allowed to describe what is not speech, as in "[Music]". Where that is forbidden, as it usually
   is, it invents speech instead. Those descriptions, and sung words, are then removed.
4. The remaining words are grouped into cues of about one sentence.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._languages import language_code
from facemil._threads import thread_count
from facemil.dialogue import whisper
from facemil.dialogue.subtitles import Cues
from facemil.errors import InputError

# Stored text is kept under this name. Raise the last number when a change here would give other cues.
RECOGNISER = f"{whisper.NAME}-{whisper.REVISION[:8]}-1"

# Fixed by the model.
SAMPLE_RATE = 16_000
WINDOW_SECONDS = 30
_FRAME_SAMPLES = 160  # in one column of its spectrogram
_TIMESTAMP_SECONDS = 0.02  # between two of its timestamp tokens

# Detection chooses among these. Whisper knows more, but from little data: it takes music for one of those,
# and then invents words.
DETECTED_LANGUAGES = frozenset((
    "ar", "az", "bg", "bs", "ca", "cs", "da", "de", "el", "en", "es", "et", "fa", "fi", "fr", "gl", "he",
    "hi", "hr", "hu", "id", "it", "ja", "ko", "lt", "lv", "mk", "ms", "nl", "no", "pl", "pt", "ro", "ru",
    "sk", "sl", "sr", "sv", "ta", "th", "tl", "tr", "uk", "ur", "vi", "zh",
))  # fmt: skip

_WHISPER_CODES = {"nb": "no", "jv": "jw"}  # where they differ from ISO 639

# A description in brackets or stars, or words between musical notes. The closing mark may be missing.
_NOT_SPEECH = re.compile(r"\[[^\]]*\]?|[(（][^)）]*[)）]?|\*[^*]*\*?|[♪♫🎵🎶][^♪♫🎵🎶]*[♪♫🎵🎶]?")
_SENTENCE_END = re.compile(r"[.?!…。？！؟।][\"'”»」]*$")
_ABBREVIATION = re.compile(r"\b[A-Z][b-df-hj-np-tv-xz]{1,2}\.$")  # no vowel, as in "Dr." and "Mrs."
_SPEAKER_CHANGE = ("-", ">>")


@dataclass(frozen=True)
class SpeechParams:
    """How speech is recognised. Values with no source given were chosen by trial."""

    # Windows
    min_window_seconds: float = 22.0  # a window ends at the quietest moment after this
    pause_seconds: float = 0.3  # the length of that moment
    max_silent_level: float = 1e-3  # of full scale (-60 dB); a window that is never louder is passed over
    batch_size: int = 8  # windows decoded together, which is 3 times as fast as one by one; each takes 40 MB
    min_rest_seconds: float = 1.0  # where Whisper stops early, a shorter rest of the window is given up

    # Decoding
    min_language_probability: float = 0.9  # below it, a window takes the sound's usual language
    max_compression_ratio: float = 2.4  # text that zlib shrinks by more is a loop (Radford et al. 2022)
    loop_tokens: int = 4  # when a loop is decoded again, no run of this many tokens may come twice

    # Cues
    max_word_seconds: float = 0.5  # a word's end is well timed, but its start may take in the pause before it
    max_pause_seconds: float = 0.7  # within one cue
    min_cue_seconds: float = 0.2  # about a syllable; attention may give a word no time at all


PARAMS = SpeechParams()


class _Window(NamedTuple):
    start: float  # seconds
    samples: NDArray[np.float32]

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE


class _Word(NamedTuple):
    """A word or a punctuation mark, with the space that comes before it."""

    text: str
    start: float  # seconds
    end: float


def prepare_speech_model(models: Path | None = None, language: str | None = None) -> Path:
    """Make sure that speech can be recognised. The first call downloads the model and converts it.

    Args:
        models: A folder of model files. If it has a folder `whisper-base`, nothing is downloaded.
        language: The code that will be passed to `recognise_speech`, to be checked now.

    Returns:
        The folder of the model's weights.

    Raises:
        ModelError: The extra `speech` is not installed, or the model cannot be had.
        InputError: The model does not know the language.
    """
    whisper.require_extra()
    weights = whisper.find_weights(models)
    _Recogniser(weights, language, n_threads=1)
    return weights


def recognise_speech(
    sound: Iterable[NDArray[np.float32]],
    model: Path,
    *,
    source: str = "the recognised speech",
    language: str | None = None,
    n_threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Cues:
    """Write down what is said in a sound. Memory does not grow with its length.

    Args:
        sound: One channel at 16,000 samples a second from time 0, from -1 to 1, in 1-D pieces of any size.
        model: What `prepare_speech_model` returned.
        source: What messages call the result.
        language: A code such as "en", "deu" or "pt-BR". By default it is detected for each window.
        n_threads: The default is OMP_NUM_THREADS, else every core.
        progress: Called for each window, with the seconds of sound that have been read.

    Returns:
        A cue for about each sentence, with no speakers. Music and silence give none.
    """
    recogniser = _Recogniser(model, language, thread_count(n_threads))
    windows = _audible(_cut_into_windows(sound), progress)
    events = []
    for words in recogniser.recognise(windows):
        for cue in _split(words):
            start = cue[0].start
            events.append((start, max(_end(cue), start + PARAMS.min_cue_seconds), "", _text(cue)))
    languages = ", ".join(code for code, _ in recogniser.languages.most_common(3))
    note = f"speech recognised by {whisper.NAME} ({languages or 'no language'}, {len(events)} cues)"
    return Cues.from_events(events, source, note)


def _cut_into_windows(sound: Iterable[NDArray[np.float32]]) -> Iterator[_Window]:
    """The whole sound, in windows that end where they are least likely to cut a word."""
    full = WINDOW_SECONDS * SAMPLE_RATE
    pieces: list[NDArray] = []
    n_waiting = n_done = 0
    for piece in sound:
        pieces.append(piece)
        n_waiting += len(piece)
        if n_waiting > full:
            samples = np.concatenate(pieces, dtype=np.float32)
            while len(samples) > full:
                cut = _quietest_moment(samples[:full])
                yield _Window(n_done / SAMPLE_RATE, samples[:cut])
                samples = samples[cut:]
                n_done += cut
            pieces, n_waiting = [samples], len(samples)
    if n_waiting:
        yield _Window(n_done / SAMPLE_RATE, np.concatenate(pieces, dtype=np.float32))


def _quietest_moment(samples: NDArray) -> int:
    """The sample in the middle of the best pause near the end of a full window."""
    first = round(PARAMS.min_window_seconds * SAMPLE_RATE)
    pause_frames = round(PARAMS.pause_seconds * SAMPLE_RATE / _FRAME_SAMPLES)
    frame_energy = np.square(samples[first:]).reshape(-1, _FRAME_SAMPLES).sum(1)
    pause_energy = np.convolve(frame_energy, np.ones(pause_frames), "valid")
    return first + (int(pause_energy.argmin()) + pause_frames // 2) * _FRAME_SAMPLES


def _audible(windows: Iterable[_Window], progress: Callable[[float], None] | None) -> Iterator[_Window]:
    """The windows that are not silent. Progress is reported when the caller asks for the next one."""
    for window in windows:
        if len(window.samples) >= SAMPLE_RATE / 10 and np.abs(window.samples).max() > PARAMS.max_silent_level:
            yield window
        if progress:
            progress(window.start + window.seconds)


class _Recogniser:
    """Whisper, and what it has found out about the sound's language.

    Attributes:
        languages: For each language, the number of words found in it so far.
    """

    def __init__(self, model: Path, language: str | None, n_threads: int) -> None:
        self._whisper = whisper.load_whisper(model, n_threads)
        self._language = self._check_language(language) if language else None
        self._votes: defaultdict[str, float] = defaultdict(float)
        self.languages: Counter[str] = Counter()

    def _check_language(self, language: str) -> str:
        code = language_code(str(language)) or language
        code = _WHISPER_CODES.get(code, code)
        is_known = self._whisper.hf_tokenizer.token_to_id(f"<|{code}|>") is not None
        if not is_known or code not in self._whisper.supported_languages:
            raise InputError(
                f"speech cannot be recognised in the language {language!r}: give a code such as en"
            )
        return code

    def recognise(self, windows: Iterator[_Window]) -> Iterator[list[_Word]]:
        """The spoken words of each phrase, which is what Whisper puts between two of its timestamps."""
        unfinished: list[_Window] = []
        while True:
            batch, encodings = [], []
            for window in islice(chain(unfinished, windows), PARAMS.batch_size):
                batch.append(window)
                encodings.append(self._encode(window))
            if not batch:
                return
            unfinished = []
            tokenizers = [self._tokenizer(language) for language in self._choose_languages(encodings)]
            decoded = self._decode(encodings, tokenizers)
            for window, encoding, tokenizer, tokens in zip(
                batch, encodings, tokenizers, decoded, strict=True
            ):
                tokens = self._without_loop(tokens, encoding, tokenizer)
                for words in self._timed_phrases(tokens, window, encoding, tokenizer):
                    self.languages[tokenizer.language_code] += len(words)
                    yield words
                unfinished += _unfinished_rest(window, tokens, tokenizer.timestamp_begin)

    def _encode(self, window: _Window) -> Any:
        """One window at a time, since the encoder gains no speed from a batch and needs much memory."""
        padded = np.pad(window.samples, (0, WINDOW_SECONDS * SAMPLE_RATE - len(window.samples)))
        return self._whisper.encode(self._whisper.feature_extractor(padded, padding=0))

    def _choose_languages(self, encodings: list[Any]) -> list[str]:
        """Each window's language: the caller's, else its own if that is sure, else the sound's usual one."""
        if self._language:
            return [self._language] * len(encodings)
        guesses = [self._guess_language(encoding) for encoding in encodings]
        for language, probability in guesses:
            self._votes[language] += probability**2  # so that the weak guesses on music count for little
        usual = max(self._votes, key=self._votes.__getitem__)
        return [
            language if probability >= PARAMS.min_language_probability else usual
            for language, probability in guesses
        ]

    def _guess_language(self, encoding: Any) -> tuple[str, float]:
        """The most probable of DETECTED_LANGUAGES, and its probability."""
        [ranked] = self._whisper.model.detect_language(encoding)
        guesses = ((token.strip("<|>"), probability) for token, probability in ranked)
        return next(guess for guess in guesses if guess[0] in DETECTED_LANGUAGES)

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        return Tokenizer(self._whisper.hf_tokenizer, multilingual=True, task="transcribe", language=language)

    def _decode(
        self, encodings: list[Any], tokenizers: list[Any], no_repeat_tokens: int = 0
    ) -> list[list[int]]:
        """Greedy decoding, with timestamps. Nothing is drawn at random, so a rerun gives the same text."""
        from ctranslate2 import StorageView

        batch = np.concatenate([np.asarray(encoding) for encoding in encodings])
        results = self._whisper.model.generate(
            StorageView.from_array(batch),
            [tokenizer.sot_sequence for tokenizer in tokenizers],
            beam_size=1,
            suppress_tokens=[],
            no_repeat_ngram_size=no_repeat_tokens,
            max_initial_timestamp_index=round(WINDOW_SECONDS / _TIMESTAMP_SECONDS),
        )
        return [result.sequences_ids[0] for result in results]

    def _without_loop(self, tokens: list[int], encoding: Any, tokenizer: Any) -> list[int]:
        """A window's tokens, decoded again if Whisper has begun to repeat itself."""
        from faster_whisper.transcribe import get_compression_ratio

        if get_compression_ratio(tokenizer.decode(tokens)) > PARAMS.max_compression_ratio:
            [tokens] = self._decode([encoding], [tokenizer], PARAMS.loop_tokens)
        return tokens

    def _timed_phrases(
        self, tokens: list[int], window: _Window, encoding: Any, tokenizer: Any
    ) -> Iterator[list[_Word]]:
        """The spoken words of each of a window's phrases that has any."""
        runs = groupby(tokens, lambda token: token < tokenizer.eot)
        phrases = [list(run) for is_text, run in runs if is_text]
        if not any(_is_word(_NOT_SPEECH.sub("", tokenizer.decode(phrase))) for phrase in phrases):
            return
        n_frames = len(window.samples) // _FRAME_SAMPLES
        [timings] = self._whisper.find_alignment(tokenizer, [list(chain(*phrases))], encoding, n_frames)

        phrase_of_token = [number for number, phrase in enumerate(phrases) for _ in phrase]
        words: list[list[_Word]] = [[] for _ in phrases]
        n_tokens = 0
        for timing in timings:
            start = max(timing["start"], timing["end"] - PARAMS.max_word_seconds)
            word = _Word(timing["word"], window.start + start, window.start + timing["end"])
            words[phrase_of_token[n_tokens]].append(word)
            n_tokens += len(timing["tokens"])
        yield from filter(None, map(_spoken, words))


def _unfinished_rest(window: _Window, tokens: list[int], first_timestamp: int) -> list[_Window]:
    """The rest of a window in which Whisper stopped early, or nothing.

    Whisper ends with two timestamps where it will not begin a phrase that may run past the window's end.
    """
    if len(tokens) < 2 or min(tokens[-2:]) < first_timestamp:
        return []
    done = (tokens[-2] - first_timestamp) * _TIMESTAMP_SECONDS
    if min(done, window.seconds - done) < PARAMS.min_rest_seconds:
        return []
    return [_Window(window.start + done, window.samples[round(done * SAMPLE_RATE) :])]


def _spoken(words: list[_Word]) -> list[_Word]:
    """`words` without those that are part of a description or a song."""
    text = "".join(word.text for word in words)
    masked = _NOT_SPEECH.sub(lambda match: "\0" * len(match[0]), text)
    kept = []
    position = 0
    for word in words:
        if "\0" not in masked[position : position + len(word.text)]:
            kept.append(word)
        position += len(word.text)
    return kept


def _split(words: list[_Word]) -> Iterator[list[_Word]]:
    """A phrase's words as cues, each of which starts with a word. Marks for a new speaker are left out."""
    cue: list[_Word] = []
    has_new_speaker = False
    for word in words:
        if word.text.startswith(" ") and word.text.strip() in _SPEAKER_CHANGE:
            has_new_speaker = True
        elif _is_word(word.text):
            if cue and (has_new_speaker or _starts_a_cue(word, cue)):
                yield cue
                cue = []
            cue.append(word)
            has_new_speaker = False
        elif cue:
            cue.append(word)
    if cue:
        yield cue


def _starts_a_cue(word: _Word, cue: list[_Word]) -> bool:
    """Whether `word` comes after the end of a sentence, or after a long pause."""
    text = _text(cue)
    is_inside_number = text.endswith(".") and not word.text.startswith(" ")
    ends_sentence = _SENTENCE_END.search(text) and not _ABBREVIATION.search(text) and not is_inside_number
    return bool(ends_sentence) or word.start - _end(cue) > PARAMS.max_pause_seconds


def _is_word(text: str) -> bool:
    return any(character.isalnum() for character in text)


def _text(cue: list[_Word]) -> str:
    return "".join(word.text for word in cue).strip()


def _end(cue: list[_Word]) -> float:
    """When the last word ends. A punctuation mark's time is that of the pause after it."""
    return next(word.end for word in reversed(cue) if _is_word(word.text))
