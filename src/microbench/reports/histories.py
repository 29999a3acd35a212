"""Turn a history into something to read."""

from microbench.errors import unknown_name
from microbench.reports import HISTORY_FORMATS
from microbench.reports.content.history import by_weight, history_sections, series_name
from microbench.reports.content.trends import trend_plots
from microbench.reports.formats import csv, html, markdown, table
from microbench.results.history import History
from microbench.results.store import to_json
from microbench.version import __version__


def render_history(
    history: History, format: str, *, details: bool = False, width: int = 80, color: bool = False
) -> str:
    if format not in HISTORY_FORMATS:
        raise unknown_name("format of a history", format, HISTORY_FORMATS)
    if format == "json":
        return to_json(history)
    if format == "csv":
        return csv.render_records(
            [
                {"model": series.model, "board": series.board, "runtime": series.runtime}
                | {"unit": series.unit, "name": point.name, "commit": point.commit}
                | {"date": point.date, "status": point.status, **point.figures}
                for series in history.series
                for point in series.points
            ]
        )
    sections = history_sections(history, details or format == "html", has_plots=format == "html")
    if format == "table":
        return table.render_sections(sections, width, color)
    if format == "markdown":
        return markdown.render_sections(sections)
    charts = [(series_name(series), trend_plots(series)) for series in by_weight(history)]
    return html.from_template(
        "history.html",
        title="History",
        version=__version__,
        section=sections[0],
        charts=charts,
        series={},
    )
