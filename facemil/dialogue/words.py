"""Words as they are compared between subtitles and a transcript."""

import re
import unicodedata

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han are written without spaces: each character is a word.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
ACCENTS = re.compile("[\u0300-\u036f]")
APOSTROPHES = re.compile("['’‘`´]")


def fold(text: str) -> str:
    """The text without letter case and accents."""
    if text.isascii():
        return text.lower()
    return ACCENTS.sub("", unicodedata.normalize("NFKD", text.upper().casefold()))


def words_in(text: str) -> list[str]:
    # OCR reads I as l, so the two are one letter here.
    return WORD.findall(fold(APOSTROPHES.sub("", text)).replace("l", "i"))
