import numpy as np
import pytest

import facemil
from facemil.cast import anisotropic
from facemil.cli import main
from facemil.evaluation import evaluate
from facemil.faces.pixels import Pixels
from facemil.faces.protocols import Faces
from facemil.video.extract import analyse
from facemil.video.kalman import KalmanTracker, link


@pytest.fixture(scope="module")
def run(episode, tmp_path_factory):
    out = tmp_path_factory.mktemp("papers") / "out"
    assert main(["run", str(episode.video), "-o", str(out), "--method", "papers", "-q"]) == 0
    return facemil.load(out)


def test_the_gate_links_the_nearest_and_widens_with_time():
    last = np.array([[0, 0, 50, 50], [20, 0, 50, 50], [200, 0, 50, 50]], float)
    boxes = np.array([[22, 0, 50, 50], [8, 0, 50, 50], [250, 0, 50, 50], [175, -25, 100, 100]], float)
    assert link(last, np.ones(3), boxes).tolist() == [1, 0, -1, -1]
    assert link(last, np.full(3, 4), boxes).tolist() == [1, 0, 2, -1]
    assert link(last[:0], np.ones(0), boxes).tolist() == [-1] * 4


def test_the_tracker_bridges_a_miss_and_drops_a_short_track():
    class Scripted:
        name, calls = "scripted", 0

        def detect(self, picture):
            self.calls += 1
            lefts = np.array([10.0] * (self.calls not in (4, 5)) + [110.0] * (self.calls < 10))
            boxes = np.reshape([(left, 10, 50, 50) for left in lefts], (-1, 4))
            return Faces(boxes, boxes[:, None, :2] + Pixels.template / 2, np.ones(len(boxes)))

    picture = np.random.default_rng(0).integers(0, 255, (90, 180, 3), np.uint8)
    frames = ((number / 25, picture) for number in range(75))
    tracks = analyse(frames, detector := Scripted(), Pixels(), KalmanTracker(), episode="e").tracks
    assert detector.calls == 15 and tracks.offsets.tolist() == [0, 13]
    assert (tracks.start[0], tracks.end[0], *tracks.lips) == pytest.approx([0, 3] + [0] * 13)


def test_the_papers_method_names_the_demo(run, labels, episode):
    evaluation = evaluate(run, labels)
    assert len(evaluation.labels.track) == len(episode.appearances) and evaluation.found > 0.6
    assert evaluation.curve.at(0.7) > 0.8 and evaluation.clustering.purity > 0.8
    assert evaluation.cues.true_positives.sum() > 3 * evaluation.cues.false_positives.sum()


def test_the_papers_method_takes_a_gallery_and_threads(run, labels, monkeypatch):
    threads_given, compare = [], anisotropic.compare

    def noting_threads(tracks, **options):
        threads_given.append(options["n_threads"])
        return compare(tracks, **options)

    truth = evaluate(run, labels).labels.of_tracks()
    photographed = truth.track[truth.name == "Otto"][:2]
    hints = facemil.Hints(gallery={"Otto": run.tracks.take(photographed[:1]).features})
    monkeypatch.setattr(anisotropic, "compare", noting_threads)
    cast = facemil.make_method("papers").identify(run.tracks, {}, hints=hints, n_threads=1)
    assert cast.names[photographed].tolist() == ["Otto", "Otto"]
    assert set(truth.name[cast.names[truth.track] != ""]) == {"Otto"}
    assert threads_given == [1]
