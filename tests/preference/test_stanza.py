"""The Stanza parser against the real library, with tiny models that learn one text by heart."""

import json
import shutil

import pytest
import torch

from pcct_ray.errors import PcctError
from pcct_ray.models.runtime import bf16
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.multisentpref.graphs import GraphBuilder, index_pairs
from pcct_ray.preference.multisentpref.parsers import Parse, load_parser
from pcct_ray.preference.pairs import Pair
from pcct_ray.preference.settings import PreferenceSettings

SENTENCES = [
    [("entityA", "PROPN", 2, "nsubj"), ("beats", "VERB", 0, "root"), ("entityB", "PROPN", 2, "obj")],
    [("the", "DET", 2, "det"), ("place", "NOUN", 3, "nsubj"), ("shines", "VERB", 0, "root")],
]
WORDS = [[word for word, *_ in sentence] for sentence in SENTENCES]


def train_syntax(folder):
    from stanza.models import parser, tagger

    rows = [
        "".join(
            f"{n}\t{word}\t{word}\t{tag}\t{tag}\tA=B\t{head}\t{kind}\t_\t_\n"
            for n, (word, tag, head, kind) in enumerate(words, 1)
        )
        for words in SENTENCES
    ]
    data = folder / "train.conllu"
    data.write_text("\n".join(rows * 10) + "\n")
    common = f"""
        --train_file {data} --eval_file {data} --lang en --shorthand en_tiny --save_name tiny.pt --device cpu
        --no_pretrain --no_char --hidden_dim 16 --num_layers 1 --deep_biaff_hidden_dim 16 --dropout 0 --word_dropout 0
        --optim adam --lr 0.02 --no_second_optim --max_steps 60 --eval_interval 30
        --augment_nopunct 0 --drop_initial_punct_prob 0
    """
    for module, name in ((tagger, "pos"), (parser, "depparse")):
        (folder / "en" / name).mkdir(parents=True)
        module.main([*common.split(), "--save_dir", str(folder / "en" / name)])


def train_coreference(folder, encoder):
    from stanza.models.coref.config import Config
    from stanza.models.coref.model import CorefModel

    document = {
        **{
            "document_id": "wb_tiny",
            "part_id": 0,
            "cased_words": [*WORDS[0], *WORDS[1]],
            "sent_id": [0, 0, 0, 1, 1, 1],
        },
        **{"speaker": ["_"] * 6, "word_clusters": [[0, 4]], "span_clusters": [[[0, 1], [3, 5]]]},
        "head2span": [[0, 0, 1], [4, 3, 5]],
    }
    data = folder / "coref.json"
    data.write_text(json.dumps([document] * 60))
    settings = {name: False if kind is bool else "" for name, kind in Config.__annotations__.items()}
    settings |= dict.fromkeys(["train_data", "dev_data"], str(data)) | dict.fromkeys(
        ["save_dir", "conll_log_dir"], str(folder)
    )
    settings |= dict.fromkeys(["embedding_size", "a_scoring_batch_size", "hidden_size", "rough_k"], 16)
    settings |= {
        "device": "cpu",
        "bert_model": encoder,
        "bert_window_size": 64,
        "n_hidden_layers": 1,
        "max_span_len": 8,
    }
    settings |= {
        "dropout_rate": 0.0,
        "learning_rate": 0.01,
        "train_epochs": 1,
        "plateau_epochs": 0,
        "save_name": "coref",
    }
    settings |= {"bce_loss_weight": 0.5, "sp_embedding_size": 64, "tokenizer_kwargs": {}, "max_train_len": 100}
    model = CorefModel(config=Config(**settings))
    model.train()
    model.save_weights(str(folder / "en/coref/tiny.pt"), save_optimizers=False)


@pytest.fixture(scope="module")
def models(tiny_lm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stanza")
    torch.manual_seed(0)
    train_syntax(folder)
    train_coreference(folder, tiny_lm)
    packages = {"tokenize": "tiny", "pos": "tiny", "lemma": "identity", "depparse": "tiny", "coref": "tiny"}
    english = {name: {package: {}} for name, package in packages.items()} | {"packages": {"default": packages}}
    (folder / "resources.json").write_text(json.dumps({"en": english | {"lang_name": "English"}}))
    return folder


def test_stanza_gives_heads_relations_and_chains_of_head_words(models):
    assert load_parser("stanza", str(models))([WORDS]) == [
        Parse([1, -1, 1, 4, 5, -1], ["nsubj", "root", "obj", "det", "nsubj", "root"], [[0, 4]])
    ]


def test_stanza_gets_float32_and_no_gradients_in_a_stage_that_runs_in_bf16(models, tiny_lm):
    builder = GraphBuilder(tiny_lm, PreferenceSettings(parser_model=str(models)), Gazetteer({}))
    texts, _ = index_pairs([Pair("Ivy beats Elm. The place shines.", "Ivy", "Elm")])
    [expected] = builder.graphs(texts)
    pipeline = builder.parser.pipeline
    modes = []

    def recording_pipeline(sentences):
        modes.append({"autocast": torch.is_autocast_enabled("cpu"), "gradients": torch.is_grad_enabled()})
        return pipeline(sentences)

    builder.parser.pipeline = recording_pipeline
    with bf16(torch.device("cpu")):
        [graph] = builder.graphs(texts)
    assert modes == [{"autocast": False, "gradients": False}]
    assert graph.edges.tolist() == expected.edges.tolist()


def test_a_missing_model_gives_the_download_command(models, tmp_path):
    shutil.copytree(models, tmp_path / "partial", ignore=shutil.ignore_patterns("coref"))
    with pytest.raises(PcctError, match=r"stanza\.Pipeline\('en', processors='.*coref', dir="):
        load_parser("stanza", str(tmp_path / "partial"))


def test_a_coreference_model_without_its_transformer_gives_the_command_that_fetches_it(models, tmp_path):
    shutil.copytree(models, tmp_path / "downloaded")
    file = tmp_path / "downloaded/en/coref/tiny.pt"
    saved = torch.load(file)
    saved["config"]["bert_model"] = "absent/transformer"
    torch.save(saved, file)
    with pytest.raises(PcctError, match=r"stanza\.Pipeline\('en'"):
        load_parser("stanza", str(tmp_path / "downloaded"))
