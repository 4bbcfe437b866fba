"""The templates, in which partners' text stays text."""

import re
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from event_pipeline import plugins
from event_pipeline.core.views.impacts import impacts
from event_pipeline.plans.option_labels import option_label
from event_pipeline.plans.summaries import OUTDATED, counted, summary
from event_pipeline.plans.transform_syntax import FORMS
from event_pipeline.plans.wording import spans, without_flags
from event_pipeline.schema.ddl import describe_changes
from event_pipeline.web.mapping_form import field_at_fault

# Controls, and the marks that would make text read in another order than it is stored.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PACKAGES = ["event_pipeline.web", *(f"{plugins.PACKAGE}.{name}" for name in plugins.registered())]
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def _shown(value: Any) -> Any:
    if value is None:
        return ""
    return _UNSHOWABLE.sub("\ufffd", value) if type(value) is str and not value.isprintable() else value


def _prose(message: object) -> Markup:
    """One of our messages, for a reader who has no command line."""
    parts = spans(without_flags(_shown(str(message or ""))))
    return Markup().join(Markup("<code>{}</code>").format(text) if is_code else text for text, is_code in parts)


def _age(when: datetime) -> str:
    seconds = (datetime.now(UTC) - when).total_seconds()
    return next((f"{counted(int(seconds // size), unit)} ago" for unit, size in _UNITS if seconds >= size), "just now")


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([f"{files(package)}/templates" for package in _PACKAGES]),
    autoescape=True,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["OUTDATED"] = OUTDATED
TEMPLATES.globals["transform_forms"] = list(FORMS.values())
TEMPLATES.filters |= {
    "age": _age,
    "counted": counted,
    "summary": summary,
    "described": describe_changes,
    "field_at_fault": field_at_fault,
    "impacts": impacts,
    "option_label": option_label,
    "prose": _prose,
    "number": "{:,}".format,
    "datetime": "{:%Y-%m-%d %H:%M} UTC".format,
    "file_name": lambda uri: uri.rpartition("/")[2],
    "without_flags": without_flags,
    "sentence": lambda text: text[:1].upper() + text[1:],
}
