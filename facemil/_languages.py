"""Languages as file names and containers spell them."""

from functools import cache

# What subtitle sites write besides ISO 639.
OTHER_NAMES = {
    "brazilian": "pt", "pob": "pt", "chs": "zh", "cht": "zh", "mandarin": "zh", "cantonese": "zh",
    "farsi": "fa", "fil": "tl", "filipino": "tl", "greek": "el", "deutsch": "de", "español": "es",
    "français": "fr", "italiano": "it", "nederlands": "nl", "português": "pt", "svenska": "sv",
    "русский": "ru", "日本語": "ja", "中文": "zh", "简体": "zh", "繁體": "zh", "한국어": "ko",
}  # fmt: skip


def language_code(text: str) -> str:
    """The two-letter code for a language's code or English name, or "" if `text` is neither.

    "sv", "swe", "sv-FI" and "Swedish" all give "sv".
    """
    language = text.casefold().replace("_", "-").partition("-")[0]
    return _codes().get(language, "")


@cache
def _codes() -> dict[str, str]:
    from babelfish import LANGUAGE_MATRIX

    codes = dict(OTHER_NAMES)
    for language in LANGUAGE_MATRIX:
        if language.alpha2:
            name = language.name.casefold().partition(" (")[0]
            for spelling in (language.alpha2, language.alpha3, language.alpha3b or language.alpha3, name):
                codes[spelling] = language.alpha2
    return codes
