"""Self-contained HTML pages: templates, and the figures and pictures embedded in them.

Templates live in templates/ and extend base.html. Show a figure with
`<img src="{{ figure | figure_uri }}" alt="...">`.
"""

import base64
import io
import math
from typing import TYPE_CHECKING

import jinja2
from PIL import Image

from covaria.files.lettering import all_letters
from covaria.files.names import as_unicode
from covaria.files.replacing import text_kind
from covaria.files.writing import PathLike, whole_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#555555")
"""Colours that readers with a colour deficiency can tell apart."""
_PAGE = text_kind("a report by Covaria", '<meta name="generator" content="Covaria">')


def write_page(path: PathLike, template: str, **context: object) -> None:
    """Render a template with everything escaped. base.html needs `title`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("covaria.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure_uri=figure_uri, image_uri=image_uri, number=number)
    page = environment.get_template(template).render(context)
    with whole_file(path, _PAGE) as draft:
        draft.write_text(as_unicode(page), encoding="utf-8")


def new_figure(width: float = 7, height: float = 4) -> "Figure":
    """A figure of that many inches, unknown to pyplot and so safe on any thread."""
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def style_axes(axes: "Axes") -> "Axes":
    """Give axes the look of all reports. Call it before plotting."""
    axes.set_prop_cycle(color=PALETTE)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e8eb", linewidth=0.8)
    axes.set_axisbelow(True)
    return axes


def plain(text: str) -> str:
    """A user's text for a Matplotlib label, where it is then never read as a formula."""
    return as_unicode(text).replace("$", r"\$")


def figure_uri(figure: "Figure") -> str:
    """A figure as the data URI of an SVG file."""
    from matplotlib import rc_context

    buffer = io.BytesIO()
    # With no date and no random names, the same results give the same bytes.
    with rc_context({"svg.hashsalt": "covaria"}), all_letters(figure, "svg"):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return _data_uri("svg+xml", buffer)


def image_uri(image: Image.Image, format: str = "jpeg") -> str:
    """A picture as a data URI."""
    buffer = io.BytesIO()
    image.save(buffer, format, quality=82)
    return _data_uri(format, buffer)


def _data_uri(subtype: str, buffer: io.BytesIO) -> str:
    return f"data:image/{subtype};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def number(value: float | None, spec: str = ".3g") -> str:
    """A formatted number, or a dash where it is undefined."""
    return "–" if value is None or math.isnan(value) else format(value, spec)
