"""report.html: one file that holds its data, style, script and pictures."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

from facemil import __version__
from facemil.export.report.content import report_content
from facemil.result import Result

SCRIPTS = ("page.js", "corrections.js", "cast.js", "charts.js")


def render_report(result: Result) -> bytes:
    script = "\n".join(map(_asset, SCRIPTS))
    content = json.dumps(report_content(result), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    page = Template(_asset("page.html")).substitute(
        version=__version__,
        style=_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Users' text enters the page only here, and with no "<" it cannot close its element.
        content=content.replace("<", "\\u003c"),
    )
    return page.encode(errors="backslashreplace")


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")
