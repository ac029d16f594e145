# ruff: noqa: RUF001
import tomllib
from collections import Counter
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcct_ray.analysis.columns.kept_columns import read_columns
from pcct_ray.analysis.columns.values import folded
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.errors import PcctError

quick = settings(max_examples=60, derandomize=True, deadline=None)
FIVE, TEN = [1, 2, 3, 4, 5], list(range(1, 11))


def read_files(by_source, dated=False):
    """Each record is a day later than the one before."""
    values = [value for values in by_source.values() for value in values]
    sources = [source for source, values in by_source.items() for _ in values]
    days = np.datetime64("2020-01-01") + np.arange(len(values))
    table = pa.table({"source": sources, "input_x": values, "input_day": days})
    options = FindingsOptions(rating_column="x", date_column="day" if dated else None)
    columns = read_columns(lambda: [table], options, ["x", "day"])
    return [None if np.isnan(value) else value for value in columns.values(table).ratings], columns.ratings.scales


def ratings(values):
    return read_files({"in.csv": values})[0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["5", "3.5", "2,5", "Like", "", "99", "-1"] + ["4"] * 40, [5, 3.5, 2.5, None, None, None, None] + [4] * 40),
        (["4/5", "3 / 5", "8/10", "60%", "2.0 out of 5 stars", "7/5", "1/2/2020"], [4, 3, 4, 3, 2, None, None]),
        (["5つ星のうち4.0", "5점 만점에 3점", "5 üzerinden 2", "1.0 颗星，最多 5 颗星", "４"], [4, 3, 2, 1, 4]),
        (
            ["4,0 von 5 Sternen", "3,5 sur 5 étoiles", "2 из 5", "5 av 5", "1 z 5", "7 out of 5"],
            [4, 3.5, 2, 5, 1, None],
        ),
        (["★★★★☆", "⭐️⭐️", "* * *", "★★★½", "★4.5", "4½", "1 star", "Rated 5"], [4, 2, 3, 3.5, 4.5, 4.5, 1, 5]),
        (["FIVE", "ONE", "Three Stars"], [5, 1, 3]),
        (["0 - Not at all likely", "10", "7", "(8) Likely", "9=Very likely"], [0, 10, 7, 8, 9]),
        (["Excellent-5", "Poor–1", "Good - 4", "2-Fair", "Très bien-4", "良い-4"], [5, 1, 4, 2, 4, 4]),
        (["Excellent -5", "Poor -1", "3"], [5, 1, 3]),
        (["Dreary -2", "Dull -1", "Plain 0", "Lively 1", "Thrilling 2"], [-2, -1, 0, 1, 2]),
        (["1 (best)", "2", "5 (worst)"], [5, 4, 1]),
        (["1 - Very satisfied", "2 - Satisfied", "3 - Neutral"], [3, 2, 1]),
        (["Very poor (-2)", "Poor: −1", "0", "Good +1", "-2 Awful"], [-2, -1, 0, 1, -2]),
        (["1 - Poor", "5 - Excellent", "6 - Don't know", "N/A (0)"], [1, 5, None, None]),
        (["1 - No", "3 - Not sure", "5 - Yes", ".5"], [1, None, 5, 0.5]),
        (["1", "5", "3", "I did not use it", "-"], [1, 5, 3, None, None]),
        (["Yes", "no", "TRUE", "N", "maybe"], [1, 0, 1, 0, None]),
        ([True, False, None], [1, 0, None]),
        ([4.0, float("nan"), 1.5], [4, None, 1.5]),
    ],
)
def test_ratings_as_people_save_them(values, expected):
    assert ratings(values) == expected


@pytest.mark.parametrize(
    "pair",
    [
        *("Sí|No", "Si|No", "Oui|Non", "Ja|Nein", "Sim|Não", "Sì|No", "Tak|Nie", "Да|Нет", "Evet|Hayır", "はい|いいえ"),
        *("是|否", "WAHR|FALSCH", "👍|👎", "Recommended|Not Recommended", "Good|Bad", "Satisfied|Unsatisfied"),
    ],
)
def test_both_answers_of_a_pair_are_read(pair):
    assert ratings(pair.split("|")) == [1, 0]


@pytest.mark.parametrize(
    "scale",
    [
        "Very dissatisfied|Dissatisfied|Neutral|Satisfied|Very satisfied",
        "Very unsatisfied|Somewhat unsatisfied|Neither satisfied nor dissatisfied|Somewhat satisfied|Very satisfied",
        "Strongly disagree|Disagree|Somewhat disagree|Neither agree nor disagree|Somewhat agree|Agree|Strongly agree",
        "Not at all likely|Not so likely|Somewhat likely|Very likely|Extremely likely",
        "Not at all satisfied|Slightly satisfied|Moderately satisfied|Very satisfied|Completely satisfied",
        "Very dissatisfied|Dissatisfied|Satisfied|Very satisfied",
        "Poor|Fair|Good|Very good|Excellent",
        "Poor|Fair|Average|Good|Excellent",
        "Terrible|Poor|Average|Very Good|Excellent",
        "Poor|Fair|Good|Excellent",
        "Definitely not|Probably not|Neutral|Probably|Definitely",
        "No|Yes, to some extent|Yes, definitely",
        "Negative|Neutral|Positive",
        "Never|Rarely|Sometimes|Often|Always",
        "Sehr unzufrieden|Eher unzufrieden|Teils/teils|Eher zufrieden|Sehr zufrieden",
        "Stimme überhaupt nicht zu|Stimme nicht zu|Weder noch|Stimme zu|Stimme voll und ganz zu",
        "Pas du tout satisfait(e)|Peu satisfait(e)|Plutôt satisfait(e)|Très satisfait(e)",
        "Muy insatisfecho/a|Insatisfecho/a|Ni satisfecho ni insatisfecho|Satisfecho/a|Muy satisfecho/a",
        "Péssimo|Ruim|Regular|Bom|Ótimo",
        "非常不满意|不满意|一般|满意|非常满意",
        "非常に不満|やや不満|どちらともいえない|やや満足|非常に満足",
        "Bad 👎|Okay 😐|Good 👍",
        "😡|🙁|😐|🙂|😀",
    ],
)
def test_a_scale_in_words_is_numbered_from_its_worst_level(scale):
    levels = scale.split("|")
    assert ratings([*levels[::-1], "Don't know"]) == [*range(len(levels), 0, -1), None]


def test_a_five_point_scale_keeps_the_points_that_nobody_chose():
    assert ratings(["Very satisfied", "SATISFIED", "Neutral"]) == [5, 4, 3]


@pytest.mark.parametrize(
    "by_source",
    [
        {"in.csv": ["1 - Poor", "2 - Excellent", "3 - Poor"]},
        {"2023.csv": ["1 - Good", "5 - Bad"], "2024.csv": ["1 - Bad", "5 - Good"]},
    ],
)
def test_labels_that_disagree_with_their_numbers_are_refused(by_source):
    with pytest.raises(PcctError, match=r"labels and numbers disagree.*--rating-column"):
        read_files(by_source)


def test_a_file_of_answers_joins_one_of_ones_and_zeros():
    assert read_files({"a.csv": ["Yes", "No"], "b.csv": ["1", "0"]})[0] == [1, 0, 1, 0]


def test_no_term_has_two_weights():
    lexicon = tomllib.loads(files("pcct_ray.analysis.columns").joinpath("rating_words.toml").read_text("utf-8"))
    terms = Counter(term for terms in lexicon.values() for term in set(map(folded, terms.split(","))))
    assert [term for term, count in terms.items() if count > 1 or not term] == []


@pytest.mark.parametrize(
    "values",
    [
        ["No", "No", "Ndiyo"],
        ["No"] * 99 + ["Ndiyo"],
        ["Satisfied", "Dissatisfied", "Delighted"],
        ["1", "2", "3", "4", "5 - 100% happy"],
        ["Yes", "No, not at all"],
        ["Yes", "No", "1"],
        ["Very dissatisfied", "2", "3", "4", "Very satisfied"],
        ["Very dissatisfied", "3", "Very satisfied"],
        ["Nooit", *map(str, range(1, 10)), "Zeker"],
    ],
)
def test_a_column_is_refused_rather_than_read_without_one_side(values):
    with pytest.raises(PcctError, match=r"in.csv.*no known place.*--rating-column"):
        ratings(values)


@pytest.mark.parametrize(
    "values",
    [["Harbour Table"], ["", None], ["Order 12 of 40 came on 3 May, cold"], ["Good", *"bcdghjk"], ["1-Jul-24"]],
)
def test_the_wrong_column_is_refused(values):
    with pytest.raises(PcctError, match=r'In in.csv, the column "x" holds .*--rating-column'):
        ratings(values)


@quick
@given(
    st.sampled_from([[0, 1], FIVE, [*FIVE, 6, 7], [0, *TEN], [-2, -1, 0, 1, 2], list(range(-5, 6)), [8, 12, 15, 20]]),
    st.lists(st.sampled_from([99, 98, 97, 88, 77, 999, -99, -98, -9, -999]), max_size=60),
)
def test_codes_are_no_ratings_however_many_there_are(scale, codes):
    assert ratings(scale * 10 + codes) == scale * 10 + [None] * len(codes)


@pytest.mark.parametrize(
    ("scale", "codes"), [(FIVE, [9]), (FIVE, [8, 9]), ([*FIVE, 6, 7], [9]), (FIVE, [-1, 55]), ([-2, -1, 1, 2], [9])]
)
def test_a_small_number_is_a_code_where_it_stands_apart(scale, codes):
    assert ratings(scale * 5 + codes) == scale * 5 + [None] * len(codes)


@pytest.mark.parametrize(
    "values", [[99, 85, 40, 77, 100], [2, 9, 5, 7], TEN[:-1] * 9, [8, 9] * 20, [-100, -99, 0, 60, 100], [-4, -1, 0, 5]]
)
def test_numbers_that_look_like_codes_stay_on_their_own_scale(values):
    assert ratings(values) == values


@quick
@given(st.lists(st.text("0123456789-/.,% ★½of²٣", max_size=8) | st.text(max_size=8), max_size=5))
def test_no_text_breaks_the_reader(values):
    assert ratings(["1", "5"] * 100 + values)[:2] == [1, 5]


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("wider", [[2, 4, 6, 8, 10], [1, 3.25, 5.5, 7.75, 10], [20, 40, 60, 80, 100]])
def test_files_on_two_scales_are_converted(wider, dated):
    values, scales = read_files({"a.csv": FIVE * 4, "b.csv": wider * 4}, dated)
    assert values == pytest.approx(FIVE * 8)
    assert [subset.sources for subset in scales[1:]] == [["b.csv"]]


def test_a_file_in_words_joins_one_in_numbers():
    words = ["Very poor", "Poor", "Average", "Good", "Very good"]
    assert read_files({"a.csv": words * 4, "b.csv": ["2", "4", "6", "8", "10"] * 2})[0] == FIVE * 6


@pytest.mark.parametrize(
    "by_source",
    [
        {"low.csv": FIVE * 20, "high.csv": [6, 7, 8, 9, 10] * 20},
        {"one_star.csv": [1] * 50, "all.csv": FIVE * 20},
        {"quiet_day.csv": [3, 5], "all.csv": TEN * 20},
        {"a.csv": FIVE * 20, "typo.csv": FIVE * 20 + [6]},
    ],
)
def test_files_that_share_a_scale_are_left_alone(by_source):
    assert read_files(by_source)[0] == [value for values in by_source.values() for value in values]


@pytest.mark.parametrize("cut", [0, 160])
def test_a_scale_that_changes_on_a_day_is_converted(cut):
    values = FIVE * 40 + TEN[::-1] * 10
    converted, scales = read_files({"a.csv": values[:cut], "b.csv": values[cut:]}, dated=True)
    assert converted[:201] == FIVE * 40 + [5] and converted[-1] == 1
    assert [str(subset.days[0]) for subset in scales if subset.top == 10] == ["2020-07-19"]


def test_a_steady_scale_of_ten_is_left_alone():
    values = np.random.default_rng(0).integers(0, 11, 500).tolist()
    assert read_files({"in.csv": values}, dated=True)[0] == values


def test_a_file_whose_name_starts_with_a_space_keeps_its_converted_ratings():
    values, _ = read_files({" a.csv": FIVE * 20, "b.csv": TEN * 4})
    assert values[:5] == FIVE
