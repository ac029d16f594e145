"""Columns of dates and ratings, as ordinary exports have them."""

import tomllib
from pathlib import Path

import pytest
from test_dates import days
from test_ratings import ratings

EXPORTS = tomllib.loads(Path(__file__).with_name("exports.toml").read_text("utf-8"))


def right_values(column):
    return [None if value == "" else value for value in column.values()]


@pytest.mark.parametrize("name", EXPORTS["dates"])
def test_the_dates_of_an_export(name):
    column = EXPORTS["dates"][name]
    assert days(list(column)) == right_values(column)


@pytest.mark.parametrize("name", EXPORTS["ratings"])
def test_the_ratings_of_an_export(name):
    column = EXPORTS["ratings"][name]
    assert ratings(list(column) * 10)[: len(column)] == right_values(column)
