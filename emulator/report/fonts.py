"""Text that shows as it was written, in any script for which the machine has a font."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.text import Text


def make_legible(artist: Artist) -> None:
    """Keep an artist's text away from TeX, which fails on `_` and `Ω`, and add fonts for any glyphs that it lacks."""
    for text in artist.findobj(Text):
        text.set_usetex(False)
        if not text.get_text().isascii():
            own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
            lacking = [each for each in text.get_text() if each.isprintable() and not own.get_char_index(ord(each))]
            if families := list(filter(None, map(_family_with, lacking))):
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))


@cache
def _family_with(character: str) -> str | None:
    """Search the system too, as Matplotlib's list misses fonts that were installed after it first ran."""
    for path in _installed():
        with suppress(OSError, RuntimeError, NotImplementedError):  # a font that FreeType cannot scale
            if (font := font_manager.get_font(path)).get_char_index(ord(character)):
                font_manager.fontManager.addfont(path)
                return str(font.family_name)
    return None


@cache
def _installed() -> list[str]:
    paths = {*font_manager.findSystemFonts(), *(font.fname for font in font_manager.fontManager.ttflist)}
    usable = [path for path in paths if "lastresort" not in path.lower()]  # which draws a box for every character
    return sorted(usable, key=lambda path: ("sans" not in path.lower(), "bold" in path.lower(), path))
