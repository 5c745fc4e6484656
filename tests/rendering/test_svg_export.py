"""Export of figures to SVG."""

import os
import random
import re
import subprocess
import sys

import kiwisolver
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

import chart_examples
from second_opinion.rendering.charts import svg_export
from second_opinion.report import charts


def test_the_phone_export_leaves_the_figure_unchanged():
    figure = charts.draw_claims(chart_examples.make_claims(0.9755, 0.6965))
    desktop, phone = svg_export.export_responsive_svgs(figure, "a watermark")
    assert phone.width < desktop.width / 2
    assert (desktop.svg.count("A network"), phone.svg.count("A network")) == (1, 3)
    before, after = (re.findall(r">([^<]+)</text>", svg) for svg in (desktop.svg, svg_export.export_svg(figure)))
    before.remove("a watermark")
    assert before == after
    assert figure.get_figwidth() == desktop.width
    assert isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine)


def test_a_figure_of_subfigures_is_not_restacked():
    figure = Figure(figsize=(8, 4), layout="constrained")
    for subfigure in figure.subfigures(2):
        subfigure.subplots(1, 2)
    assert [image.width for image in svg_export.export_responsive_svgs(figure)] == [8]
    figure.set_figwidth(4.2)
    assert [image.width for image in svg_export.export_responsive_svgs(figure)] == [3.6]


def test_rounding_error_in_the_layout_does_not_change_the_svg():
    def export_with_error(error):
        class InexactLayoutEngine(ConstrainedLayoutEngine):
            def execute(self, fig):
                super().execute(fig)
                fig.axes[0].set_position(fig.axes[0].get_position().translated(error, error))

        figure = Figure(layout=InexactLayoutEngine())
        figure.subplots().plot([0, 1])
        return svg_export.export_svg(figure)

    assert export_with_error(0) == export_with_error(1e-15) != export_with_error(0.01)


def test_the_addresses_of_the_layout_solvers_variables_do_not_change_the_svg(monkeypatch):
    variables = [kiwisolver.Variable() for _ in range(5000)]
    random.Random(0).shuffle(variables)
    monkeypatch.setattr(kiwisolver, "Variable", lambda name: variables.pop())
    assert len({svg_export.export_responsive_svgs(chart_examples.draw_stages())[0].svg for _ in range(5)}) == 1


def test_processes_with_different_hash_seeds_export_the_same_bytes():
    command = [sys.executable, chart_examples.__file__]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True) for seed in "12"
    )
    assert {line.split()[0] for line in first.splitlines()} == set(chart_examples.draw_examples())
    assert first == second
