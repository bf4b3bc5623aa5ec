"""One video is shared among workers, and a run that is stopped resumes within it."""

from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from video.helpers import STAGES, Noted

import facemil
from facemil.corpus.store import Store
from facemil.corpus.worker import Job
from facemil.errors import Cancelled, VideoError
from facemil.method import Method
from facemil.video.parts import END, Join

SECONDS, RATE = 150, 5


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Shots of seven seconds, each with one face. The last one is bright."""
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream(
            "libx264", RATE, {"preset": "veryfast", "g": "20"}, width=128, height=72
        )
        for number in range(SECONDS * RATE):
            shot = number // (7 * RATE)
            blocks = np.random.default_rng(shot).integers(0, 140, (9, 16, 1)) + (110 if shot == 21 else 0)
            picture = np.kron(blocks, np.ones((8, 8, 3))).astype(np.uint8)
            picture[20:50, 40:70] = picture[20:50, 40:70] // 8 + np.uint8([40 * (shot % 3), 180, 20])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    return path


def run(video, folder, **options):
    folder.mkdir(exist_ok=True)
    facemil.run(video, folder / "out", method=Method("squares", Noted(folder), *STAGES[1:]), **options)
    return {path.name: path.read_bytes() for path in (folder / "out").rglob("*.csv")}


def stored_parts(folder):
    return list(folder.glob("out/facemil-store/parts/*"))


@pytest.fixture(scope="module")
def alone(video, tmp_path_factory):
    tables = run(video, tmp_path_factory.mktemp("alone"), jobs=1, threads=1)
    assert tables["shots.csv"].count(b"\n") == tables["tracks.csv"].count(b"\n") == 23
    return tables


@pytest.fixture
def three_cores(monkeypatch):
    monkeypatch.setattr("facemil.corpus.schedule.usable_cores", lambda: 3)


@pytest.mark.usefixtures("three_cores")
def test_workers_share_one_video_and_give_the_same_tables(video, alone, tmp_path):
    news = []
    assert run(video, tmp_path, jobs=3, progress=news.append) == alone
    assert len(list(tmp_path.glob("*.process"))) > 1
    assert not stored_parts(tmp_path)
    assert [report.seconds for report in news] == sorted(report.seconds for report in news)
    assert [(report.seconds, report.total) for report in news if report.done] == [(SECONDS, SECONDS)]


def test_an_executor_shares_it_too(video, alone, tmp_path):
    with ThreadPoolExecutor(2) as executor:
        assert run(video, tmp_path, executor=executor) == alone
    assert len(list(tmp_path.glob("*.process"))) == 2


@pytest.mark.usefixtures("three_cores")
def test_a_span_that_fails_fails_its_episode_and_only_that_is_read_again(video, alone, tmp_path):
    (tmp_path / "fail").touch()
    with pytest.raises(VideoError, match="film could not be read: ZeroDivisionError: a bug"):
        run(video, tmp_path, jobs=3)
    assert len(stored_parts(tmp_path)) == 2
    (tmp_path / "fail").unlink()
    news = []
    assert run(video, tmp_path, jobs=1, progress=news.append) == alone
    assert all(report.seconds == 0 or report.seconds > 95 for report in news)


def job_in(folder, video):
    folder.mkdir()
    return Job("film", video, False, Method("squares", *STAGES), Store(folder, "key"))


def read_until(job, seconds):
    """Run `job` here, and stop it at this time of the video. Returns the times of the frames that it read."""
    times = []

    def progress(time, total):
        if time > seconds:
            raise Cancelled
        if total:
            times.append(time)

    job.run(progress)
    return times


def footage_bytes(job):
    (path,) = job.store.root.glob("footage/*")
    return path.read_bytes()


@pytest.mark.parametrize("spoil", [None, "a damaged part", "a part that never fits"])
def test_a_stopped_job_resumes_within_its_video(video, tmp_path, spoil):
    whole, stopped = job_in(tmp_path / "whole", video), job_in(tmp_path / "stopped", video)
    read_until(whole, SECONDS)
    with pytest.raises(Cancelled):
        read_until(stopped, 140)
    fingerprint = stopped.store.known_fingerprint(video)
    first, second = sorted(stopped.store.parts(fingerprint, "film"), key=lambda part: part.begin)
    assert (first.end.time, second.end.time) == (63, 126)
    if spoil == "a damaged part":
        next(stopped.store.root.glob("parts/*")).write_bytes(b"damaged")
    elif spoil:
        stopped.store.save_part(fingerprint, second._replace(end=Join(130.0, "unknown")))
        stopped.store.save_part(fingerprint, second._replace(begin=Join(140.0, "unknown"), end=END))

    times = read_until(stopped, SECONDS)
    assert footage_bytes(stopped) == footage_bytes(whole)
    assert min(times) > 120 if spoil is None else min(times) < 63
