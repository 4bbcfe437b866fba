"""Abbreviations that mean one offset from UTC. CST, CDT, IST, AST and GST each mean several, and are left out."""

_HOURS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST",
    -4: "EDT",
    -3: "ADT BRT ART",
    0: "WET",
    1: "CET MEZ WEST WAT BST",
    2: "CEST MESZ EET SAST CAT",
    3: "EEST MSK EAT",
    5: "PKT",
    7: "WIB ICT",
    8: "HKT SGT AWST PHT MYT",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
ZONE_MINUTES = {name: int(hours * 60) for hours, names in _HOURS.items() for name in names.split()}
ZONE_NAME = "|".join(ZONE_MINUTES)
