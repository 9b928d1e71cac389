"""Names in any script on Matplotlib's figures, whose own font has only the European ones."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@contextmanager
def all_letters(figure: "Figure", format: str) -> Iterator[None]:
    """Save a figure in this block, and it shows the letters that its font lacks.

    An SVG file then keeps its text as text, for the viewer's fonts. Others use installed fonts.
    """
    from matplotlib import font_manager, rc_context
    from matplotlib.text import Text

    texts = figure.findobj(Text)
    letters = {letter for text in texts for letter in text.get_text() if letter.isprintable()}
    lacking = letters - _letters_of(font_manager.findfont(font_manager.FontProperties()), letters)
    if not lacking:
        yield
        return
    families, unknown = _families_with(lacking)
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
    if unknown and format != "svg":
        logging.getLogger("covaria").warning(
            "No installed font has %s, so the plot shows boxes. Save it as .svg instead.",
            " ".join(sorted(unknown)[:5]),
        )
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _families_with(letters: set[str]) -> tuple[list[str], set[str]]:
    """Installed font families that have some of the letters, and the letters that none has."""
    from matplotlib.font_manager import fontManager

    families = []
    for font in fontManager.ttflist:
        # Matplotlib's last resort has a box for every letter.
        is_plain = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        if letters and is_plain and (found := _letters_of(font.fname, letters)):
            families.append(font.name)
            letters = letters - found
    return families, letters


def _letters_of(font_file: str, letters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    with suppress(OSError, RuntimeError):  # Matplotlib's list may name a font that has gone.
        font = get_font(font_file)
        return {letter for letter in letters if font.get_char_index(ord(letter))}
    return set()
