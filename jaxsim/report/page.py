"""The report: one self-contained page, with its figures also saved as PDF."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from jaxsim.files import atomically
from jaxsim.report import figures, methods, text
from jaxsim.results import Result, Validation

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxsim.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_STYLE: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "font.size": 9, "savefig.dpi": 200}


def _render(
    result: Result | Validation, template: str, folder: Path | None
) -> tuple[str, set[str]]:
    saved = set()

    def figure(kind: str, *names: str, width: float = 3.3, height: float = 2.5) -> Markup:
        draw: Callable[..., Any] = getattr(figures, kind)
        stem = re.sub(r"[^\w.]+", "-", "-".join([kind, *names]))
        with matplotlib.rc_context(_STYLE | {"svg.hashsalt": stem}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|constrained_layout")
            canvas, image = Figure((width, height), layout="constrained"), io.StringIO()
            draw(canvas.add_subplot(), result, *names)
            canvas.savefig(
                image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
            )
            if folder:
                canvas.set_layout_engine("none")
                with atomically(folder / f"{stem}.pdf") as draft:
                    canvas.savefig(draft, metadata={"CreationDate": None, "Creator": "jaxsim"})
                saved.add(f"{stem}.pdf")
        # matplotlib has escaped the text. Its group names would repeat from figure to figure.
        return Markup(
            re.sub(r'<g id="[^"]*"', "<g", "<svg" + image.getvalue().partition("<svg")[2])
        )

    if isinstance(result, Result):
        closing = (
            f"We accepted the {len(result.posterior.rows):,} nearest simulations. The fit was tested by"
            " the distance from the observed statistics to their nearest simulated neighbours."
        )
    else:
        closing = f"Error and coverage were measured on {result.tests:,} fresh simulations."
    paragraph = methods.paragraph(result.run, closing)
    values = {
        "result": result,
        "text": text,
        "figure": figure,
        "methods": paragraph,
        "references": methods.references(paragraph),
    }
    return _PAGES.get_template(template).render(values, inferred=isinstance(result, Result)), saved


def write(result: Result | Validation, folder: Path) -> None:
    page, saved = _render(result, "report.html", folder / "figures")
    with atomically(folder / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")
    # Figures of an analysis that this one replaces must not pass for its own.
    for path in (folder / "figures").glob("*.pdf"):
        if path.name not in saved and b"/Creator (jaxsim)" in path.read_bytes():
            path.unlink()


def for_notebook(result: Result | Validation) -> str:
    return _render(result, "notebook.html", None)[0]
