"""Teaching in the test's own process, without Ray."""

import pyarrow as pa

from pcct_ray.aspects.soft_labels import from_examples
from pcct_ray.aspects.teachers.pool import embed_pool
from pcct_ray.aspects.teachers.teaching import make_teacher, question_count, teach
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.runs.progress import Progress


def run_here(_name, table, build, rows, _gib=0):
    stage = build()
    return pa.concat_tables(stage(table.slice(start, rows)) for start in range(0, len(table), rows))


def teach_here(request, texts, progress=None, endpoint=None):
    categories, progress = in_learning_order(request.categories), progress or Progress()
    examples = from_examples(request.examples, categories)
    pool = embed_pool(texts, examples.texts.tolist(), categories, request.settings, run_here)
    questions = question_count(pool, request.settings, endpoint)
    teacher = make_teacher(pool, categories, request.settings, endpoint, questions, run_here, progress)
    return teach(teacher, pool, examples, questions, 0, progress)
