"""What a header says about the kind of its values."""

import re
from datetime import date
from functools import lru_cache

_DATE = (
    r"\w*datum|(?:birth|start|end|due)?date[sd]?|datetime|dob|born|birthday|created|updated|modified|deadline|"
    r"expires|expiry|fecha|dato|дата|tarihi?|\w*(?:日付|日期|年月日|날짜|일자)\w*"
)
_BIRTH = r"\w*birth\w*|born|dob|geb\w*|naissance|nacimiento|nascita|nascimento|urodzenia|рождения|\w*(?:生年|出生)\w*"
_HINTS = {
    "date": rf"{_DATE}|(?<=. )(?:on|at)$|^data(?= d[aeio]\w* |$)",
    "datetime": rf"{_DATE}|day|dt|time|timestamp|when|due|since|until|(?<=. )(?:on|at)$",
    "past": _BIRTH,
    "future": r"due\w*|deadline|expir\w*|exp|until|valid\w*|matur\w*|ends?|enddate|renew\w*|next|planned|target|to",
    "code": r"(?:version|release|revision|codes?|ids|section|clause)$",
    "quantity": r"amount|amt|price|cost|total|sum|value|balance|fee|tax|rate|ratio|share|percent\w*|pct|qty|quantity|"
    r"weight|height|width|length|score|average|avg|mean|lat\w*|lon\w*|lng|\w*betrag|\w*preis|prix|montant|importe|"
    r"precio|prezzo|importo|valor|bedrag",
    "duration": r"\w*duration|length|elapsed|runtime|spent|taken|worked|pace|lap|split|wait\w*|delay|mins?|minutes|"
    r"secs?|seconds|mm ss|\w*dauer|länge|laufzeit|dur[ée]e|duraci[oó]n|durata|dura[cç][aã]o|duur|lengte",
    "clock": r"start\w*|begin\w*|ends?|ende|from|to|until|at|open\w*|clos\w*|arriv\w*|depart\w*|clock|hour|"
    r"time of day|timestamp|utc|local|uhrzeit|heure|hora|ora|時刻",
    "time": r"\w*time|\w*zeit|tijd|tid|when|slot",
}


@lru_cache(maxsize=4096)
def hints(header: str) -> frozenset[str]:
    words = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()))
    return frozenset(hint for hint, pattern in _HINTS.items() if re.search(rf"\b(?:{pattern})\b", words))


def last_likely_year(header: str) -> int | None:
    """Past this, a two-digit year may as well be of the 1900s. None where the header looks ahead."""
    if "past" in hints(header):
        return date.today().year
    return None if "future" in hints(header) else date.today().year + 1
