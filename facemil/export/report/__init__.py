"""report.html: one read-only file that holds its data, style, script and pictures.

content.py gives the data, views.js draws it, and report.js lays out the page. The review app uses the
same page, views and style.
"""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from facemil import __version__
from facemil.export.report.content import Content, report_content
from facemil.result import Result


def render_report(result: Result) -> bytes:
    """Return report.html for a `result`."""
    return render_page([_asset("report.js")], report_content(result), sources="img-src data:")


def render_page(scripts: Sequence[str], content: Content, sources: str, style: str = "") -> bytes:
    """Return a page with the shared views and style.

    Args:
        scripts: The JavaScript that follows views.js.
        content: The data that the scripts find in the element #content.
        sources: What the page may load, as directives of a content security policy.
        style: The CSS that follows style.css.
    """
    script = "\n".join([_asset("views.js"), *scripts])
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'; {sources}"
    data = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    page = Template(_asset("page.html")).substitute(
        version=__version__,
        policy=policy,
        style=_asset("style.css") + style,
        script=script,
        # Users' text enters the page only here, and with no "<" it cannot close its element.
        content=data.replace("<", "\\u003c"),
    )
    return page.encode(errors="backslashreplace")


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")
