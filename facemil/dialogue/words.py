"""Words as they are compared between subtitles and a transcript."""

import re
import unicodedata

MAX_WORDS = 1_000_000

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han are written without spaces: each character is a word.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
ACCENTS = re.compile("[\u0300-\u036f]")
APOSTROPHES = re.compile("['’‘`´](?: (?=(?:m|re|ll|ve|s|t|d)\\b))?")  # OCR puts a space after some
DROPPED_G = re.compile(r"(?<=\w\win)['’](?!\w)")

# What one person writes down one way and the next another.
VARIANTS = {
    "alright": "all right", "cmon": "come on", "ok": "okay", "kay": "okay", "yknow": "you know", "ya": "you",
    "yes": "yeah", "yep": "yeah", "yup": "yeah", "nope": "no", "nah": "no", "cause": "because",
    "gonna": "going to", "wanna": "want to", "gotta": "got to", "outta": "out of", "kinda": "kind of",
    "gimme": "give me", "lemme": "let me", "dunno": "dont know", "em": "them", "mister": "mr", "doctor": "dr",
}  # fmt: skip
VARIANT = re.compile(rf"\b(?:{'|'.join(VARIANTS)})\b")


def fold(text: str) -> str:
    """The text without letter case and accents."""
    if text.isascii():
        return text.lower()
    return ACCENTS.sub("", unicodedata.normalize("NFKD", text.upper().casefold()))


def words_in(text: str) -> list[str]:
    text = fold(APOSTROPHES.sub("", DROPPED_G.sub("g", text)))
    text = VARIANT.sub(lambda word: VARIANTS[word[0]], text)
    return WORD.findall(text.replace("l", "i"))  # OCR reads I as l, so the two are one letter here
