"""Finished jobs whose labels, groups, dates and ratings are drawn at random, with known truths."""

import csv
import uuid
from datetime import date, timedelta

import numpy as np
from finished import NAMES, label_row, labelled

from pcct_ray.corpus.labels.answers import Answer, PersonsAnswers
from pcct_ray.runs.storage import Location

FOOD, STAFF, PARKING = NAMES
SHOPS = ["North", "South", "=East", "007"]
KEPT = ["shop", "day", "stars"]


def review_rows(records=2400, seed=0):
    """Half a year of reviews, with three things to find.

    Complaints about food double in North, and those about staff triple from May. A complaint about food costs 1.5 stars
    and one about staff 0.5. Parking is only ever complained about, and costs nothing.
    """
    random = np.random.default_rng(seed)
    rows = []
    for row in range(2, records + 2):
        shop, month = SHOPS[random.integers(4)], random.integers(1, 7)
        chances = {FOOD: 0.3 if shop == "North" else 0.15, STAFF: 0.18 if month >= 5 else 0.06, PARKING: 0.04}
        felt = {name: "negative" for name, chance in chances.items() if random.random() < chance}
        stars = 4 - 1.5 * (FOOD in felt) - 0.5 * (STAFF in felt) + random.normal(0, 0.5)
        if FOOD not in felt and random.random() < 0.3:
            felt[FOOD] = "positive"
        kept = {"input_day": f"{random.integers(1, 29)}-{'JanFebMarAprMayJun'[3 * month - 3 : 3 * month]}-24"}
        kept["input_stars"] = f"{stars:.1f}"
        sentences = [(f"This was visit number {row}.", {})]
        for name, sentiment in felt.items():
            word = "dreadful" if sentiment == "negative" else "lovely"
            thing = "soup" if name == FOOD else "place"
            sentences += [(f"I thought that the {thing} was {word} that day.", {name: sentiment})] * 2
        for segment, (text, labels) in enumerate(sentences):
            rows.append(label_row(row, text, labels, segment, shop) | kept)
    return rows


def daily_rows(chances, records=3000, costs=(1.5, 1, 1)):
    """Reviews of 120 days from 1 January 2024, with one segment each.

    `chances` takes a day and a shop, and gives the chance of each complaint. `costs` are the stars that each takes off.
    """
    random = np.random.default_rng(0)
    rows = []
    for row in range(2, records + 2):
        day = date(2024, 1, 1) + timedelta(int(random.integers(120)))
        shop = SHOPS[random.integers(4)]
        complains = random.random(len(NAMES)) < chances(day, shop)
        felt = {name: "negative" for name, is_present in zip(NAMES, complains, strict=True) if is_present}
        stars = np.clip(round(4.4 - complains @ costs + random.normal(0, 0.5)), 1, 5)
        kept = {"input_day": day.isoformat(), "input_stars": str(stars)}
        rows.append(label_row(row, f"This was visit number {row}.", felt, shop=shop) | kept)
    return rows


def reviewed(folder, rows):
    return labelled(folder, rows, keep=KEPT)


def store_checks(folder, checks, names=NAMES):
    """Store pairs of a text and its labels, as the review page does for a record that was checked."""
    answers = PersonsAnswers(Location.parse(str(folder)), names)
    for text, labels in checks:
        answers.add(Answer(queue="check", key=uuid.uuid4().hex, text=text, labels=labels, offered=names))


def summary_rows(folder, name):
    with (folder / "summary" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
