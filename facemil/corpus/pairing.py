"""Which subtitles and transcripts (the sidecars) belong to which video, going by their names.

Each sidecar looks for its video in three steps:

1. It keeps to the nearest folder above it that holds videos, and tries the videos beside it first.
2. It tries what its video may be called, from the closest match to the loosest: its own name, that name
   without tags, its episode's number, its title, and its folder's name.
3. It leaves out videos of another show, season or part. If different episodes still fit, it takes none.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice, product
from pathlib import Path
from typing import Literal, NamedTuple

from facemil._languages import language_code
from facemil.corpus.file_names import (
    FileName,
    folded,
    is_only_tags,
    parse_folder_name,
    parse_name,
    shorter_stems,
    tag_words,
)
from facemil.dialogue import SUBTITLE_SUFFIXES

SEASON_LEVELS = 3  # how far above a file its season's folder may be, as in Season 1/Subs/NAME/English.srt
MAX_TIED_VIDEOS = 20  # more than this are not versions of one episode, and the search can stop
FILM_AND_LABEL = re.compile(r"(.*\(\d{4}\)[^.]*)\.")  # Jellyfin allows any label after a film's name


class _Key(NamedTuple):
    """Something that a video is known by. The keys of one video are in `_video_keys`."""

    kind: Literal["stem", "title", "episode", "any"]
    text: str = ""
    season: int | None = None
    episode: int = 0


ANY_VIDEO = _Key("any")  # for a sidecar whose name says nothing, such as script.txt


@dataclass(frozen=True, eq=False)
class _Folder:
    """What the folders above a file say about it."""

    paths: tuple[Path, ...]  # the file's own folder first
    names: tuple[FileName, ...]  # of those paths
    titles: frozenset[str]
    season: int | None


@dataclass(frozen=True, eq=False)
class _File:
    path: Path
    folder: _Folder
    name: FileName  # with the season, the show and its year filled in from the folders


class _Match(NamedTuple):
    video: Path
    looseness: int  # 0 for the very same name
    assumed_show: str  # the sidecar's show, if the video names none


def pair(
    videos: Collection[Path],
    sidecars: Collection[Path],
    language: str | None,
    extras: Collection[Path] = (),
    originals: Mapping[Path, Path] | None = None,
) -> dict[Path, list[Path]]:
    """Each video's sidecars, likeliest first. A video with none is left out.

    Args:
        videos: All the videos that a sidecar could be for.
        sidecars: The subtitles and transcripts.
        language: The language to prefer. By default it is a file with no language, and then English.
        extras: Those of `videos` that take only a sidecar of their own name, such as samples.
        originals: For each of `videos` that is a copy, the video that takes its sidecars.
    """
    originals = originals or {}
    index = _VideoIndex(videos, sidecars, extras, originals)
    ranked: dict[Path, list[tuple[tuple, Path, str]]] = defaultdict(list)
    for sidecar in sidecars:
        for video, looseness, show in index.videos_for(sidecar):
            is_for_a_copy = video in originals
            is_elsewhere = video.parent != sidecar.parent
            rank = (*_language_rank(video, sidecar, language), is_for_a_copy, is_elsewhere, looseness)
            ranked[originals.get(video, video)].append((rank, sidecar, show))

    found = {}
    for video, choices in ranked.items():
        # A video that names no show cannot choose between the files of two shows.
        is_contested = len({show for _, _, show in choices if show}) > 1
        usable = [sidecar for _, sidecar, show in sorted(choices) if not (show and is_contested)]
        found[video] = list(dict.fromkeys(usable))
    return found


class _Tree:
    """Reads each file's name together with its folders, as in Goat (2020)/Season 1/Episode 2.mkv."""

    def __init__(self, videos: Collection[Path], sidecars: Collection[Path]) -> None:
        self.folder = cache(self._read_folder)
        self.video_folders = {self.folder(video.parent) for video in videos}
        self._paths_with_videos = {path for folder in self.video_folders for path in folder.paths}
        self._shows = self._find_shows(videos, sidecars)

    def home(self, folder: _Folder) -> Path | None:
        """The nearest folder, from this one up, with a video somewhere under it."""
        return next((above for above in folder.paths if above in self._paths_with_videos), None)

    def video(self, path: Path) -> _File:
        name = parse_name(path.stem)
        folder_name = self.folder(path.parent).names[0]
        if folder_name.is_explicit and not name.is_explicit:  # a download may be named by its folder only
            name = replace(folder_name, part=name.part)
        return self.file(path, name)

    def file(self, path: Path, name: FileName) -> _File:
        """Fill in the season, the show and its year from the folders, where `name` leaves them out."""
        folder = self.folder(path.parent)
        if name.season is None and folder.season is not None:
            # In the folder of season 1, episode 104 is its fourth.
            episodes = [each % 100 if each // 100 == folder.season else each for each in name.episodes]
            name = replace(name, season=folder.season, episodes=tuple(episodes))
        for above, show in zip(folder.paths, folder.names, strict=True):
            is_show = show.title in self._shows or f"({show.year})" in above.name
            if is_show and name.title in ("", show.title):
                year = name.year or show.year
                country = name.country or show.country
                name = replace(name, title=show.title, year=year, country=country)
        return _File(path, folder, name)

    def _read_folder(self, path: Path) -> _Folder:
        paths: tuple[Path, ...] = (path,)
        names: tuple[FileName, ...] = (parse_folder_name(path.name),)
        if path.parent != path:
            above = self.folder(path.parent)
            paths += above.paths
            names += above.names
        seasons = (name.season for name in names[:SEASON_LEVELS] if name.season is not None)
        titles = frozenset(name.title for name in names if name.title)
        return _Folder(paths, names, titles, next(seasons, None))

    def _find_shows(self, videos: Collection[Path], sidecars: Collection[Path]) -> set[str]:
        """The titles that are known to be shows. Any other folder's title may as well be "downloads"."""
        shows = {parse_name(path.stem).title for path in (*videos, *sidecars)} - {""}

        # In a library of several shows, each has a folder of seasons.
        seasons = [folder for folder in self.video_folders if folder.names[0].season is not None]
        above_seasons = {folder.names[0].title or folder.names[1].title for folder in seasons} - {""}
        if len(above_seasons) > 1:
            shows |= above_seasons

        # A folder of sidecars is a show's too, if it lies beside a show's folder. Transcripts get the
        # benefit of the doubt beside videos, because a wrong one is noticed when it is aligned.
        parents_of_shows = {
            path.parent for path in self._paths_with_videos if parse_folder_name(path.name).title in shows
        }
        siblings = defaultdict(set)
        for folder, is_subtitles in {(self.folder(path.parent), _is_subtitles(path)) for path in sidecars}:
            for path, name in zip(folder.paths, folder.names, strict=True):
                if path in self._paths_with_videos:
                    break
                if not name.title or is_only_tags(name.title):
                    continue
                if path.parent not in self._paths_with_videos:
                    siblings[path.parent].add(name.title)
                elif is_subtitles and path.parent in parents_of_shows:
                    shows.add(name.title)
        return shows.union(*(titles for titles in siblings.values() if titles & shows))


class _VideoIndex:
    """The videos, listed under each name that a sidecar may know them by, and each folder above them."""

    def __init__(
        self,
        videos: Collection[Path],
        sidecars: Collection[Path],
        extras: Collection[Path],
        originals: Mapping[Path, Path],
    ) -> None:
        self._originals = originals
        self._tree = tree = _Tree(videos, sidecars)
        files = [tree.video(video) for video in videos]
        self._video_titles = {file.name.title for file in files} - {""}
        self._video_labels = self._video_titles.union(*(folder.titles for folder in tree.video_folders))
        homes = {tree.home(tree.folder(sidecar.parent)) for sidecar in sidecars}

        # By (place, key). A place is the video's own `_Folder`, the path of a folder above it, or a title.
        self._videos: dict[tuple[Hashable, _Key], list[_File]] = defaultdict(list)
        for file in files:
            places = {
                file.folder,
                *homes.intersection(file.folder.paths),
                file.name.title,
                *file.folder.titles,
            }
            for place_and_key in product(places, _video_keys(file, is_extra=file.path in extras)):
                self._videos[place_and_key].append(file)

    def videos_for(self, path: Path) -> list[_Match]:
        """The sidecar's video. It has several if they are one episode, or if it is a double transcript."""
        folder = self._tree.folder(path.parent)
        home = self._tree.home(folder)
        if home is None:
            return []
        for looseness, (sidecar, keys) in enumerate(self._guesses(path, folder, home)):
            found = [self._fitting(sidecar, home, key) for key in keys]
            if not all(self._are_one_episode(videos, path) for videos in found):
                return []
            if any(found):
                return [
                    _Match(video.path, looseness, "" if video.name.title else sidecar.name.title)
                    for video in chain(*found)
                ]
        return []

    def _guesses(self, path: Path, folder: _Folder, home: Path) -> Iterator[tuple[_File, list[_Key]]]:
        """Each reading of the sidecar's name, with the keys of its video. The closest match comes first."""
        stems = shorter_stems(folded(path.stem))
        for stem in stems:
            yield self._tree.file(path, parse_name(stem)), [_Key("stem", stem)]

        names_no_video = is_only_tags(stems[0])
        if not names_no_video:
            for stem in stems:
                sidecar = self._tree.file(path, parse_name(stem))
                yield sidecar, [_Key("title", sidecar.name.plain)]
                yield from ((sidecar, keys) for keys in _episode_keys(sidecar))
            if film := FILM_AND_LABEL.match(stems[0]):
                yield self._tree.file(path, parse_name(film[1])), [_Key("stem", film[1])]

        if path.parent != home and not parse_name(stems[0]).is_explicit:  # as in Subs/NAME/English.srt
            sidecar = self._tree.file(path, parse_name(path.parent.name))
            yield sidecar, [_Key("stem", folded(path.parent.name))]
            yield sidecar, [_Key("title", sidecar.name.plain)]
            if sidecar.name.is_explicit:
                yield from ((sidecar, keys) for keys in _episode_keys(sidecar))

        folders_between = folder.names[: folder.paths.index(home)]
        if names_no_video and all(not name.title or is_only_tags(name.title) for name in folders_between):
            yield self._tree.file(path, FileName("")), [ANY_VIDEO]

    def _fitting(self, sidecar: _File, home: Path, key: _Key) -> list[_File]:
        """The videos under `home` that are listed under `key`, and that nothing speaks against."""
        beside = self._videos.get((sidecar.folder, key), [])
        if beside and key.kind == "stem":
            return beside  # the same name in the same folder needs no other evidence
        # A video that fits is in each of these lists, so the shortest is enough.
        places = [home, *self._labels_to_share(sidecar)]
        under_home = min((self._videos.get((place, key), []) for place in places), key=len)
        neighbours = (video for video in min(beside, under_home, key=len) if video.folder is sidecar.folder)
        for candidates in (neighbours, under_home):
            fitting = (video for video in candidates if self._fits(sidecar, video, key, home))
            if videos := list(islice(fitting, MAX_TIED_VIDEOS + 1)):
                same_rest = [video for video in videos if video.name.rest == sidecar.name.rest]
                return same_rest if sidecar.name.rest and same_rest else videos
        return []

    def _labels_to_share(self, sidecar: _File) -> Collection[str]:
        """A title that some video has, in its name or a folder, must be one of the sidecar's video's too."""
        if sidecar.name.title:
            return self._video_titles & {sidecar.name.title}
        return self._video_labels & sidecar.folder.titles

    def _fits(self, sidecar: _File, video: _File, key: _Key, home: Path) -> bool:
        ours, theirs = sidecar.name, video.name
        if _differ(ours.year, theirs.year) or _differ(ours.country, theirs.country):
            return False
        if _differ(ours.part, theirs.part) or not self._is_same_show(sidecar, video):
            return False
        if key.kind == "episode":
            # A bare number proves little: "01 - Intro" is not "01 - Budget".
            if not (ours.is_explicit or theirs.is_explicit) and _differ(ours.rest, theirs.rest):
                return False
            if _is_subtitles(sidecar.path) and key.episode != theirs.episodes[0]:
                return False  # they are timed from the start of their own episode
        elif _differ(ours.season, theirs.season):
            return False
        return home in video.folder.paths

    def _is_same_show(self, sidecar: _File, video: _File) -> bool:
        ours, theirs = sidecar.name.title, video.name.title
        if not ours or not theirs:
            return all(
                label == theirs or label in video.folder.titles for label in self._labels_to_share(sidecar)
            )
        if ours in self._video_titles:
            return ours == theirs
        return ours in video.folder.titles or _is_short_for(ours, theirs)

    def _are_one_episode(self, videos: list[_File], sidecar: Path) -> bool:
        """True also for the versions of an episode. Its parts share a transcript, but not subtitles."""
        if len({self._originals.get(video.path, video.path) for video in videos}) <= 1:
            return True
        episodes = set()
        for video in videos:
            name = video.name
            which = (name.title, name.season, name.episodes) if name.is_explicit else (name.plain, name.year)
            episodes.add((video.folder, which, name.part if _is_subtitles(sidecar) else ""))
        return len(episodes) == 1 and len(videos) <= MAX_TIED_VIDEOS


def _video_keys(video: _File, *, is_extra: bool) -> set[_Key]:
    keys = {_Key("stem", folded(video.path.stem)), _Key("stem", folded(video.path.name))}
    if not is_extra:
        name = video.name
        keys.add(ANY_VIDEO)
        keys.update(_Key("title", title) for title in (name.plain, name.rest) if title)
        keys.update(_Key("episode", season=name.season, episode=episode) for episode in name.episodes)
    return keys


def _episode_keys(sidecar: _File) -> Iterator[list[_Key]]:
    """The keys of a sidecar's episodes, in each way that a video may number them, likeliest first."""
    season, episodes = sidecar.name.season, sidecar.name.episodes
    if _is_subtitles(sidecar.path):
        episodes = episodes[:1]  # they are timed from the start of the first
    ways: list[list[tuple[int | None, int]]] = [[(season, episode) for episode in episodes]]
    # 104 may be S01E04, and an episode with no season may be of the first.
    if season is None:
        ways.append([divmod(episode, 100) if episode > 100 else (1, episode) for episode in episodes])
    else:
        ways.append([(None, 100 * season + episode) for episode in episodes])
    if season == 1:
        ways.append([(None, episode) for episode in episodes])
    for numbers in ways:
        yield [_Key("episode", "", *number) for number in numbers]


def _is_subtitles(path: Path) -> bool:
    return path.suffix.lower() in SUBTITLE_SUFFIXES


def _differ(ours: object, theirs: object) -> bool:
    """Whether both are known, and are not the same."""
    return ours not in ("", None) and theirs not in ("", None) and ours != theirs


def _is_short_for(short: str, title: str) -> bool:
    """As "big bang", "bigbangtheory", "bbt" and "tbbt" are for "big bang theory"."""
    words = title.split()
    initials = "".join(word[0] for word in words)
    if len(words) > 1 and short in (initials, f"t{initials}"):
        return True
    return title.startswith(f"{short} ") or short.replace(" ", "") == "".join(words)


def _language_rank(video: Path, sidecar: Path, language: str | None) -> tuple[bool, ...]:
    """Sorts a video's sidecars, best first."""
    stem = folded(sidecar.stem)
    bare = "" if is_only_tags(stem) else shorter_stems(stem)[-1]
    if stem.startswith(folded(video.stem)):
        bare = folded(video.stem)
    tags = tag_words(stem.removeprefix(bare))
    # Forced subtitles hold only the few lines in a foreign language.
    is_forced = "forced" in tags or "foreign" in tags
    wanted = (language_code(language) or language.casefold()) if language else "en"
    is_wanted = any(wanted in (tag, language_code(tag)) for tag in tags)
    was_asked_for = bool(language) and is_wanted
    return is_forced, not was_asked_for, bool(tags), not is_wanted
