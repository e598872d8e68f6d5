"""The report as one self-contained HTML page.

Read `render_page` first, then `page.html` and `main.js`. The template writes the charts and the findings. The
conversations are embedded as JSON, and the script draws one at a time, so thousands of them cost little.
"""

import base64
import hashlib
from importlib.resources import files
from itertools import islice
from pathlib import PurePath

import jinja2

from ...analysis.summary import Report
from ...model.contents import PARTS
from .. import wording
from ..json_output import moment
from ..wording import counted
from . import charts
from .data import page_data
from .findings import Chips, list_findings

# A browser is still quick with this many. The worst conversations come first, so they are the ones kept.
_CALLS_IN_PAGE = 100_000
# These scripts are concatenated into one JavaScript module, in this order.
_SCRIPTS = ("dom", "data", "address", "tree", "bars", "call", "conversation", "list", "main")


def render_page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=wording.figure, counted=counted, csp_hash=_csp_hash)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    findings = list_findings(report)
    chips = Chips(findings, set(islice(report.calls(), _CALLS_IN_PAGE)))
    notes = wording.caveats(report)
    if report.totals.calls > _CALLS_IN_PAGE:
        notes.append(
            f"This page holds the first {_CALLS_IN_PAGE:,} calls, worst conversations first. "
            "The charts and the findings cover all calls, and --json lists them."
        )
    return environment.get_template("page.html").render(
        report=report,
        totals=report.totals,
        wording=wording,
        period=_period(report),
        source=_source(report.files),
        baseline_source=report.baseline and _source(report.baseline.files),
        bill=charts.bill_chart(report),
        splits=charts.split_chart(report),
        context=charts.context_chart(report),
        tools=charts.tools_chart(report),
        what_if=report.forecast and charts.forecast_charts(report, report.forecast),
        parts=PARTS,
        findings=findings,
        chips=chips,
        notes=notes,
        data=page_data(report, chips, _CALLS_IN_PAGE),
        style=_asset("page.css"),
        script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
    )


def _source(paths: list[str]) -> str:
    return PurePath(paths[0]).name if len(paths) == 1 else counted(len(paths), "file")


def _period(report: Report) -> str:
    first = moment(min(call.start for call in report.calls()))
    last = moment(max(call.end for call in report.calls()))
    day = "" if last.date() == first.date() else f"{last:%Y-%m-%d} "
    return f"{first:%Y-%m-%d %H:%M:%S} to {day}{last:%H:%M:%S}"


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _csp_hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
