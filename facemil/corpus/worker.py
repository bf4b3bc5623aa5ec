"""The work on one video, and the process that does it.

Each worker is a process of its own, so a decoder that crashes or hangs costs only one episode. It is a new
interpreter that never imports the caller's script. The script therefore needs no
`if __name__ == "__main__"`, and a daemon such as a Dask worker may start one.
"""

import io
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cloudpickle

from facemil._threads import ONE_THREAD
from facemil.corpus.store import Store
from facemil.errors import DialogueError, FacemilError, InputError, ModelError, StoreError, VideoError
from facemil.tracks import Footage
from facemil.video.parts import PARAMS, Span, joined, plan

if TYPE_CHECKING:
    from facemil.method import Method

log = logging.getLogger(__name__)

# glibc would hand each frame's buffers back to the system, and fault them in again for the next frame.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(128 << 20), "MALLOC_MMAP_THRESHOLD_": str(16 << 20)}

# Ctrl-C reaches the whole process group, but only the parent acts on it.
WORKER_SCRIPT = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "from facemil.corpus.worker import serve; serve({})"
)
START_SECONDS = 60.0  # allowed for a new interpreter's imports, on top of the timeout
REPORT_SECONDS = 0.1  # the least time between two reports of progress
ALIVE_SECONDS = 1.0  # between the signs of life of a worker that only reads

Report = Callable[[float, float | None], None]  # is told a `Position`


class Position(NamedTuple):
    """How far a video has been read."""

    seconds: float
    total: float | None  # its length, if that is known yet


ALIVE = Position(0.0, None)  # from a worker that is busy, but has no new position


class Outcome(NamedTuple):
    """How a job ended. What it found is in the store, under the fingerprint."""

    fingerprint: str | None  # None if the job failed
    problem: str = ""


class Split(NamedTuple):
    """A job's request to have these spans of its video read by other jobs, and then to run again."""

    spans: list[Span]
    seconds: float  # the video's length


@dataclass(frozen=True)
class Job:
    """Puts one video's footage and subtitles in the store. It may run twice, or be killed at any moment.

    The video is read in parts (see `video/parts.py`), and each part is stored as soon as it is done.
    """

    episode: str
    video: Path
    needs_cues: bool  # no subtitles were found beside the video
    method: "Method"
    store: Store
    threads: int = 1
    workers: int = 1  # among which it may ask to share the video
    attempt: int = 0  # how many times it has asked already
    span: Span | None = None  # with one, the job only reads that span into the store
    has_spare_core: bool = False  # a span's video would have had more threads, had it been read whole

    def stored_outcome(self) -> Outcome | None:
        """The outcome, if an earlier run has left nothing to do."""
        fingerprint = self.store.known_fingerprint(self.video)
        if not fingerprint or not self.store.has_footage(fingerprint):
            return None
        if self.needs_cues and not self.store.has_cues(fingerprint):
            return None
        return Outcome(fingerprint)

    def run(self, progress: Report) -> Outcome | Split:
        """Do each step whose result the store lacks."""
        fingerprint = self.store.fingerprint(self.video, lambda: progress(*ALIVE))
        if self.span:
            self._read_span(fingerprint, self.span, progress)
            return Outcome(fingerprint)
        if not self.store.has_footage(fingerprint):
            footage = self._footage(fingerprint, progress)
            if isinstance(footage, Split):
                return footage
            self.store.save_footage(fingerprint, footage)
        self.store.remove_parts(fingerprint)
        if self.needs_cues and not self.store.has_cues(fingerprint):
            from facemil.video.text_track import embedded_cues

            try:
                with _WatchedFile(self.video, progress) as file:
                    self.store.save_cues(fingerprint, embedded_cues(file, self.store.language))
            except (DialogueError, VideoError) as error:
                self.store.save_cues(fingerprint, None, str(error))
        return Outcome(fingerprint)

    def _footage(self, fingerprint: str, progress: Report) -> Footage | Split:
        from facemil.method import Method

        # A method that analyses in its own way is given the whole video.
        if type(self.method).analyse is Method.analyse:
            for attempt in range(self.attempt, len(PARAMS.lead_ins)):
                parts = self.store.parts(fingerprint, self.episode)
                if footage := joined(parts):
                    return footage
                seconds = self._declared_seconds() if self.workers > 1 else None
                spans = plan(parts, attempt, self.workers, seconds)
                if seconds and len(spans) > 1:
                    return Split(spans, seconds)
                for span in spans:
                    self._read_span(fingerprint, span, progress)
            if footage := joined(self.store.parts(fingerprint, self.episode)):
                return footage
            log.debug("the parts of %s do not fit together, so it is read whole", self.episode)
        return self.method.analyse(self.video, episode=self.episode, threads=self.threads, progress=progress)

    def _declared_seconds(self) -> float | None:
        from facemil.video.decode import open_video

        with open_video(self.video) as video:
            return video.seconds

    def _read_span(self, fingerprint: str, span: Span, progress: Report) -> None:
        from facemil.video.extract import read_parts

        stages = self.method.detector, self.method.descriptor, self.method.tracker
        with _WatchedFile(self.video, progress) as file:
            parts = read_parts(
                file,
                *stages,
                span,
                PARAMS.part_seconds,
                episode=self.episode,
                threads=self.threads,
                progress=progress,
                has_spare_core=self.has_spare_core,
            )
            for part in parts:
                self.store.save_part(fingerprint, part)

    def pickled(self) -> bytes:
        """Pickled by value where need be, for a detector or descriptor that a script or notebook defines."""
        try:
            return cloudpickle.dumps(self)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"the detector and descriptor must pickle, so open sessions on first use: {error}"
            ) from error


class _WatchedFile(io.FileIO):
    """A video file that shows that the worker is alive, where it reads far without decoding any frame."""

    def __init__(self, path: Path, progress: Report) -> None:
        super().__init__(path)
        self._progress = progress
        self._next_report = time.monotonic() + ALIVE_SECONDS

    def read(self, size: int | None = -1) -> bytes:
        if time.monotonic() > self._next_report:
            self._next_report = time.monotonic() + ALIVE_SECONDS
            self._progress(*ALIVE)
        return super().read(size)


def one_line(error: Exception) -> str:
    """An error as a message for episodes.csv."""
    text = str(error) if isinstance(error, FacemilError) else f"{type(error).__name__}: {error}"
    return " ".join(text.splitlines())


class Worker:
    """Starts a worker process, and talks to it from the parent."""

    def __init__(self) -> None:
        self.connection, workers_end = Pipe()
        environment = KEEP_MEMORY | dict(os.environ) | ONE_THREAD
        environment["PYTHONPATH"] = os.pathsep.join(str(folder) or os.curdir for folder in sys.path)
        with workers_end:
            command = [sys.executable, "-P", "-c", WORKER_SCRIPT.format(workers_end.fileno())]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=[workers_end.fileno()], env=environment
            )
        self.silent_seconds = -START_SECONDS

    def begin(self, job: Job) -> None:
        self.job = job
        try:
            self.connection.send_bytes(job.pickled())
        except ConnectionError:  # it has died, which receive() will say
            return

    def receive(self) -> Outcome | Split | Position | None:
        """The worker's next message. A log record gives None, and an error that stops the run is raised."""
        self.silent_seconds = 0.0
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            return Outcome(None, _cause_of_death(self.stop(grace_seconds=1)))
        if isinstance(message, FacemilError):
            raise message
        if isinstance(message, dict):
            logging.getLogger(message["name"]).log(message["level"], "%s", message["text"])
            return None
        return message

    def check_timeout(self, waited: float, timeout: float) -> Outcome | None:
        """Count `waited` more seconds of silence. At `timeout`, stop the worker and fail its job."""
        self.silent_seconds += waited
        if self.silent_seconds < timeout:
            return None
        self.stop()
        return Outcome(None, f"it hung: no progress for {timeout:g} s (a slow disk needs a longer timeout)")

    def stop(self, grace_seconds: float = 0) -> int | None:
        """End the process, and return its exit status."""
        self.connection.close()
        assert self.process.stdin
        self.process.stdin.close()
        for seconds in (grace_seconds, 5):  # a process that waits on a dead network disk outlasts SIGKILL
            try:
                self.process.wait(seconds)
                break
            except subprocess.TimeoutExpired:
                self.process.kill()
        return self.process.returncode


def _cause_of_death(status: int | None) -> str:
    if status == -signal.SIGKILL:
        return "its worker was killed, perhaps for lack of memory: run again with fewer jobs"
    cause = signal.strsignal(-status) if status and status < 0 else f"exit status {status}"
    return f"its worker crashed ({cause}): the video may be damaged"


def serve(file_descriptor: int) -> None:
    """The worker's main loop: receive a job, run it, send its outcome."""
    parent = _Parent(Connection(file_descriptor))
    logging.getLogger("facemil").addHandler(parent)
    logging.getLogger("facemil").setLevel(logging.DEBUG)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sys.setswitchinterval(0.0002)  # the decoding thread needs the GIL often, and briefly
    try:
        while True:
            pickled_job = parent.connection.recv_bytes()
            parent.send(_attempt(pickled_job, parent))
    except (EOFError, ConnectionError):
        os._exit(0)


def _attempt(pickled_job: bytes, parent: "_Parent") -> Outcome | Split | FacemilError:
    try:
        return pickle.loads(pickled_job).run(parent.progress)
    except (ModelError, StoreError) as error:  # every other episode would fail in the same way
        return error
    except MemoryError:  # nothing is stored, so the next run tries again
        return Outcome(None, "it ran out of memory: run again with fewer jobs")
    except Exception as error:
        log.debug("%s", traceback.format_exc())
        return Outcome(None, one_line(error))


def _exit_with_parent() -> None:
    os.read(0, 1)  # the parent writes nothing, so this returns when it closes the pipe or dies
    os._exit(0)


class _Parent(logging.Handler):
    """Sends outcomes, progress and log records from the worker to its parent."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection
        self._last_report = 0.0
        self._sending = threading.Lock()

    def send(self, message: Any) -> None:
        with self._sending:
            self.connection.send(message)

    def emit(self, record: logging.LogRecord) -> None:
        self.send({"name": record.name, "level": record.levelno, "text": record.getMessage()})

    def progress(self, seconds: float, total: float | None) -> None:
        now = time.monotonic()
        if now - self._last_report >= REPORT_SECONDS:
            self._last_report = now
            self.send(Position(seconds, total))
