"""What the server refuses, through Flask's test client."""

from urllib.parse import urlsplit

import pytest

from facemil.cli import main
from facemil.review.server import Review, Server, make_app

TOKEN = {"token": "secret"}
EDIT = {"version": 0, "action": "ignore track", "tracks": [0]}


@pytest.fixture
def client(run_folder):
    review = Review(run_folder)
    yield make_app(review, "secret", "once").test_client()
    review.close()


def test_every_route_needs_the_token_the_host_and_the_origin(client):
    for rule in client.application.url_map.iter_rules():
        path = rule.rule.replace("<int:track>", "0")
        request = {"method": "POST" if "POST" in rule.methods else "GET", "json": EDIT | {"marks": []}}
        for refused in [
            {},
            {"query_string": {"token": "sécret"}},
            {"query_string": TOKEN, "headers": {"Host": "other.invalid"}},
            {"query_string": TOKEN, "headers": {"Host": "localhost.other.invalid:80"}},
            {"query_string": TOKEN, "headers": {"Origin": "http://localhost:1"}},
            {"query_string": TOKEN, "headers": {"Origin": "null"}},
        ]:
            assert client.open(path, **request, **refused).status_code == 403, (path, refused)
    assert client.get("/api/version", query_string=TOKEN).json == {"version": 0}


def test_no_file_is_served_by_its_path_and_nothing_is_cached(client):
    for path in ["/cast.csv", "/static/app.js", "/frame/../cast.csv", "/video/-1.mp4", "/frame/9999.jpg"]:
        assert client.get(path, query_string=TOKEN).status_code == 404, path
    frame = client.get("/frame/0.jpg", query_string=TOKEN)
    assert (frame.mimetype, frame.headers["Cache-Control"]) == ("image/jpeg", "no-store")


def test_the_launch_address_works_once(client):
    assert client.get("/?launch=once").location == "/?token=secret"
    assert client.get("/?launch=once").status_code == 403


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"tracks": []}, 400),
        ({"tracks": ["0"]}, 400),
        ({"tracks": [-1]}, 404),
        ({"action": "move", "other": 10**30}, 404),
        ({"action": "explode"}, 400),
        ({"action": "name", "name": " "}, 400),
        ({"action": "name", "name": 5}, 400),
        ({"action": "merge"}, 400),
        ({"version": None}, 400),
        ({"version": 7}, 409),
    ],
)
def test_a_wrong_edit_is_refused_in_plain_text_and_changes_nothing(client, change, status):
    response = client.post("/api/edit", query_string=TOKEN, json=EDIT | change)
    assert (response.status_code, response.mimetype) == (status, "text/plain")
    assert not client.get("/api/people", query_string=TOKEN).json["canUndo"]


def test_every_track_can_be_reached_page_by_page(client, finished_run, monkeypatch):
    monkeypatch.setattr("facemil.review.pages.PEOPLE_ON_A_PAGE", 2)
    monkeypatch.setattr("facemil.review.pages.TRACKS_ON_A_PAGE", 3)

    def everything(path, field, **options):
        first = client.get(path, query_string=TOKEN | options).json
        for page in range(first["pages"]):
            yield from client.get(path, query_string=TOKEN | options | {"page": page}).json[field]

    client.post("/api/edit", query_string=TOKEN, json=EDIT)
    keys = [person["key"] for person in everything("/api/people", "people")] + ["unidentified", "ignored"]
    tracks = [face["track"] for key in keys for face in everything("/api/person", "faces", key=key)]
    assert sorted(tracks) == list(range(len(finished_run.tracks)))


def test_it_listens_on_loopback_and_names_a_busy_port_or_a_wrong_folder(run_folder, tmp_path, capsys):
    with Server(run_folder) as server:
        assert server._server.socket.getsockname()[0] == "127.0.0.1"
        port = urlsplit(server.address).port
        assert main(["review", str(run_folder), "--port", str(port), "--no-browser"]) == 2
        assert f"port {port} cannot be used" in capsys.readouterr().err
    assert main(["review", str(tmp_path / "nothing"), "--no-browser"]) == 2
    assert not (tmp_path / "nothing").exists()
