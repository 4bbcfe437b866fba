"""Fills a report's two templates for one recipient."""

from dataclasses import dataclass
from email.headerregistry import Address
from pathlib import Path

import jinja2

from event_pipeline.errors import PipelineError
from event_pipeline.integrations.reports.chart import bars
from event_pipeline.integrations.reports.figures import Figures, shown
from event_pipeline.integrations.reports.settings import Report

_PACKAGED = Path(__file__).with_name("report_templates")


@dataclass(frozen=True)
class Letter:
    subject: str
    text: str
    html: str


def render(home: Path, report: Report, figures: Figures, commentary: str, recipient: Address) -> Letter:
    drawn = bars(figures, report.chart_format)
    context = {
        "title": report.title,
        "region": figures.region,
        "name": recipient.display_name,
        "figures": figures.values,
        "shown": shown(report, figures),
        "chart_title": report.chart_title,
        "bars": drawn,
        "bars_left_out": len(figures.points) - len(drawn),
        "commentary": [line for line in map(_one_line, commentary.splitlines()) if line],
    }
    text, html = (_filled(home, report.template, suffix, context) for suffix in ("txt", "html"))
    return Letter(_one_line(f"{report.title}: {figures.region}"), text, html)


def _filled(home: Path, template: str | None, suffix: str, context: dict[str, object]) -> str:
    own = home / f"{template}.{suffix}" if template else None
    packaged = jinja2.PrefixLoader({"default": jinja2.FileSystemLoader(_PACKAGED)})
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([packaged, jinja2.FileSystemLoader([own.parent] if own else [], "utf-8-sig")]),
        autoescape=suffix == "html",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["one_line"] = _one_line
    try:
        return environment.get_template(own.name if own else f"default/report.{suffix}").render(context)
    except jinja2.TemplateNotFound as error:
        raise PipelineError(
            f"{own}: the template {error.name} is missing. Write it, or leave out `template`."
        ) from None
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
        place = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise PipelineError(f"{own}{place}: {str(error).rstrip('.')}. Correct the template.") from None


def _one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() or each in "\u200c\u200d" else " " for each in text).split())
