"""How long it takes to pair the files of a large library: python -m benchmarks.pairing [FILES]"""

import sys
import tempfile
import time
from pathlib import Path

from facemil.corpus.inputs import find_episodes

# A video and its subtitles, for a show, a season and an episode. `film` differs for each.
LAYOUTS = {
    "Plex": ("{show} (2020)/Season {s:02}/{show} - S{s:02}E{e:02} - Title {e}.mkv", "{video}.en.srt"),
    "one folder": ("{show}.S{s:02}E{e:02}.1080p.WEB-DL.mkv", "{show} {s}x{e:02}.srt"),
    "two trees": ("videos/{show}/Season {s}/e{e:02}.mp4", "subs/{show}/{s}x{e:02}.srt"),
    "films": ("{film} (2020)/movie.mkv", "{film} (2020)/Subs/2_English.srt"),
}


def time_layout(video_name: str, subtitles_name: str, files: int) -> float:
    """CPU seconds. Every video must get its own subtitles."""
    with tempfile.TemporaryDirectory() as folder:
        expected = {}
        for number in range(files // 2):
            words = {"show": f"Show{number // 40}", "film": f"Film{number}"}
            numbers = {"s": number // 10 % 4 + 1, "e": number % 10 + 1}
            video = Path(folder, video_name.format(**words, **numbers))
            subtitles = Path(folder, subtitles_name.format(**words, **numbers, video=video.with_suffix("")))
            for path in (video, subtitles):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(str(path))
            expected[video] = (subtitles,)
        start = time.process_time()
        episodes, notes = find_episodes([folder])
        seconds = time.process_time() - start
    assert {episode.video: episode.subtitles for episode in episodes} == expected and not notes
    return seconds


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 20_000
    for layout, names in LAYOUTS.items():
        print(f"{layout}: {count} files in {time_layout(*names, count):.1f} s")
