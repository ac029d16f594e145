"""Loading pretrained models, and adapting what transformers gives."""

import copy
import os
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any

import huggingface_hub
import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn

from pcct_ray.models.hub import REVISIONS, Role, fetching, hub_options
from pcct_ray.models.tokens import Tokens, token_limit

_CLASSES = {"encoder": "AutoModel", "masked-lm": "AutoModelForMaskedLM", "nli": "AutoModelForSequenceClassification"}
_LOADING_ERRORS = (OSError, ValueError, SafetensorError)


def best_device() -> torch.device:
    # torch looks for cards only once, which may have been before they were hidden from this worker.
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    if not is_hidden and torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("cpu")


def load_pretrained(name: str, role: Role) -> tuple[Any, Tokens]:
    """Return a model, on the CPU in float32 and ready to evaluate, and its tokenizer."""
    # With kernels, training on a GPU would download compiled code from the hub, and run it.
    model = _load(_CLASSES[role], name, dtype=torch.float32, use_kernels=False).eval()
    if model.config.model_type == "deberta-v2" and getattr(model.config, "relative_attention", False):
        for layer in model.base_model.encoder.layer:
            layer.attention.self.forward = partial(_attend_to_reachable_positions, layer.attention.self)
    return model, load_tokens(name)


def load_generator(name: str, precision: str) -> tuple[Any, Tokens]:
    """Return a model that writes text, and its tokenizer. For int8 the weights stay as stored, to be quantised."""
    dtype = {"float32": torch.float32, "bf16": torch.bfloat16, "int8": "auto"}[precision]
    class_name = "AutoModelForSeq2SeqLM" if _load("AutoConfig", name).is_encoder_decoder else "AutoModelForCausalLM"
    model = _load(class_name, name, dtype=dtype, use_kernels=False).eval()
    for module in model.modules():
        if type(module).__name__ == "NewGELUActivation":  # torch's own GELU is one operation, and this is eight.
            module.forward = partial(nn.functional.gelu, approximate="tanh")
    return model, load_tokens(name)


def load_sentence_transformer(name: str) -> tuple[Any, Tokens]:
    """Return an embedding model with its own pooling, on the CPU in float32, and its tokenizer."""
    from sentence_transformers import SentenceTransformer  # It takes seconds to import, and few stages need it.

    tokens = load_tokens(name)
    options = hub_options(name)
    # Without modules.json the library assumes mean pooling, which is known to be right only for the default models.
    if options and name not in REVISIONS and not huggingface_hub.try_to_load_from_cache(name, "modules.json"):
        options["local_files_only"] = False
    options["model_kwargs"] = {"dtype": torch.float32, "use_kernels": False}
    with fetching(name, _LOADING_ERRORS):
        return SentenceTransformer(name, device="cpu", **options).eval(), tokens


def load_tokens(name: str) -> Tokens:
    tokenizer = _load("AutoTokenizer", name)
    positions = getattr(_load("AutoConfig", name), "max_position_embeddings", None)
    return Tokens(tokenizer, token_limit(positions, tokenizer.model_max_length))


def freeze_lower_layers(encoder: Any, share: float) -> None:
    """Train only the top of the encoder. Steps are cheaper, and words that the sample lacks keep their meaning."""
    encoder.get_input_embeddings().requires_grad_(False)
    layer_count = encoder.config.num_hidden_layers
    for module in encoder.modules():
        if isinstance(module, nn.ModuleList) and len(module) == layer_count:
            encoder.requires_grad_(False)
            module[int(share * layer_count) :].requires_grad_(True)
            return


def word_logits(masked_lm: Any, batch: Mapping[str, Tensor], positions: Tensor) -> Tensor:
    """Return the logits over the vocabulary at `positions`, without paying for those of the other positions."""
    caller = threading.get_ident()

    def keep_positions(_module: Any, _args: Any, output: Any) -> Any:
        if threading.get_ident() == caller:  # Another thread may be running the same model, with a hook of its own.
            output.last_hidden_state = output.last_hidden_state[positions][None]
        return output

    with masked_lm.base_model.register_forward_hook(keep_positions):
        return masked_lm(**batch).logits[0]


def _load(class_name: str, name: str, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with fetching(name, _LOADING_ERRORS):
        return getattr(transformers, class_name).from_pretrained(name, **hub_options(name), **options)


def _attend_to_reachable_positions(
    attention: Any, hidden: Tensor, *args: Any, rel_embeddings: Tensor, **kwargs: Any
) -> Any:
    """Run DeBERTa's attention on the 2n relative positions that a text of n tokens can reach.

    The result is the same as with all 512, whose projection takes most of the model's time on a sentence.
    """
    middle = len(rel_embeddings) // 2
    reach = min(hidden.shape[1], middle)
    # The copy shares the weights. Setting the size on the layer itself would change it for other threads too.
    trimmed = copy.copy(attention)
    trimmed.pos_ebd_size = reach
    reachable = rel_embeddings[middle - reach : middle + reach]
    return type(attention).forward(trimmed, hidden, *args, rel_embeddings=reachable, **kwargs)
