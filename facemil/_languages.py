"""Language codes, as files and users give them."""

# A language has up to three codes. Those whose first two letters are not its short code are listed.
SHORT_CODES = {
    "bul": "bg", "ces": "cs", "chi": "zh", "cze": "cs", "dut": "nl", "est": "et", "ger": "de", "gre": "el",
    "ice": "is", "ind": "id", "jpn": "ja", "lav": "lv", "lit": "lt", "may": "ms", "per": "fa", "pol": "pl",
    "por": "pt", "rum": "ro", "slk": "sk", "slo": "sk", "spa": "es", "swe": "sv", "tur": "tr", "ben": "bn",
    "fil": "tl", "und": "",
}  # fmt: skip


def short_code(code: str | None) -> str:
    """The two-letter code for a code such as "de", "ger" or "pt-BR". It is "" for no language."""
    code = (code or "").lower()[:3]
    return SHORT_CODES.get(code, code[:2])
