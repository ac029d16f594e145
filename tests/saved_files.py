"""Model-written reviews, and ways to save and read them, for the tests of the readers."""

import csv
import io
import zipfile

import openpyxl

from pcct_ray.corpus.files.sources import ReadOptions
from pcct_ray.corpus.records import open_corpus

REVIEWS = [
    "The pillows were flat and the blanket was thin.",
    "Breakfast was fresh, varied and served until late.",
    "Nobody at the desk could find our booking.",
    "A quiet room, with a view of the old bridge.",
    "The lift broke twice during our stay.",
    "Parking cost more than our dinner did.",
]


def as_csv(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n").writerows(rows)
    return out.getvalue()


def as_xlsx(sheets, hidden=()):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def as_zip(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def opened(path, text_column=None, keep=(), **options):
    return open_corpus([str(path)], text_column, keep, options=ReadOptions(**options))


def records(path, text_column=None, keep=(), **options):
    corpus = opened(path, text_column, keep, **options)
    return [record for table in corpus.tables for record in table.records(corpus.kept)]


def texts(path, text_column=None, **options):
    return [record.text for record in records(path, text_column, **options)]
