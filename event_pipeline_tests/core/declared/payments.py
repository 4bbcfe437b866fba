"""A declared table of payments, and files for it."""

TABLE = "spend.payments"
HEADER = "payer,paid_on,supplier,amount,kind,reference"
INTENT = """# Payments

Payments to suppliers. Each row is one payment.

## Fields

- payer: The organisation that paid.
- paid_on: The day of the payment.
  Type: date
  Required: yes
- supplier: Who was paid.
- amount: The sum paid.
  Type: decimal(18,2)
  Required: yes
  Range: -1000 to 1000
- kind: What sort of payment it is.
  Values: invoice, refund
- reference: The payer's identifier of the payment.
  Pattern: R[0-9]+
"""
UNIQUE = INTENT + "  Unique: per partner\n"


def write_intent(home, text, table=TABLE):
    return home.write(f"{table}.md", text, home.path / "prompts" / "tables")


def declare(home, text=INTENT, **edits):
    write_intent(home, text)
    plan = home.declare(TABLE)
    home.approve(plan, **edits)
    return plan


def payment(n, **cells):
    usual = {
        "payer": "Leeds",
        "paid_on": f"2025-03-{13 + n % 15}",
        "supplier": f"Firm {n % 9} Ltd",
        "amount": f"{100 + n % 50}.25",
        "kind": "invoice",
        "reference": f"R{n}",
    }
    return ",".join((usual | cells).values()) + "\n"


def payments(ids, *more, header=HEADER, **cells):
    return f"{header}\n" + "".join(payment(n, **cells) for n in ids) + "".join(more)


def send(home, name, text, partner="leeds", **options):
    return home.send(name, text, table=TABLE, partner=partner, **options)


def load(home, name, text, partner="leeds", **edits):
    """Approves one plan, if there is one."""
    receipt = send(home, name, text, partner)
    if receipt.status == "held":
        home.approve(receipt.plan, **edits)
    receipt = home.receipt(receipt)
    assert receipt.status == "loaded", receipt.reason
    return receipt


def reasons(home):
    return [row["reason"] for row in home.quarantined(TABLE)]


def verify(home):
    assert (faults := home.verify(deep=True).faults) == [], faults
