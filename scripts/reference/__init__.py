"""Makes the generated pages of docs/reference. Run `python -m scripts.reference` to write them."""

from pathlib import Path

from .commands import commands_page
from .http import http_page
from .settings import settings_page

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
PAGES = {"commands.md": commands_page, "http.md": http_page, "settings.md": settings_page}
