"""A process that does jobs, so that a decoder that crashes or hangs takes one episode with it.

It is a new interpreter that never imports the caller's script, which therefore needs no
`if __name__ == "__main__"`, and a daemon such as a Dask worker may start one.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from facemil._threads import ONE_THREAD
from facemil.corpus.job import Job, Outcome, one_line
from facemil.errors import FacemilError, InputError, ModelError, StoreError

# glibc would hand each frame's buffers back to the system, and fault them in again for the next.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(128 << 20), "MALLOC_MMAP_THRESHOLD_": str(16 << 20)}

# Ctrl-C reaches the whole process group, and is the parent's to deal with.
START = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "from facemil.corpus.worker import serve; serve({})"
)
START_SECONDS = 60.0  # allowed for a new interpreter's imports, on top of the timeout
REPORT_SECONDS = 0.1


class Worker:
    """The parent's end."""

    def __init__(self) -> None:
        self.connection, far_end = Pipe()
        environment = KEEP_MEMORY | dict(os.environ) | ONE_THREAD
        environment["PYTHONPATH"] = os.pathsep.join(str(folder) or os.curdir for folder in sys.path)
        with far_end:
            command = [sys.executable, "-P", "-c", START.format(far_end.fileno())]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=[far_end.fileno()], env=environment
            )
        self.silent_seconds = -START_SECONDS

    def begin(self, job: Job) -> None:
        self.job = job
        try:
            self.connection.send_bytes(pickled(job))
        except ConnectionError:  # it has died, which receive() will say
            return

    def receive(self) -> Outcome | tuple[float, float | None] | None:
        """The job's outcome, or its seconds done and in all, or None. Raises what should stop the run."""
        self.silent_seconds = 0.0
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            return Outcome(None, _cause_of_death(self.stop(grace=1)))
        if isinstance(message, FacemilError):
            raise message
        if isinstance(message, dict):
            logging.getLogger(message["name"]).log(message["level"], "%s", message["text"])
            return None
        return message

    def stop(self, grace: float = 0) -> int | None:
        self.connection.close()
        assert self.process.stdin
        self.process.stdin.close()
        for seconds in (grace, 5):  # a process that waits on a dead network disk outlasts even SIGKILL
            try:
                self.process.wait(seconds)
                break
            except subprocess.TimeoutExpired:
                self.process.kill()
        return self.process.returncode


def pickled(value: object) -> bytes:
    """By value where need be, for detectors and descriptors that a script or a notebook defines."""
    try:
        return cloudpickle.dumps(value)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"the detector and descriptor must pickle, so open sessions on first use: {error}"
        ) from error


def _cause_of_death(status: int | None) -> str:
    if status == -signal.SIGKILL:
        return "its worker was killed, perhaps for lack of memory: run again with fewer jobs"
    cause = signal.strsignal(-status) if status and status < 0 else f"exit status {status}"
    return f"its worker crashed ({cause}): the video may be damaged"


def serve(descriptor: int) -> None:
    """The worker's end."""
    parent = _Parent(Connection(descriptor))
    logging.getLogger("facemil").addHandler(parent)
    logging.getLogger("facemil").setLevel(logging.DEBUG)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sys.setswitchinterval(0.0002)  # the decoding thread needs the GIL often, and briefly
    try:
        while True:
            parent.send(_attempt(parent.connection.recv_bytes(), parent))
    except (EOFError, ConnectionError):
        os._exit(0)


def _attempt(job: bytes, parent: "_Parent") -> Outcome | FacemilError:
    try:
        return pickle.loads(job)(parent.progress)
    except (ModelError, StoreError) as error:  # no other episode would fare better
        return error
    except Exception as error:
        logging.getLogger(__name__).debug("%s", traceback.format_exc())
        return Outcome(None, one_line(error))


def _exit_with_parent() -> None:
    os.read(0, 1)  # the parent writes nothing, so this returns when it lets go or dies
    os._exit(0)


class _Parent(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection, self._reported, self._sending = connection, 0.0, threading.Lock()

    def send(self, message: Any) -> None:
        with self._sending:
            self.connection.send(message)

    def emit(self, record: logging.LogRecord) -> None:
        self.send({"name": record.name, "level": record.levelno, "text": record.getMessage()})

    def progress(self, seconds: float, total: float | None) -> None:
        if (now := time.monotonic()) - self._reported >= REPORT_SECONDS:
            self._reported = now
            self.send((seconds, total))
