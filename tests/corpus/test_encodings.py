import pytest
from saved_files import REVIEWS, as_csv, opened, save, texts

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


def test_a_file_in_two_encodings_opens_and_names_the_flag(tmp_path):
    path = save(tmp_path / "in.csv", table(WRITTEN["cp1252"]).encode() + b"2,The caf\xe9 was shut.\n")
    assert len(texts(path)) == 3
    assert "--encoding" in opened(path).warnings[0]
    assert texts(path, encoding="utf-8") == [*WRITTEN["cp1252"], "The caf\ufffd was shut."]


@pytest.mark.parametrize("name", ["polish", "base64", ""])
def test_an_unknown_encoding_is_refused(tmp_path, name):
    with pytest.raises(PcctError, match="not a known encoding"):
        opened(save(tmp_path / "in.csv", table(REVIEWS)), encoding=name)
