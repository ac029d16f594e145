import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_files import REVIEWS, as_csv, opened, records, save, texts

from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.errors import PcctError

WRITTEN = {
    "cp1250": ["Pokój był mały, a łóżko bardzo niewygodne.", "Śniadanie świeże, obsługa miła i życzliwa."],
    "iso8859-2": ["Pokój był mały, a ręczniki są szorstkie.", "Śniadanie świeże, obsługa miła i życzliwa."],
    "cp1254": ["Oda çok küçüktü ve yatak rahat değildi.", "Kahvaltı güzeldi, çalışanlar güler yüzlüydü."],  # noqa: RUF001
    "cp1251": ["Номер был маленький, кровать неудобная.", "Завтрак свежий, персонал вежливый."],
    "cp1252": ["The café’s tea cost £9 – too much.", "A “quiet” room it was not."],  # noqa: RUF001
    "gb18030": ["房间很干净，前台也很热情。", "隔音很差，一夜没睡好。"],  # noqa: RUF001
    "cp932": ["部屋はとてもきれいでした。", "朝ごはんが少なくて残念でした。"],
    "utf-16-le": ["No mark opens this café file.", "It is read all the same."],
}


def table(lines):
    return as_csv([["id", "review"], *enumerate(lines)])


@pytest.mark.parametrize("encoding", WRITTEN)
def test_an_encoding_is_found_or_named(tmp_path, encoding):
    path = save(tmp_path / "in.csv", table(WRITTEN[encoding]).encode(encoding))
    assert texts(path) == texts(path, encoding=encoding) == WRITTEN[encoding]
    assert any("--encoding" in warning for warning in opened(path).warnings) == (not encoding.startswith("utf"))
    assert not opened(path, encoding=encoding).warnings


def test_a_named_encoding_leaves_no_mark_in_the_header(tmp_path):
    assert opened(save(tmp_path / "in.csv", table(REVIEWS).encode("utf-8-sig")), encoding="utf8").tables[0].columns == [
        "id",
        "review",
    ]


def test_accents_below_a_long_run_of_ascii_are_utf8_and_stray_bytes_are_replaced(tmp_path):
    path = save(tmp_path / "in.txt", (REVIEWS[0] + "\n").encode() * 5000 + "café\n".encode() + b"caf\xe9\n")
    assert texts(path)[-2:] == ["café", "caf\ufffd"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(list(WRITTEN.values())), st.integers(0x80, 0xFF), st.integers(0, 2))
def test_a_stray_byte_costs_one_character(tmp_path_factory, written, stray, row):
    lines = [*written[:row], "The caf~ was shut.", *written[row:]]
    path = save(tmp_path_factory.mktemp("stray") / "in.csv", table(lines).encode().replace(b"~", bytes([stray])))
    assert texts(path) == [line.replace("~", "\ufffd") for line in lines]
    assert not opened(path, "review").warnings


def test_an_encoding_is_found_below_a_long_run_of_ascii(tmp_path):
    lines = [REVIEWS[0]] * 6000 + WRITTEN["cp1252"]
    assert texts(save(tmp_path / "in.txt", "\n".join(lines).encode("cp1252"))) == lines


@pytest.mark.parametrize("misread_as", ["latin-1", "sloppy-windows-1252", "sloppy-windows-1251", "mac-roman"])
def test_text_that_was_garbled_before_it_was_saved_is_mended(tmp_path, misread_as):
    written = ["It didn’t fit the frame 😠", "Très déçue, ça ne marche pas."]  # noqa: RUF001
    garbled = [text.encode().decode(misread_as) for text in written]
    path = save(tmp_path / "in.csv", as_csv([["review", "again"], *zip(garbled, garbled, strict=True)]))
    found = records(path, "review", ["again"])
    assert [record.text for record in found] == [record.kept["again"] for record in found] == written
    assert list(map(clean_text, garbled)) == written


def test_a_model_reads_accents_and_spaces_alike_however_they_were_typed():
    assert clean_text("cafe\u0301\xa0noir") == "café noir"


def test_sound_text_is_not_mended(tmp_path):
    written = ["NÃO É BOM, AMANHÃ VOLTO", "« Très bien… » à 5 €", "Größe: 5½″ — “süß”", "ﬁne &amp; ＷＩＤＥ"]  # noqa: RUF001
    assert texts(save(tmp_path / "in.txt", "\n".join(written))) == written


@pytest.mark.parametrize("name", ["polish", "base64", ""])
def test_an_unknown_encoding_is_refused(tmp_path, name):
    with pytest.raises(PcctError, match="not a known encoding"):
        opened(save(tmp_path / "in.csv", table(REVIEWS)), encoding=name)
