import pytest
from saved_files import REVIEWS, as_csv, opened, records, save, texts

from pcct_ray.errors import PcctError
from pcct_ray.runs.progress import Progress

SHORT = ["so good", "Bad wifi", "clean room, kind staff", "meh", "Too noisy.", "love it"]
LONG = [f"Dear guest {n}, " + "we are grateful that you took the time to tell us about this. " * 4 for n in range(6)]
SAME = [LONG[0]] * 6
NAMES = [f"Guest {letter} of the Northern Isles" for letter in "ABCDEF"]
TITLES = ["Bad bed", "Good start", "Lost", "Calm", "Stairs", "Dear"]
CHINESE = ["房间很干净，前台也很热情", "早餐太少了", "隔音很差，一夜没睡好", "位置方便", "价格有点贵", "下次还会再来"]  # noqa: RUF001
HANDLES = ["blue fox", "Night Owl", "tea cup", "old map", "red kite", "sea dog"]
EMPTY = [""] * 6


def table(tmp_path, columns):
    return save(tmp_path / "in.csv", as_csv([list(columns), *zip(*columns.values(), strict=True)]))


@pytest.mark.parametrize(
    ("right", "columns"),
    [
        ("content", {"userName": NAMES, "content": SHORT, "replyContent": LONG}),
        ("Review Body", {"Review Title": TITLES, "Review Body": SHORT, "Company Response": LONG}),
        ("text", {"text": REVIEWS, "responseFromOwnerText": LONG}),
        ("review_text", {"review_text": SHORT, "owner_answer": LONG, "author_title": NAMES}),
        ("guest_comment", {"guest_comment": REVIEWS, "host_comment": LONG}),
        ("comment", {"comment": REVIEWS, "response": LONG}),
        ("reviewtext", {"reviewtext": SHORT, "replytext": LONG}),
        ("review", {"review": SHORT, "seller_comment": LONG, "product_details": LONG[::-1]}),
        ("comment", {"product": TITLES, "description": LONG, "comment": SHORT}),
        ("response_text", {"question_text": ["How did you sleep?"] * 6, "response_text": LONG}),
        ("manager_feedback", {"team": ["Front of the house"] * 6, "manager_feedback": REVIEWS}),
        ("review_description", {"review_title": SHORT, "review_description": REVIEWS}),
        ("Bewertung", {"Bewertung": SHORT, "Antwort": LONG}),
        ("stay", {"stay": REVIEWS, "hotel_reply": LONG}),
        ("stay", {"stay": REVIEWS, "reply": LONG}),
        ("review", {"review": REVIEWS, "description": LONG}),
        ("review_content", {"about_product": LONG, "product_name": NAMES, "review_content": SHORT}),
        ("comment", {"comment": REVIEWS, "product_description": LONG}),
        ("comment", {"comment": REVIEWS, "item_description": LONG}),
        ("comment", {"comment": REVIEWS, "hotel": SAME}),
        ("review", {"product_title": LONG, "review": REVIEWS}),
        ("review", {"author": NAMES, "review": ["ok", "bad", "good", "meh", "fine", "wow"]}),
        ("said", {"reviewer_name": NAMES, "said": [f"{text} for us" for text in SHORT]}),
        ("评论内容", {"用户名": HANDLES, "评论内容": CHINESE, "商家回复": [text * 9 for text in CHINESE]}),
        ("c2", {"user": HANDLES, "c2": CHINESE}),
        ("c2", {"c1": HANDLES, "c2": [text * 3 for text in CHINESE]}),
        ("Text", {"Summary": TITLES, "Text": REVIEWS}),
        ("Summary", {"Review": ["Super", "Super", "Nice", "Nice", "Super", "Nice"], "Summary": REVIEWS}),
        ("description", {"subject": TITLES, "description": REVIEWS}),
        ("response", {"question": ["How was it?"] * 6, "response": LONG}),
        ("reply", {"author": HANDLES, "reply": REVIEWS}),
        ("text", {"clean_text": [text.lower() for text in REVIEWS], "text": REVIEWS}),
        ("textDisplay", {"textDisplay": REVIEWS, "textOriginal": REVIEWS}),
        ("stay", {"when": [f"2025/02/1{n} 4:00:09 PM EST" for n in range(6)], "stay": SHORT}),
        ("stay", {"when": [f"Monday, February {n + 1}, 2025 at 4:00 PM" for n in range(6)], "stay": SHORT}),
        ("stay", {"when": [f"{n + 1} de febrero de 2025" for n in range(6)], "stay": SHORT}),
        ("stay", {"site": ["North"] * 6, "stay": ["NA"] * 5 + REVIEWS[:1]}),
        ("title", {"title": REVIEWS, "selftext": EMPTY, "num_comments": [1] * 6}),
    ],
)
def test_the_writers_own_words_are_the_text(tmp_path, right, columns):
    assert opened(table(tmp_path, columns)).text_columns == [right]


@pytest.mark.parametrize(
    "columns",
    [
        {"review": EMPTY, "developer_reply": LONG},
        {"Review Text": EMPTY, "author": NAMES},
        {"comment": REVIEWS, "transcript": LONG},
        {"comment": REVIEWS, "description": LONG},
        {"review": SHORT, "night_desk_comment": LONG},
        {"hotel": SAME, "stay": REVIEWS},
        {"positive_review": REVIEWS, "negative_review": REVIEWS[::-1]},
    ],
)
def test_two_plausible_columns_stop_the_job(tmp_path, columns):
    with pytest.raises(PcctError, match="--text-column"):
        opened(table(tmp_path, columns))


def test_prose_that_is_left_out_is_named(tmp_path):
    [warning] = opened(table(tmp_path, {"liked": LONG, "disliked": REVIEWS})).warnings
    assert '"liked" is taken for the text, and not "disliked"' in warning


def test_a_table_of_nothing_but_replies_gets_a_warning(tmp_path):
    assert "replies" in opened(table(tmp_path, {"stars": [5] * 6, "owner_reply": LONG})).warnings[0]


def test_a_job_says_which_column_it_took(tmp_path, caplog):
    table(tmp_path, {"content": SHORT, "replyContent": LONG})
    save(tmp_path / "more.txt", REVIEWS[0])
    with caplog.at_level("INFO", "pcct_ray"):
        opened(tmp_path).announce(Progress())
    assert caplog.messages == ['The text is the column "content" of "in.csv".', 'The text is each line of "more.txt".']


def test_several_columns_are_joined_without_their_blank_cells(tmp_path):
    path = table(tmp_path, {"Pros": ["Quiet", "N/A", ""], "Cons": ["Dear", "Small", " "], "id": [1, 2, 3]})
    found = records(path, "cons, pros")
    assert [record.text for record in found] == ["Dear\u2029Quiet", "Small", ""]
    assert found[2].rejection == "blank"
    with pytest.raises(PcctError, match='no column "title"'):
        opened(path, "pros,title")


def test_a_name_with_a_comma_wins_over_two_names(tmp_path):
    path = table(tmp_path, {"a": ["one"], "b": ["two"], "a,b": ["both"], "If so, why?": ["because"]})
    assert texts(path, "a,b") == ["both"]
    assert texts(path, "b,If so, why?") == ["two\u2029because"]
