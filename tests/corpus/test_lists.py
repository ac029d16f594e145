import pytest
from saved_files import REVIEWS, as_csv, as_xlsx, save

from pcct_ray.corpus.labels.categories import parents_of
from pcct_ray.corpus.labels.labelled import LabelColumns, read_labelled
from pcct_ray.corpus.labels.lists import read_categories, read_list
from pcct_ray.errors import PcctError
from pcct_ray.preference.entities.name_lists import read_entities

BARE = [("bed", ""), ("check-in", "")]
DESCRIBED = [("bed", "sleep"), ("check-in", "the desk")]


def entries(tmp_path, name, content):
    return read_list(str(save(tmp_path / name, content)), "list", ["name", "category", "categories"])


@pytest.mark.parametrize(
    ("name", "content", "right"),
    [
        ("c.txt", "1. bed\n2. check-in", BARE),
        ("c.txt", "1) bed\n10)check-in", BARE),
        ("c.txt", "a. bed\n(b) check-in", BARE),
        ("c.txt", "+ bed\n•check-in", BARE),
        ("c.txt", "- [x] bed\n- [ ] check-in", BARE),
        ("c.txt", '"bed",\n"check-in"', BARE),
        ("c.txt", "# Ours, from May\nbed  # the main one\n#price\n// old\n---\ncheck-in", BARE),
        ("c.txt", "What guests mention:\n- bed\n- check-in", BARE),
        ("c.txt", "Categories\nbed\ncheck-in", BARE),
        ("c.txt", "bed - sleep\ncheck-in \u2013 the desk", DESCRIBED),
        ("c.txt", "1. bed\u2014sleep\n2. check-in = the desk", DESCRIBED),
        ("c.md", "## Ours\n1. **bed**: sleep\n2. **check-in:** the desk", DESCRIBED),
        ("c.md", "| Theme | Meaning |\n|---|---|\n| bed | sleep |\n| check-in | the desk |", DESCRIBED),
        ("c.txt", "Topic\tDefinition\nbed\tsleep\ncheck-in\tthe desk", DESCRIBED),
        ("c.txt", "Topic,Definition\nbed,sleep\ncheck-in,the desk", DESCRIBED),
        ("c.csv", "Aspect;What it covers\nbed;sleep\ncheck-in;the desk", DESCRIBED),
        ("c.csv", "Area,Description\nbed,sleep\ncheck-in,the desk", DESCRIBED),
        ("c.csv", "Theme,What it covers\nbed,sleep\ncheck-in,the desk", DESCRIBED),
        ("c.csv", "Description,Category Name\nsleep,bed\nthe desk,check-in", DESCRIBED),
        ("c.csv", "#,Label,Notes\n1,bed,sleep\n2,check-in,the desk", DESCRIBED),
        ("c.csv", "Code,Label,Definition\nB,bed,sleep\nC,check-in,the desk", DESCRIBED),
        ("c.csv", "Topic,Owner,Definition\nbed,rooms,sleep\ncheck-in,desk,the desk", DESCRIBED),
        ("c.csv", "topic_id,topic\nT1,bed\nT2,check-in", BARE),
        ("c.csv", "id,label\n7,bed\n9,check-in", BARE),
        ("c.csv", ",name\n0,bed\n1,check-in", BARE),
        ("c.csv", "1,bed\n2,check-in", BARE),
        ("c.csv", "Theme\nbed\ncheck-in", BARE),
        ("c.csv", "1. bed - sleep\n2. check-in - the desk", DESCRIBED),
        ("c.xlsx", as_xlsx({"A": [["Codebook"], ["No.", "Theme"], [1, "bed"], [2, "check-in"]]}), BARE),
        ("c.json", '{"topics": ["bed", "check-in"]}', BARE),
        ("c.json", '[{"id": 1, "name": "bed"}, {"id": 2, "name": "check-in"}]', BARE),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_headers_marks_and_comments_are_not_names(tmp_path, name, content, right):
    assert entries(tmp_path, name, content) == right


@pytest.mark.parametrize("ending", ["txt", "csv"])
@pytest.mark.parametrize(
    "names",
    [
        ["product", "delivery", "price"],
        ["Brand", "Price"],
        ["price", "topic", "name"],
        ["C#", "3D printing", "2.4 GHz", "#1 seller", "24-hour desk"],
        ["Room - size", "Room - noise", "room > bed"],
    ],
)
def test_real_names_stay_as_they_are(tmp_path, ending, names):
    assert entries(tmp_path, f"c.{ending}", "\n".join(names)) == [(name, "") for name in names]


@pytest.mark.parametrize(
    "content", ["product,quality\nprice,cost", "price,details\nproduct,quality", "bed,sleep\nstaff,notes"]
)
def test_a_table_without_a_header_loses_no_name(tmp_path, content):
    assert entries(tmp_path, "c.csv", content) == [tuple(line.split(",")) for line in content.split()]


@pytest.mark.parametrize(
    "content",
    ['Brand,Aliases\nAlder,"Ald, AL"\n#Birch,', "Maker;Also known as\nAlder;Ald;AL\n#Birch;", "Alder: Ald, AL\n#Birch"],
)
def test_entities(tmp_path, content):
    assert read_entities(str(save(tmp_path / "e.csv", content))) == {"Alder": ["Ald", "AL"], "#Birch": []}


@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_a_deeply_nested_list_is_refused_in_words(tmp_path, opening):
    with pytest.raises(PcctError, match="nested too deeply"):
        read_entities(str(save(tmp_path / "e.json", opening * 100_000)))


def test_a_file_that_only_names_its_separator_has_no_names(tmp_path):
    with pytest.raises(PcctError, match="At least two category names"):
        read_categories(str(save(tmp_path / "names.csv", "sep=;\n")))


def test_a_labelled_file_may_have_its_own_columns(tmp_path):
    rows = [["Title", "Stay", "Coded as"], ["Flat", REVIEWS[0], "Bed"], ["Lost", REVIEWS[2], ""]]
    path = str(save(tmp_path / "gold.csv", as_csv(rows)))

    def read(*columns):
        return [(row.text, row.categories) for row in read_labelled(path, ["bed"], LabelColumns(*columns))]

    assert read("coded as") == read("coded as", "absent", True) == [(REVIEWS[0], ["bed"]), (REVIEWS[2], [])]
    assert read("coded as", "title,stay")[0] == (f"Flat\u2029{REVIEWS[0]}", ["bed"])
    with pytest.raises(PcctError, match="--label-column"):
        read()
    with pytest.raises(PcctError, match="--text-column"):
        read("coded as", "absent")


@pytest.mark.parametrize(
    ("lines", "parents"),
    [
        ("Staff > phone: calls\nstaff>email\nprice", {"phone": "Staff", "email": "Staff"}),
        ("food > quality\nwine -> quality", {"food quality": "food", "wine quality": "wine"}),
        ("food\nfood > taste", {"food": "food", "taste": "food"}),
        ("- a > b > c\n- d", {"c": "a > b"}),
        ("wait > 10 minutes\nbill > $50", {}),
    ],
)
def test_a_category_may_lie_under_a_parent(lines, parents, tmp_path):
    (tmp_path / "names.txt").write_text(lines)
    assert parents_of(read_categories(str(tmp_path / "names.txt"))) == parents


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Product,What it covers\nfood,dishes\nstaff,waiters\n", ["food", "staff"]),
        ("Product,Its quality\nStaff,Waiters\n", ["Product", "Staff"]),
    ],
)
def test_a_word_that_may_be_a_category_is_a_header_if_it_alone_has_a_capital(tmp_path, content, expected):
    (tmp_path / "names.csv").write_text(content)
    assert [category.name for category in read_categories(str(tmp_path / "names.csv"))] == expected
