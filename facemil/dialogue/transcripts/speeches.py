"""What the layouts of transcript share: the speeches that they give, scene headings, and their numbers."""

import re
from dataclasses import dataclass, field

from facemil.dialogue.speakers import Label

SCENE_HEADING = re.compile(
    # Ornaments and a scene number may come first.
    r"[\s\[(（【{#*=-]{0,80}(?:[a-z]?\d{1,4}[a-z]?[\s.:)-]{1,80})?"
    # `Scene:`, `Scene 2`, `SCENE IV` or `Scene Two`.
    r"(?:(?:scene|scène|szene|escena|scena|cena|сцена)\b\s*(?:[:;.,\])#\d–—-]|$|[ivx]+\b|"
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|[a-z])\b(?! \w))"
    # A screenplay's `INT.` or `EXT.`, and Chinese and Japanese headings.
    r"|(?:int|ext|i/e)(?:[./:]| [–—-]? ?\w)|(?:interior|exterior)\s*[:.–—-]|场景|場景|シーン|第.{1,4}[场場])"
    r"|\s*[\[(]\s*(?:new |next )?scene\b",
    re.IGNORECASE,
)
TIME_CODE = r"[\[(]?\d{1,3}(?::\d\d){1,3}(?:[.,;]\d{1,3})?(?: ?[AP]M)?[\])]?"
TRANSITION = re.compile(
    r"[\s\[(]*(?:(?:smash |hard )?cut (?:back )?to\b|(?:fade|dissolve) (?:in|out|to)\b|[-=*_~]{3,}\s*$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TranscriptParams:
    """The numbers that tell a transcript's layout. All were set by hand, on real transcripts and scripts."""

    # Any layout.
    run_on_share: float = 1 / 3  # of labels within lines to lines, above which line breaks were lost
    clearly_labelled_share: float = 1 / 3  # of lines with a label, above which it is no screenplay
    regular_uses: int = 3  # labels that make a speaker a regular one
    max_lines_per_label: int = 25  # on average, in a text with regular speakers
    excerpt_labels: int = 30  # fewer labels than this need no regular speakers,
    excerpt_lines_per_label: int = 4  # if their speeches are as short as this

    # Labels on the lines.
    sample_lines: int = 400  # that choose the style of label
    max_direction_lines: int = 12  # of a direction in brackets
    wrapped_length: int = 40  # characters: a line this long may have been wrapped
    habit_share: float = 0.95  # of the common labels that are typed one way, for rare ones to have to be

    # Screenplays.
    max_label_length: int = 70  # characters
    margin_slack: int = 2  # columns by which typed or scanned margins wander
    max_dual_lines: int = 40  # of two speeches that stand side by side
    indented_share: float = 0.25  # of the names that stand right of their speech, in an indented script
    capitals_share: float = 0.9  # of the common names that are in capitals, for all to have to be

    # Tables.
    sample_rows: int = 500  # that show what a column holds


PARAMS = TranscriptParams()


@dataclass
class Speech:
    """One speaker's words, with any stage directions still in them."""

    label: Label
    scene: int  # from 1
    lines: list[str] = field(default_factory=list)
    # A paragraph with no label of its own: more of the speech before it, or a stage direction.
    unlabelled: bool = False

    @property
    def text(self) -> str:
        """The lines, joined."""
        return " ".join(self.lines)


def scene_starts(lines: list[str]) -> set[int]:
    """Return the numbers of the lines that open a scene: the headings or, failing those, the transitions."""
    for pattern in (SCENE_HEADING, TRANSITION):
        matching = (number for number, line in enumerate(lines) if line and pattern.match(line))
        if starts := {number for number in matching if not _continues_sentence(lines, number)}:
            return starts
    return set()


def _continues_sentence(lines: list[str], number: int) -> bool:
    """A sentence may happen to go on, on a new line, with the word "scene"."""
    return number > 0 and lines[number].lstrip()[0].islower() and not ends_sentence(lines[number - 1])


def ends_sentence(line: str) -> bool:
    """Whether the line is empty, or ends with a mark that may end a sentence."""
    return not line or line.rstrip("\"'”’").endswith(tuple(".!?…。！？)]—-"))


def indent(line: str) -> int:
    """Return the number of spaces that the line starts with."""
    return len(line) - len(line.lstrip())
