from collections import Counter
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcct_ray.analysis.dates import read_dates, settle_date_order
from pcct_ray.analysis.periods import choose_period, period_starts
from pcct_ray.analysis.ratings import settle_rating_scale, with_scale_change
from pcct_ray.errors import PcctError


def scan(values):
    return lambda: [pa.table({"input_x": values})]


def days(values, order=None):
    return read_dates(pa.array(values), settle_date_order(scan(values), "input_x", order)).tolist()


def ratings(values):
    found = settle_rating_scale(scan(values), "input_x").read(pa.array(values))
    return [None if np.isnan(value) else value for value in found]


@pytest.mark.parametrize(
    "value",
    [
        *("31-Jul-18", "2018-07-31", "2018/7/31", "20180731", "20180731T231500Z", "20180731231500", "2018年7月31日"),
        *(
            "2018-07-31T23:30:00-05:00",
            "2018-07-31T00:10:00.123Z",
            "2018-07-31 01:00:00+0900",
            "2018-07-31 00:00:00 UTC",
        ),
        *("31/07/2018", "7/31/2018 11:05 PM", "31.07.18", "7/31/18", "18/07/31", "July 31st, 2018 at 3:04pm"),
        *("Tue, 31 Jul 2018 20:19:24 GMT", "Tue Jul 31 20:19:24 +0000 2018", "Reviewed in Canada on July 31, 2018"),
        *("1533038400", "1533038400123", "1533038400.5", "1.5330384e+09", "43312", "43312.75", " 43312 "),
        *(1533038400, 1533038400123456789, 1533038400.0, 43312, date(2018, 7, 31), datetime(2018, 7, 31, 23, 59)),
        datetime(2018, 7, 31, 23, 30, tzinfo=timezone(timedelta(hours=-5))),
    ],
    ids=repr,
)
def test_dates_as_people_save_them(value):
    assert days([value, None]) == [date(2018, 7, 31), None]


@pytest.mark.parametrize(
    "value", ["n/a", "3 days ago", "July 31", "12:30", "5", "0", "2018-02-30", "0001-01-01", "1970-01-01", "9" * 500]
)
def test_what_is_no_date_is_not_made_into_one(value):
    assert days(["July 2018", value]) == [date(2018, 7, 1), None]


@given(st.lists(st.text("0123456789-/.: TZe+Jul²", max_size=14) | st.text(max_size=8), min_size=1, max_size=5))
def test_no_text_breaks_the_readers(values):
    assert days(["2018-07-31"] * 5 + values, "dmy")[0] == date(2018, 7, 31)
    assert ratings(["4"] * 50 + values)[0] == 4


def test_one_plain_date_settles_the_order_of_the_others():
    assert days(["01/02/2024", "13/02/2024"])[0] == date(2024, 2, 1)
    assert days(["01/02/2024", "02/13/2024"])[0] == date(2024, 1, 2)
    assert days(["01/01/2024", "2024-03-04"]) == [date(2024, 1, 1), date(2024, 3, 4)]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["01/02/2024", "2024-02-13"], '"01/02/2024" could have the day or the month first'),
        (["01/02/24 10:00", "03.04.24"], "could have the day or the month first"),
        (["13/02/2024", "02/14/2024"], '"13/02/2024" and "02/14/2024" disagree'),
    ],
)
def test_an_ambiguous_order_is_asked_for(values, cause):
    with pytest.raises(PcctError, match=f"{cause}.*--date-order dmy"):
        days(values)
    assert days(values, "dmy")[0].month == 2


def test_the_first_records_need_not_settle_the_order():
    assert settle_date_order(scan(["01/02/2024"]), "input_x", None, whole=False) == "dmy"


@pytest.mark.parametrize("read", [days, ratings])
@pytest.mark.parametrize("values", [["Harbour Table"] * 9, ["", None], ["Order 12 of 40 came on 3 May, cold"]])
def test_the_wrong_column_is_refused(read, values):
    with pytest.raises(PcctError, match=r'The column "x" holds .*--(date|rating)-column'):
        read(values)


@given(st.dates(date(1902, 1, 1), date(2099, 1, 1)))
def test_a_period_starts_on_its_first_day(day):
    week, month, quarter = (
        period_starts(np.array([day, None], "datetime64[D]"), period).tolist()
        for period in ("week", "month", "quarter")
    )
    assert week == [day - timedelta(day.weekday()), None]
    assert month == [day.replace(day=1), None]
    assert quarter == [date(day.year, (day.month - 1) // 3 * 3 + 1, 1), None]


@pytest.mark.parametrize(
    ("span", "a_day", "period"),
    [(1, 5, "day"), (14, 100, "day"), (77, 40, "week"), (180, 1, "month"), (365, 50, "month"), (3000, 50, "quarter")],
)
def test_the_period_suits_the_span_and_the_number_of_records(span, a_day, period):
    assert choose_period(Counter({date(2020, 1, 1) + timedelta(day): a_day for day in range(span)})) == period


def test_dates_that_were_rounded_to_months_are_months():
    assert choose_period(Counter({date(2020, month, 1): 500 for month in range(1, 13)})) == "month"
    assert choose_period(Counter({date(2020, 12, 1): 500, date(2021, 1, 1): 500})) == "month"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["5", "3.5", "2,5", "Like", "", "99", "-1"] + ["4"] * 40, [5, 3.5, 2.5, None, None, None, None] + [4] * 40),
        (["4/5", "3 / 5", "8/10", "60%", "2.0 out of 5 stars", "7/5", "1/2/2020"], [4, 3, 4, 3, 2, None, None]),
        (["★★★★☆", "⭐️⭐️", "1 star", "Rated 5"], [4, 2, 1, 5]),
        (["0 - Not at all likely", "10", "7"], [0, 10, 7]),
        (["Yes", "no", "TRUE", "N", "1", "maybe"], [1, 0, 1, 0, 1, None]),
        ([True, False, None], [1, 0, None]),
        ([4.0, float("nan"), 1.5], [4, None, 1.5]),
        (["-2", "0", "2"], [-2, 0, 2]),
    ],
)
def test_ratings_as_people_save_them(values, expected):
    assert ratings(values) == expected


@pytest.mark.parametrize("later_top", [10, 5])
def test_a_scale_that_changes_on_a_day_is_converted(later_top):
    values = [*np.tile(np.arange(1, 6), 40), *np.tile(np.arange(later_top, 0, -1), 10)]
    when = np.datetime64("2020-01-01") + np.arange(len(values))
    scale = with_scale_change(settle_rating_scale(scan(values), "input_x"), scan(values), "input_x", lambda _: when)
    assert scale.read(pa.array(values), when)[[0, 199, -1, 200]].tolist() == [1, 5, 1, 5]
    assert (scale.change is not None) == (later_top == 10)


def test_a_steady_scale_of_ten_is_left_alone():
    values = np.random.default_rng(0).integers(0, 11, 500)
    when = np.datetime64("2020-01-01") + np.arange(500)
    scale = settle_rating_scale(scan(values), "input_x")
    assert with_scale_change(scale, scan(values), "input_x", lambda _: when).change is None
