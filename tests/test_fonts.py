import matplotlib as mpl
import pandas as pd
import pytest
from matplotlib.figure import Figure

import emulator as eis
from emulator.report.fonts import _family_with
from emulator.report.separability import roc_curves


def table(name):
    return pd.DataFrame({"y": [0, 0, 1, 1], name: [0.1, 0.3, 0.2, 0.4]})


def test_figures_need_no_tex_whatever_the_settings(run):
    table("Z_1 & 5% Ω").to_csv("t.csv")
    with mpl.rc_context({"text.usetex": True}):
        run("roc t.csv --label y --out out")
        found, ax = eis.roc("t.csv", label="y"), Figure().subplots()
        roc_curves(found.curves, found.auc, ax=ax).figure.savefig("own.png")
    assert not any(text.get_usetex() for text in ax.findobj(mpl.text.Text))


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("name", ["甲状腺", "ℊ⌓"])
def test_a_label_takes_its_glyphs_from_any_installed_font(run, name):
    if not all(map(_family_with, name)):
        pytest.skip("needs a font for this script")
    table(name).to_csv("t.csv")
    assert "Glyph" not in run("roc t.csv --label y --out out")
