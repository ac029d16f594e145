"""llama.cpp's server on loopback, with a tiny model of random weights. The schema alone makes its answers valid."""

import urllib.request
from contextlib import contextmanager, suppress

import gguf
import numpy as np
from processes import free_port, started, wait_for

_WIDTH = 32


def save_model(file):
    """It reads and writes bytes."""
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256]
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(4096)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_add_space_prefix(False)
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types(kinds)

    random = np.random.default_rng(0)
    embedding, output = random.normal(0, 0.1, (2, len(tokens), _WIDTH)).astype(np.float32)
    # A constant channel makes the model begin the JSON at once, and close a list as soon as it may.
    embedding[:, 0] = 5
    output[[tokens.index("</s>"), *(3 + byte for byte in b'{]"')], 0] = [9, 5, 6, 4]
    writer.add_tensor("token_embd.weight", embedding)
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(_WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", random.normal(0, 0.02, (_WIDTH, _WIDTH)).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return file


@contextmanager
def llama_cpp(program, folder, key):
    """Yield the server's URL."""
    port = free_port()

    def healthy():
        with suppress(OSError):
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health")
        return False

    options = ["--host", "127.0.0.1", "--port", port, "--api-key", key, "--threads", 1, "--offline", "--log-disable"]
    with started(program, "--model", save_model(folder / "tiny.gguf"), "--chat-template", "chatml", *options) as server:
        wait_for(healthy, server)
        yield f"http://127.0.0.1:{port}/v1"
