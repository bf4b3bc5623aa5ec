"""The review app's web server: who may call it, its routes, and keeping the tables up to date.

It shows biometric data. So it listens on the loopback address only, and it refuses a request that
lacks its token, names another host or comes from another site's page. No route takes a path: pictures
and video are asked for by track number, and made from the run's own videos.
"""

import io
import logging
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from flask import Flask, Response, abort, redirect, request
from waitress import create_server
from werkzeug.exceptions import HTTPException

from facemil.corpus import Editor
from facemil.errors import FacemilError, InputError
from facemil.export.report import render_page
from facemil.export.report.content import Content, totals_content
from facemil.result import Result
from facemil.result.people import folded
from facemil.review import pages
from facemil.review.questions import Edit, Queue

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
HOST_NAMES = (LOOPBACK, "localhost")
MAX_REQUEST_BYTES = 4_000_000
FRAME_WIDTH, CLIP_WIDTH = 1280, 854  # pixels, at most
IDLE_SECONDS = 1.5  # after the latest edit, before the tables are written
PAGE_SOURCES = (
    "img-src 'self' data:; media-src blob:; connect-src 'self'; form-action 'none'; base-uri 'none'"
)
HEADERS = {
    "Cache-Control": "no-store",  # no face is left in the browser's cache
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
OUT_OF_DATE = "Nothing was changed: the cast had been changed elsewhere. This page now shows it as it is."


class Review:
    """A run under review, which the server's threads share.

    Each state of the cast has a `version`. A change names the version that the user was looking at,
    and is refused if another tab or a command has changed the cast since.
    """

    def __init__(self, out: str | os.PathLike[str]) -> None:
        self.editor = Editor(out)
        self.tables = TableWriter(self.editor.out)
        self.version = 0
        self._queue = Queue(self.editor.result)
        self._lock = threading.Lock()

    @contextmanager
    def latest(self, version: object = None) -> Iterator[Queue]:
        """Hold the latest cast still, and give its queue. If a `version` is given, it must be the latest."""
        with self._lock:
            self.editor.refresh()
            if self.editor.result is not self._queue.result:
                self._queue = self._queue.after(self.editor.result)
                self.version += 1
            if version is not None and version != self.version:
                abort(409, OUT_OF_DATE)
            yield self._queue

    def close(self) -> None:
        """Write the tables now, if they lag behind the edits."""
        self.tables.stop()
        self.editor.write_tables()


class TableWriter:
    """Brings the tables of the folder `out` up to date when the user pauses.

    An edit is saved without them. On a large corpus they take a second or two of pure Python, and a
    thread would hold up the next edit for as long. So another process writes them.
    """

    PROGRAM = "import sys; from facemil.corpus import Editor; Editor(sys.argv[1]).write_tables()"

    def __init__(self, out: Path) -> None:
        self._out = out
        self._timer: threading.Timer | None = None
        self._writing = threading.Lock()

    def write_soon(self) -> None:
        """Start to wait for a pause again."""
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(IDLE_SECONDS, self._write)
        self._timer.start()

    def stop(self) -> None:
        """Start no more writing, and wait for any that has begun."""
        if self._timer:
            self._timer.cancel()
        with self._writing:
            self._timer = None

    def _write(self) -> None:
        with self._writing:
            if threading.current_thread() is not self._timer:
                return  # a later edit has come meanwhile, with its own timer
            command = [sys.executable, "-P", "-c", self.PROGRAM, str(self._out)]
            same_packages = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            done = subprocess.run(command, env=same_packages, capture_output=True, start_new_session=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            log.warning("your changes are saved, but the tables are not up to date: %s", cause)


class Server:
    """The app for the run in the folder `out`, listening on `port` of the loopback address; 0 is any.

    Attributes:
        address: The app's address, with its token.
        launch_address: An address that leads there once. Other users can read a browser's command
            line, so it must not hold the token.
    """

    def __init__(self, out: str | os.PathLike[str], port: int = 0) -> None:
        if not 0 <= port <= 65535:
            raise InputError(f"the port must be from 0 to 65535, not {port}")
        token, launch_code = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self._review = Review(out)
        app = make_app(self._review, token, launch_code)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a request that waits is no fault
        try:
            self._server = create_server(
                app, host=LOOPBACK, port=port, max_request_body_size=MAX_REQUEST_BYTES
            )
        except OSError as error:
            raise InputError(f"port {port} cannot be used ({error.strerror}): leave out --port") from error
        root = f"http://{LOOPBACK}:{self._server.effective_port}/"
        self.address = f"{root}?token={token}"
        self.launch_address = f"{root}?launch={launch_code}"

    def run(self) -> None:
        """Serve until Ctrl-C."""
        self._server.run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._server.close()
        self._review.close()


def make_app(review: Review, token: str, launch_code: str) -> Flask:
    """Return the WSGI application of a `review`. Every request must have `token` in its address."""
    app = Flask(__name__, static_folder=None)
    _add_guards(app, token, launch_code)
    _add_pages(app, review)
    _add_changes(app, review)
    _add_pictures(app, review)
    return app


def _add_guards(app: Flask, token: str, launch_code: str) -> None:
    unused_launch_codes = [launch_code]

    def has_secret(parameter: str, secret: str) -> bool:
        return secrets.compare_digest(request.args.get(parameter, "").encode(), secret.encode())

    @app.before_request
    def refuse_strangers() -> Any:
        # Another host name means that some site's name was pointed at this computer. Any port may be
        # named, since ssh can forward one port to another.
        host = request.headers.get("Host", "")
        if host.partition(":")[0] not in HOST_NAMES:
            abort(403, f"This app answers only as {LOOPBACK} or localhost.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "This app does not answer other sites' pages.")
        if unused_launch_codes and has_secret("launch", launch_code):
            unused_launch_codes.clear()
            return redirect(f"/?token={token}")
        if not has_secret("token", token):
            abort(403, "Open the whole address that facemil review printed. It is new at each start.")
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain_refusal(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.errorhandler(FacemilError)
    @app.errorhandler(OSError)
    def explain_error(error: Exception) -> Response:
        return Response(str(error).encode(errors="backslashreplace"), 400, mimetype="text/plain")


def _add_pages(app: Flask, review: Review) -> None:
    def page(make: Callable[[Queue], Content]) -> Content:
        with review.latest() as queue:
            head = {"version": review.version, "canUndo": review.editor.can_undo}
            return head | {"totals": totals_content(queue.result)} | make(queue)

    def text(name: str) -> str:
        return request.args.get(name, "")

    def number(name: str) -> int:
        return request.args.get(name, 0, type=int)

    @app.get("/")
    def document() -> bytes:
        scripts = [_asset("controls.js"), _asset("app.js")]
        return render_page(scripts, {}, PAGE_SOURCES, _asset("app.css"))

    @app.get("/api/version")
    def version() -> Content:
        with review.latest():
            return {"version": review.version}

    @app.get("/api/people")
    def people() -> Content:
        return page(
            lambda queue: pages.people_page(queue.result, text("search"), text("only"), number("page"))
        )

    @app.get("/api/person")
    def person() -> Content:
        order = text("order") or "doubt"
        return page(
            lambda queue: pages.person_page(queue, text("key"), order, text("episode"), number("page"))
        )

    @app.get("/api/figures")
    def figures() -> Content:
        return page(lambda queue: pages.figures_page(queue.result))

    @app.post("/api/questions")
    def questions() -> Content:
        marks = set(_field("marks", list, items=str))
        return page(lambda queue: pages.questions_page(queue, marks))

    @app.get("/api/matches")
    def matches() -> Content:
        with review.latest() as queue:
            track = _checked_track(queue.result, number("track"))
            return pages.matches(queue, text("search"), track, whole_person=text("scope") == "people")

    @app.get("/api/tracks/<int:track>")
    def moment(track: int) -> Content:
        with review.latest() as queue:
            return pages.moment(queue.result, _checked_track(queue.result, track))


def _add_changes(app: Flask, review: Review) -> None:
    @app.post("/api/edit")
    def edit() -> Content:
        edit = Edit(
            _field("action", str),
            _field("tracks", list, items=int),
            _field("name", str | None) or "",
            _field("other", int | None),
        )
        with review.latest(_field("version", int)) as queue:
            if not edit.tracks:
                raise InputError("an edit needs at least one track")
            for track in [*edit.tracks, edit.other or 0]:
                _checked_track(queue.result, track)
            message = review.editor.apply(*_with_known_spelling(edit, queue.result))
            review.tables.write_soon()
            result = review.editor.result
            row = result.people.of_track[edit.tracks[0]]
            return {"message": message, "key": "" if row == result.people.nobody else result.people.key(row)}

    @app.post("/api/undo")
    def undo() -> Content:
        with review.latest(_field("version", int)):
            message = review.editor.undo()
            review.tables.write_soon()
            return {"message": message}


def _add_pictures(app: Flask, review: Review) -> None:
    """Decoding is done outside the lock, so that it holds up no edit."""

    def result_with(track: int) -> Result:
        with review.latest() as queue:
            _checked_track(queue.result, track)
            return queue.result

    @app.get("/frame/<int:track>.jpg")
    def frame(track: int) -> Response:
        from facemil.video.excerpts import frame_as_jpeg  # slow to load, and the first page needs none

        result = result_with(track)
        video = result.locate(track)[0].existing_video()
        jpeg = frame_as_jpeg(video, pages.frame_time(result, track), FRAME_WIDTH)
        return Response(jpeg, mimetype="image/jpeg")

    @app.get("/video/<int:track>.mp4")
    def clip(track: int) -> Response:
        from facemil.video.excerpts import write_clip

        result = result_with(track)
        video = result.locate(track)[0].existing_video()
        start, end = pages.clip_times(result, track)
        file = io.BytesIO()
        write_clip(video, file, start, end, preview_width=CLIP_WIDTH)
        return Response(file.getvalue(), mimetype="video/mp4")


def _field(name: str, kind: Any, items: type | None = None) -> Any:
    """A field of the request's JSON object, if it is of this `kind`, and a list holds only such `items`."""
    body = request.get_json()
    value = body.get(name) if isinstance(body, dict) else None
    if not isinstance(value, kind) or (items and not all(isinstance(item, items) for item in value)):
        raise InputError(f"the request's {name} is missing, or of the wrong type")
    return value


def _with_known_spelling(edit: Edit, result: Result) -> Edit:
    """Typing "ann" means the Ann who is there, unless it is Ann herself who is being renamed."""
    people = result.people
    renamed = people.of_track[edit.tracks].tolist() if edit.action == "name" else []
    spellings = {folded(name): name for row, name in enumerate(people.names) if name and row not in renamed}
    return edit._replace(name=spellings.get(folded(edit.name), edit.name))


def _checked_track(result: Result, track: int) -> int:
    if not 0 <= track < len(result.tracks):
        abort(404, f"There is no track {track}.")
    return track


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
