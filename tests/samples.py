"""Generated tables."""

import csv
import io

import numpy as np
import openpyxl

MARKUP = "</svg><script>alert(1)</script><img src='x'>&amp;\""


def customers(rows=240, seed=0):
    """Records in which heavy spenders on the monthly plan tend to leave."""
    rng = np.random.default_rng(seed)
    records = []
    for row in range(rows):
        spend, plan = round(rng.uniform(10, 100), 2), rng.choice(["monthly", "yearly"])
        leaves = (spend - 70) / 8 + 2 * (plan == "monthly") - 1 + rng.logistic() > 0
        records.append(
            {
                "customer_id": f"C-{seed}{row:04}",
                "joined": f"2024-{row % 12 + 1:02}-{row % 28 + 1:02}",
                "spend": spend,
                "age": None if row % 10 == 0 else int(rng.integers(18, 80)),
                "plan": str(plan),
                "region": str(rng.choice(["NA", "EU", "APAC"])),
                "shop": "online",
                "comment": f"wrote to us about order {row} last week",
                "churn": "yes" if leaves else "no",
            }
        )
    return records


def marked_up(records):
    """With markup before every name and every word."""
    return [
        {MARKUP + k: MARKUP + v if isinstance(v, str) else v for k, v in row.items()}
        for row in without(records, "joined", "comment")
    ]


def to_csv(records, header=True, **dialect):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(records[0]), **dialect)
    if header:
        writer.writeheader()
    writer.writerows(records)
    return file.getvalue().encode()


def to_xlsx(records):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [records[0].keys(), *(record.values() for record in records)]:
        book.active.append(list(row))
    book.save(file)
    return file.getvalue()


def from_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def columns(**values):
    return to_csv(
        [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    )


def without(records, *names):
    return [{k: v for k, v in record.items() if k not in names} for record in records]


def messages(rows, seed=0):
    """Sentences of common words, with two that tell the topic. Returns the texts and the topics."""
    rng = np.random.default_rng(seed)
    common = [
        "please",
        "could",
        "you",
        "tell",
        "me",
        "why",
        "the",
        "new",
        "one",
        "has",
        "never",
        "been",
        "here",
        "when",
        "we",
        "wanted",
        "it",
    ]
    telling = {"card": ["card", "pin", "contactless"], "transfer": ["transfer", "payee", "iban"]}
    telling["refund"] = ["refund", "returned", "chargeback"]
    topics = rng.choice(list(telling), rows).tolist()
    words = ([*rng.choice(common, rng.integers(8, 16)), *rng.choice(telling[t], 2)] for t in topics)
    return [" ".join(rng.permutation(each)).capitalize() + "?" for each in words], topics


def noisy_rows(rows):
    rng = np.random.default_rng(0)
    features = {f"x{i}": rng.normal(size=rows).round(2) for i in range(8)}
    return features | {"y": features["x0"] + rng.normal(0, 2, rows) > 0}
