from types import SimpleNamespace

import pytest

from facemil import read_dialogue

# Scene, speaker, words.
LINES = [
    (0, "Ann", "The ferry leaves at dawn, and I mean to be on it with both of my suitcases."),
    (0, "Bo", "You said that last winter."),
    (0, "Ann", "Last winter the harbour froze. This year I have only one rule: keep moving."),
    (0, "Zoë", "Has anybody seen the café's lantern?"),
    (0, "Bo", "It is under the stairs, behind the oars."),
    (1, "Dr. Marsh", "Sit down, please, and tell me where it hurts."),
    (1, "Ann", "Nowhere. I came for a signature."),
    (1, "Dr. Marsh", "Then you have wasted a very long walk."),
    (2, "Zoë", "She missed the boat again, didn't she?"),
    (2, "Bo", "By eleven minutes."),
]


def stamp(seconds, mark=","):
    return f"{int(seconds // 3600):02}:{int(seconds // 60 % 60):02}:{seconds % 60:06.3f}".replace(".", mark)


def subrip(texts, step=3.0, length=2.5):
    times = [1 + step * number for number in range(len(texts))]
    return "".join(
        f"{number}\n{stamp(time)} --> {stamp(time + length)}\n{text}\n\n"
        for number, (time, text) in enumerate(zip(times, texts, strict=True), 1)
    )


@pytest.fixture(scope="session")
def play():
    """A short play, as columns and as plain subtitles and transcript, with the helpers that wrote them."""
    scenes, speakers, texts = map(list, zip(*LINES, strict=True))
    transcript = "".join(
        ("[Scene: A quay.]\n\n" if not number or scene != scenes[number - 1] else "")
        + f"{speaker}: {text}\n\n"
        for number, (scene, speaker, text) in enumerate(LINES)
    )
    return SimpleNamespace(
        lines=LINES,
        scenes=scenes,
        speakers=speakers,
        texts=texts,
        subtitles=subrip(texts),
        transcript=transcript,
        subrip=subrip,
        stamp=stamp,
    )


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """read_dialogue on files made from the given text or bytes."""
    folder = tmp_path_factory.mktemp("dialogue")

    def saved(name, content):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    def read(subtitles, transcript=None, *, names=("e.srt", "e.txt"), **options):
        paths = saved(names[0], subtitles), None if transcript is None else saved(names[1], transcript)
        return read_dialogue(*paths, **options)

    return read
