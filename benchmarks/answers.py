"""`python -m benchmarks.answers [SET] [MODELS]`: how fast a user's answers put a run's names right.

It runs on a set of real footage with no dialogue, and then plays a user who knows the truth. The user
answers the review app's queue, or else goes through the people by size. Each answer is about one person,
one pair or one track, and is made as the app makes it. SET is sitcoms by default, and MODELS builtin.
"""

import argparse
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import facemil
from benchmarks.runs import Run, evaluation_data, print_header, print_row, scorer
from facemil.corpus import Editor
from facemil.export.report.content import person_content
from facemil.review.pages import FACES
from facemil.review.questions import Edit, Queue

ANSWERS = 80
SHOWN = (0, 10, 20, 30, 40, 50, 60, 70, 80)
SHARE_OF_FOUND, PRECISION = 0.98, 0.99  # the goal


class User:
    """Takes each track for the true person at most of its probes. A track with no probe is unknown."""

    def __init__(self, run, out, truth):
        self.names = {probe["person"]: probe["name"] for probe in run.probes}
        self.seen = defaultdict(Counter)
        for probe, track in zip(run.probes, run.shown, strict=True):
            self.seen[track][probe["person"]] += 1
        props = [probe for probe in scorer()["read"](truth / "probes.csv") if not probe["person"]]
        first_track = dict(
            zip((episode.id for episode in run.result.episodes), run.result.offsets, strict=False)
        )
        for match in filter(None, scorer()["match_probes"](out, props)):
            self.seen[first_track[match["episode"]] + int(match["track"])][""] += 1

    def recognise(self, tracks):
        """The true person of most of these tracks' time: "" for a prop, and None if it is unknown."""
        votes = sum((self.seen[track] for track in tracks), Counter())
        return votes.most_common(1)[0][0] if votes else None

    def sees_several(self, result, subject):
        """Whether the faces that the page shows for a person are those of more than one."""
        if subject.row is None:
            return False
        faces = person_content(result, subject.row, FACES)["faces"]
        return len({self.recognise([face["track"]]) for face in faces} - {None}) > 1

    def answer(self, question, result):
        """The true answer to a question."""
        people = result.people
        shown = [
            [each.track] if each.row is None else people.tracks_of(each.row) for each in question.subjects
        ]
        true = [self.recognise(tracks) for tracks in shown]
        answers = {answer.key: answer for answer in question.answers}
        if None in true:
            return answers["s"]
        if question.kind == "face":
            return answers["y" if true[0] else "n"]
        if question.kind == "same":
            return answers["y" if true[0] == true[1] else "n"]
        if self.sees_several(result, question.subjects[0]):
            return answers["m"]
        if not true[0]:
            return answers["x"]
        name = self.names[true[0]]
        for answer in question.answers:
            is_them = answer.row is not None and self.recognise(people.tracks_of(answer.row)) == true[0]
            if is_them and people.names[answer.row] == name:
                return answer
        return answers["n"]._replace(edit=answers["n"].edit._replace(name=name)) if name else answers["e"]


def by_the_queue(editor, user):
    """Make one answer at each step."""
    queue, marks = Queue(editor.result), set()
    while question := queue.next_question(marks):
        answer = user.answer(question, queue.result)
        if answer.edit:
            editor.apply(*answer.edit)
            queue = queue.after(editor.result)
        else:
            marks.add(answer.mark)
        yield question, answer


def by_size(editor, user):
    """Name, ignore or pass over one person at each step, the largest first."""
    first = editor.result
    for row, track in enumerate(first.best_tracks.tolist()):
        true = user.recognise(first.people.tracks_of(row))
        if true == "":
            editor.apply(*Edit("ignore", [track]))
        elif true and user.names[true]:
            editor.apply(*Edit("name", [track], user.names[true]))
        yield


def curve(strategy, run, user, scratch):
    """(named, precision) after each number of answers, from none."""
    editor = Editor(shutil.copytree(run.result.out, scratch / strategy.__name__))
    steps, points = strategy(editor, user), []
    for _ in range(ANSWERS + 1):
        scores = run.score(editor.result.cast)
        points.append((scores["named"], scores["precision"]))
        next(steps, None)
    return points


def main(footage, models, out):
    truth = footage / "truth"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        videos = scratch / "videos"
        videos.mkdir()
        for video in footage.glob("*.mp4"):
            shutil.copy(video, videos)
        out = facemil.run(videos, out or scratch / "out", models=models).out
        run = Run(out, truth)
        user = User(run, out, truth)
        curves = {
            "The queue": curve(by_the_queue, run, user, scratch),
            "By size": curve(by_size, run, user, scratch),
        }

    found = sum(track is not None for track in run.shown) / len(run.shown)
    print_header("Answers", *(f"{title}: named / found, precision" for title in curves))
    for answers in SHOWN:
        points = [points[answers] for points in curves.values()]
        print_row(answers, *(f"{named / found:.3f}, {precision:.3f}" for named, precision in points))
    for title, points in curves.items():
        is_good = [named >= SHARE_OF_FOUND * found and precision >= PRECISION for named, precision in points]
        answers = f"after {is_good.index(True)}" if any(is_good) else f"not within {ANSWERS}"
        print(f"{title}: {SHARE_OF_FOUND} of found, at a precision of {PRECISION}, {answers} answers")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.answers", description=__doc__)
    parser.add_argument("set", nargs="?", default="sitcoms")
    parser.add_argument("models", nargs="?", default="builtin")
    parser.add_argument("--out", type=Path, help="keep the run here, so that the next one decodes nothing")
    arguments = parser.parse_args()
    main(evaluation_data() / "data/footage" / arguments.set, arguments.models, arguments.out)
