# ruff: noqa: RUF001
from collections import Counter
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from babel.dates import format_date, format_datetime
from hypothesis import given, settings
from hypothesis import strategies as st

from pcct_ray.analysis.columns.dates import LANGUAGES, choose_period, period_starts
from pcct_ray.analysis.columns.kept_columns import check_columns, read_columns
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.errors import PcctError

quick = settings(max_examples=30, derandomize=True, deadline=None)
JULY_31 = date(2018, 7, 31)


def days(values, order=None, sources=None):
    table = pa.table({"source": sources or ["in.csv"] * len(values), "input_x": values})
    columns = read_columns(lambda: [table], FindingsOptions(date_column="x", date_order=order), ["x"])
    return columns.values(table).days.tolist()


WRITTEN = """
    31-Jul-18 | 2018-07-31 | 2018/7/31 | 31/07/2018 | 31.07.18 | 7/31/18 | 18/07/31 | 31 07 2018 | 31JUL2018
    20180731 | 20180731.0 | 20180731T231500Z | 20180731231500 | 201807312315 | 20180731_231500 | 2018-Jul-31
    2018-07-31T23:30:00-05:00 | 2018-07-31T00:10:00.123Z | 2018-07-31 01:00:00+0900 | 2018-07-31 00:00:00 UTC
    2018-07-31 14:05:09.5+02 | 2018-07-31 14:05:09,123 | 2018-07-31T14:05:09+02:00[Europe/Paris] | 2018-07-31_14:05
    2018-07-31 14.05 | 31.07.2018 14.05 | 31.07.18 9.05.07 | 31.7.2018 klo 14.05 | 31 July 2018 14.05 | 31/07/2018 14h05
    31-JUL-18 09.31.07.000000 AM | 2018-07-31-09.31.07.123456 | 31JUL2018:20:19:24 | 31/Jul/2018:13:55:36 -0700
    2018/07/31 3:02:11 PM GMT+4 | 2018/07/31 3:02:11 p. m. GMT-3 | 2018/07/31 3:02:11 PM GMT+5:30 | 7/31/2018 11:05 PM
    2018/07/31 下午3:02:11 GMT+8 | 2018. 7. 31 오후 3:04:05 | 2018年7月31日 | 2018年7月31日 14時05分 | 2018년 7월 31일
    July 31st, 2018 at 3:04pm | Jul 31, 2018, 3 PM | 31st of July 2018 | Jul. 31, '18 | 3:04 PM · Jul 31, 2018
    Tue, 31 Jul 2018 20:19:24 GMT | Tue Jul 31 20:19:24 +0000 2018 | 14:05 31.07.2018 | Tue 31.07.18 | mar 31/07/2018
    Tue Jul 31 2018 20:19:24 GMT+0200 (Central European Summer Time) | Week of 31 July 2018 | ٣١/٠٧/٢٠١٨
    Reviewed in Canada on July 31, 2018 | Commenté en France le 31 juillet 2018 | 2018年7月31日に日本でレビュー済み
    mar. 31 juil. 2018 à 14 h 05 | 31. Juli 2018 um 14:05 Uhr | martes, 31 de julio de 2018 | 31 июля 2018 г., 14:05
    1533038400 | 1533038400123 | 1533038400.5 | 1.5330384e+09 | 43312 | 43312.75 | 43312,75 | 2018. 7. 31.
"""
TYPED = [1533038400, 1533038400123456789, 1533038400.0, 43312, JULY_31, datetime(2018, 7, 31, 23, 59)]
TYPED.append(datetime(2018, 7, 31, 23, 30, tzinfo=timezone(timedelta(hours=-5))))


@pytest.mark.parametrize("value", [*WRITTEN.strip().replace("\n", "|").split("|"), *TYPED], ids=repr)
def test_dates_as_people_save_them(value):
    assert days([value, None]) == [JULY_31, None]


@pytest.mark.parametrize(
    ("start", "texts"),
    [
        (date(2024, 4, 1), ["Q2 2024", "2024Q2", "2024-Q2", "2Q24", "Q2'24", "T2 2024", "Quarter 2, 2024"]),
        (date(2024, 4, 1), ["2nd quarter of 2024", "2. Quartal 2024", "2º trimestre de 2024", "2024年第2季度"]),
        (
            date(2024, 4, 1),
            ["April 2024", "Apr-24", "Apr '24", "2024-04", "4/2024", "202404", "2024年4月", "avril 2024"],
        ),
        (date(2024, 2, 12), ["2024-W07", "2024W07", "Week 7 2024", "KW 7/2024", "Semaine 7, 2024"]),
    ],
)
def test_a_quarter_a_month_or_a_week_is_its_first_day(start, texts):
    assert days(texts) == [start] * len(texts)


@pytest.mark.parametrize("language", sorted(LANGUAGES))
def test_every_language_reads_what_it_writes(language):
    written = [datetime(2023, 1, 13, 15, 4, 5) + timedelta(33 * step) for step in range(12)]
    for width in ("medium", "long", "full"):
        texts = [format_date(day, width, language) for day in written]
        assert days(texts) == [day.date() for day in written], texts
    texts = [format_datetime(day, "medium", locale=language) for day in written]
    assert days(texts) == [day.date() for day in written], texts


def test_the_column_settles_what_a_months_name_means():
    assert days(["5 listopada 2024", "5 grudnia 2024"])[0] == date(2024, 11, 5)
    assert days(["5. listopada 2024.", "5. prosinca 2024."])[0] == date(2024, 10, 5)
    assert days(["5 listopada 2024", "2024-01-02"])[0] is None
    assert [day.month for day in days(["3 Mar 2024", "3 févr. 2024", "3 сен 2024", "03. Mrz 24"])] == [3, 2, 9, 3]


@pytest.mark.parametrize(
    "value",
    [
        *("n/a", "3 days ago", "July 31", "12:30", "14.05", "5", "0", "2018", "2018-02-30", "9" * 500, "Week 7", "Q2"),
        *("0001-01-01", "1970-01-01", "Wave 3 2024", "Spring 2024", "H1 2024", "S2 2024", "Q1 FY2025", "Q5 2024"),
        *("Jan-Mar 2024", "March 3-4, 2025", "3 Smarch 2025", "31 Jul 2018 14", "2023/2024", "1 of 2, 30 stars"),
        *("Today", "now", "1969-12-31 19:00:00", "9999-12-31", "March 4-10, 2024", "2018-07-31-14-05"),
        "It came on 3 May 2024" + ", and it was cold" * 9,
    ],
)
def test_what_is_no_date_is_not_made_into_one(value):
    assert days(["July 2018", value]) == [date(2018, 7, 1), None]


@quick
@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2026, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%y", "%d-%m-%y", "%d %b %Y", "%B %d, %Y", "%a %d. %m. %Y"]),
    st.sampled_from(["", " %H:%M", " %H.%M", ", %H.%M.%S", " %Hh%M", " at %I:%M %p", " %H:%M:%S.%f GMT-11"]),
)
def test_no_time_changes_its_day(moment, day_layout, time_layout):
    assert days([moment.strftime(day_layout + time_layout)], "dmy") == [moment.date()]


@quick
@given(st.lists(st.text("0123456789-/.: TZQWe+Jul²", max_size=14) | st.text(max_size=8), max_size=10))
def test_no_text_breaks_the_reader(values):
    assert days(["2018-07-31"] * 5 + values, "dmy")[0] == JULY_31


def test_one_plain_date_settles_the_order_of_the_others():
    assert days(["01/02/2024", "13/02/2024"])[0] == date(2024, 2, 1)
    assert days(["01/02/2024", "02/13/2024"], sources=["a.csv", "b.csv"])[0] == date(2024, 1, 2)
    assert days(["01/01/2024", "2024-03-04"]) == [date(2024, 1, 1), date(2024, 3, 4)]


def test_files_that_disagree_each_have_their_own_order():
    values = ["01/02/2024", "13/02/2024", "01/02/2024", "02/13/2024"]
    read = days(values, sources=["uk.csv", "uk.csv", "us.csv", "us.csv"])
    assert read == [date(2024, 2, 1), date(2024, 2, 13), date(2024, 1, 2), date(2024, 2, 13)]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["01/02/2024", "2024-02-13"], '"01/02/2024", which could be dmy or mdy'),
        (["01/02/24 10:00", "03.04.24"], "could be dmy or mdy"),
        (["24/02/05", "24/03/17"], "could be dmy or ymd"),
        (["13/02/2024", "02/14/2024"], '"02/14/2024" and "13/02/2024", which disagree'),
    ],
)
def test_an_ambiguous_order_is_asked_for(values, cause):
    with pytest.raises(PcctError, match=f"in.csv.*{cause}.*--date-order dmy"):
        days(values)
    assert days(values, "dmy")[0].month == 2


def test_the_first_records_need_not_settle_the_order():
    table = pa.table({"source": ["in.csv"], "input_x": ["01/02/2024"]})
    check_columns(lambda: [table], FindingsOptions(date_column="x"), ["x"], whole=False)
    with pytest.raises(PcctError, match="--date-order"):
        check_columns(lambda: [table], FindingsOptions(date_column="x"), ["x"], whole=True)


@pytest.mark.parametrize(
    "values",
    [["Harbour Table"], ["", None], ["Week 7"], ["Since 1/2/2024", *"abcdef"], ["Order 12 of 40 came on 3 May, cold"]],
)
def test_the_wrong_column_is_refused(values):
    with pytest.raises(PcctError, match=r'In in.csv, the column "x" holds .*--date-column'):
        days(values)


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


def test_two_quarters_are_quarters():
    assert choose_period(Counter({date(2024, 1, 1): 500, date(2024, 4, 1): 500})) == "quarter"
