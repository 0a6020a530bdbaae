"""Rewrite the question as a query, find a help page, and answer from it."""

import re

PAGES = [
    "Returns: send an unused bicycle back within 30 days.",
    "Refunds: we repay your card within 5 working days.",
    "Delivery: standard delivery costs 12 euros.",
    "Warranty: every frame is covered for 10 years.",
    "Battery: a full charge takes 4 hours.",
    "Range: one charge lasts about 80 km.",
    "Servicing: book the first service after 300 km.",
    "Load: the rear rack carries up to 25 kg.",
]


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def run(example, call):
    query = words(call("search", question=example["question"]))
    page = max(PAGES, key=lambda page: len(query & words(page)))
    return call("answer", question=example["question"], page=page)
