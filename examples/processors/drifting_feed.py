"""Writes invented customers into an inbox, under headers that drift: python drifting_feed.py INBOX [FILES]"""

import csv
import sys
from datetime import date
from pathlib import Path

from faker import Faker

ROWS = 50
SPELLINGS = (
    ("customer_id", "Customer ID", "Customer No"),
    ("full_name", "Full Name", "Customer Name"),
    ("email", "E-mail", "Email Address"),
    ("signup_date", "Signup Date", "Date of Signup"),
)


def write_file(inbox: Path, number: int) -> Path:
    """The same number gives the same file. Each after file 0 respells and reorders the headers."""
    fake = Faker()
    fake.seed_instance(number)
    headers = [fake.random.choice(each[1:]) if number else each[0] for each in SPELLINGS]
    path = inbox / "synthetic" / f"customers_{number:04}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(f".{path.name}")  # until it is whole
    with hidden.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, fake.random.sample(headers, len(headers)) if number else headers)
        writer.writeheader()
        for key in range(number * ROWS + 1, (number + 1) * ROWS + 1):
            values = key, fake.name(), fake.safe_email(), fake.date_between(date(2020, 1, 1), date(2025, 1, 1))
            writer.writerow(dict(zip(headers, values, strict=True)))
    return hidden.replace(path)


if __name__ == "__main__":
    for each in range(int(sys.argv[2]) if sys.argv[2:] else 3):
        print(write_file(Path(sys.argv[1]), each))
