import base64
from xml.etree import ElementTree

import pytest

from covaria.files.pictures import save_figure
from covaria.report.page import figure_uri, new_figure

pytestmark = pytest.mark.filterwarnings("error:Glyph .* missing")


def labelled(name):
    figure = new_figure(2, 2)
    figure.subplots().set_xticks([0], [name])
    return figure


def test_a_page_leaves_other_scripts_to_the_browser():
    svg = base64.b64decode(figure_uri(labelled("猫 <&>")).partition(",")[2])
    assert "猫 <&>" in ElementTree.fromstring(svg).itertext()


def test_a_picture_takes_a_letter_from_another_font(tmp_path, caplog):
    save_figure(labelled("\N{SCRIPT SMALL G}"), tmp_path / "a.png")  # Matplotlib ships it in STIX.
    assert not caplog.text


def test_a_letter_that_no_font_has_gets_one_notice(tmp_path, caplog, monkeypatch):
    from matplotlib.font_manager import fontManager

    shipped = [font for font in fontManager.ttflist if font.name.startswith("DejaVu")]
    monkeypatch.setattr(fontManager, "ttflist", shipped)
    save_figure(labelled("猫"), tmp_path / "a.png")
    [notice] = caplog.messages
    assert "No installed font has 猫" in notice
