"""Loading pretrained models."""

import os
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from pcct_ray.models.hub import REVISIONS, Role, hub_options, unavailable
from pcct_ray.models.tokens import Tokens, token_limit

_CLASSES = {"encoder": "AutoModel", "masked-lm": "AutoModelForMaskedLM", "nli": "AutoModelForSequenceClassification"}


def best_device() -> torch.device:
    # torch looks for cards only once, which may have been before they were hidden from this worker.
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    return torch.device("cuda" if not is_hidden and torch.cuda.is_available() else "cpu")


def load_pretrained(name: str, role: Role) -> tuple[Any, Tokens]:
    """The model, on the CPU in float32 and ready to evaluate, and its tokenizer."""
    # With kernels, training on a GPU would download compiled code from the hub, and run it.
    model = _fetch(_CLASSES[role], name, dtype=torch.float32, use_kernels=False).eval()
    if model.config.model_type == "deberta-v2" and getattr(model.config, "relative_attention", False):
        for layer in model.base_model.encoder.layer:
            layer.attention.self.register_forward_pre_hook(_reachable_positions_only, with_kwargs=True)
    return model, load_tokens(name, model.config)


def load_generator(name: str, dtype: torch.dtype) -> tuple[Any, Tokens]:
    """Return a model that writes text, either encoder-decoder or decoder-only, and its tokenizer."""
    config = _fetch("AutoConfig", name)
    kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    return _fetch(kind, name, dtype=dtype, use_kernels=False).eval(), load_tokens(name, config)


def load_sentence_transformer(name: str) -> tuple[Any, Tokens]:
    """Return an embedding model with its own pooling, on the CPU in float32, and its tokenizer."""
    from sentence_transformers import SentenceTransformer  # It takes seconds to import, and few stages need it.

    tokens = load_tokens(name)
    # The default embedders are mean-pooled, which is what the library assumes if it finds no list of modules.
    options = hub_options(name) if name in REVISIONS else hub_options(name, "modules.json")
    options["model_kwargs"] = {"dtype": torch.float32, "use_kernels": False}
    try:
        return SentenceTransformer(name, device="cpu", **options).eval(), tokens
    except (OSError, ValueError, SafetensorError) as error:
        raise unavailable(name, error) from error


def load_tokens(name: str, config: Any = None) -> Tokens:
    tokenizer = _fetch("AutoTokenizer", name)
    positions = getattr(config or _fetch("AutoConfig", name), "max_position_embeddings", None)
    return Tokens(tokenizer, token_limit(positions, tokenizer.model_max_length))


def _fetch(kind: str, name: str, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(name, **hub_options(name), **options)
    except (OSError, ValueError, SafetensorError) as error:
        raise unavailable(name, error) from error


def freeze_lower_layers(encoder: Any, share: float) -> None:
    """Train only the top of the encoder. Steps are cheaper, and words that the sample lacks keep their meaning."""
    encoder.get_input_embeddings().requires_grad_(False)
    count = encoder.config.num_hidden_layers
    layers = next((m for m in encoder.modules() if isinstance(m, torch.nn.ModuleList) and len(m) == count), None)
    if layers is not None:
        encoder.requires_grad_(False)
        layers[int(share * count) :].requires_grad_(True)


def _reachable_positions_only(attention: Any, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
    """DeBERTa projects all 512 relative positions for every text, which takes most of its time on a sentence.

    A text of n tokens reaches only the middle 2n, so leaving the others out changes no result.
    """
    middle = len(kwargs["rel_embeddings"]) // 2
    attention.pos_ebd_size = reach = min(args[0].shape[1], middle)
    return args, kwargs | {"rel_embeddings": kwargs["rel_embeddings"][middle - reach : middle + reach]}
