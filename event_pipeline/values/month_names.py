"""The names of the months, in full and cut short."""

_ENGLISH = "january february march april may june july august september|sept october november december"
_OTHERS = (
    "januar|jänner|jän februar|feber märz|maerz|mär|mrz april mai juni juli august september oktober|okt november "
    "dezember|dez",
    "janvier|janv février|fevrier|févr|fevr|fév mars avril|avr mai juin juillet|juil août|aout|aoû septembre octobre "
    "novembre décembre|decembre|déc",
    "enero|ene febrero marzo abril|abr mayo junio julio agosto|ago septiembre|setiembre octubre noviembre "
    "diciembre|dic",
    "gennaio|gen febbraio marzo aprile maggio|mag giugno|giu luglio|lug agosto settembre|set ottobre|ott novembre "
    "dicembre",
    "janeiro fevereiro|fev março|marco abril maio junho julho agosto setembro outubro|out novembro dezembro",
    "januari februari maart|mrt april mei juni juli augustus september oktober november december",
    "januar februar marts april maj juni juli augusti september oktober november desember|des",
)


def _numbered(names: str) -> dict[str, int]:
    return {name: number for number, month in enumerate(names.split(), 1) for name in month.split("|")}


_IN_ENGLISH = {short: number for name, number in _numbered(_ENGLISH).items() for short in (name, name[:3])}
MONTHS = _IN_ENGLISH | {name: number for language in _OTHERS for name, number in _numbered(language).items()}
# Longest first, so that a pattern takes the whole name.
ENGLISH_MONTH = "|".join(sorted(_IN_ENGLISH, key=len, reverse=True))
MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
