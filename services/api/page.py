"""The live page and the API's reference, with every file that they load."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from ..common.decoding import Layout
from ..common.state.past import Past
from .cache import SnapshotCache
from .live import add_live
from .plot import add_plot

_STATIC = Path(__file__).with_name("static")
# plotly.js and Swagger UI. These packages only carry the files, and are never imported.
_LIBRARIES = [("plotly", "package_data"), ("fastapi_offline", "static")]
_PLOTLY_STYLES = (  # the two <style> elements that it adds: an empty one, and that of its maps
    "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=' "
    "'sha256-+T/hjl2XrgJTzSRmeB5fsPRFBPiVBrjXputZE8EKXwg='"
)
_HEADERS = {
    "content-security-policy": f"default-src 'none'; script-src 'self'; style-src 'self' {_PLOTLY_STYLES}; "
    "connect-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",  # or an upgrade would mix old modules with new ones
}


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def add_page(app: FastAPI, cache: SnapshotCache, past: Past, layout: Layout) -> None:
    add_live(app, cache)
    add_plot(app, cache, past, layout)
    app.mount("/static", _Files(directory=_STATIC, packages=[*_LIBRARIES]))
    index, reference = (_STATIC / "index.html").read_bytes(), (_STATIC / "reference.html").read_bytes()

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(index, headers=_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(reference, headers=_HEADERS)
