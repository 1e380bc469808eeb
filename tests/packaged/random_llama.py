#!/usr/bin/env python3
"""Writes a small llama model with seeded random weights, as a GGUF file: random_llama.py FILE"""

import math
import random
import struct
import sys
from pathlib import Path

LAYERS = 2
WIDTH = 256  # The block size of llama.cpp's K quantisations.
HIDDEN_WIDTH = 512
HEADS = 4
VOCABULARY = 512
ALIGNMENT = 32

# GGUF's numbers for the types of values, of tensors and of tokens.
UINT32, INT32, FLOAT32, STRING, ARRAY = 4, 5, 6, 8, 9
F32_TENSOR, F16_TENSOR = 0, 1
NORMAL, UNKNOWN, CONTROL, BYTE = 1, 2, 3, 6


def string(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack("<Q", len(encoded)) + encoded


def array(element_type: int, elements: list[bytes]) -> bytes:
    return struct.pack("<IIQ", ARRAY, element_type, len(elements)) + b"".join(elements)


def metadata() -> dict[str, bytes]:
    tokens = {"<unk>": UNKNOWN, "<s>": CONTROL, "</s>": CONTROL}
    tokens.update({f"<0x{byte:02X}>": BYTE for byte in range(256)})
    tokens.update({f"\N{LOWER ONE EIGHTH BLOCK}t{number}": NORMAL for number in range(VOCABULARY - len(tokens))})
    sizes = {
        "context_length": 512,
        "block_count": LAYERS,
        "embedding_length": WIDTH,
        "feed_forward_length": HIDDEN_WIDTH,
        "attention.head_count": HEADS,
    }
    return {
        "general.architecture": struct.pack("<I", STRING) + string("llama"),
        **{f"llama.{name}": struct.pack("<II", UINT32, size) for name, size in sizes.items()},
        "llama.attention.layer_norm_rms_epsilon": struct.pack("<If", FLOAT32, 1e-5),
        "tokenizer.ggml.model": struct.pack("<I", STRING) + string("llama"),
        "tokenizer.ggml.tokens": array(STRING, [string(token) for token in tokens]),
        "tokenizer.ggml.scores": array(FLOAT32, [struct.pack("<f", 0)] * len(tokens)),
        "tokenizer.ggml.token_type": array(INT32, [struct.pack("<i", kind) for kind in tokens.values()]),
    }


def shapes() -> dict[str, list[int]]:
    layer = {
        "attn_norm": [WIDTH],
        **{f"attn_{part}": [WIDTH, WIDTH] for part in ("q", "k", "v", "output")},
        "ffn_norm": [WIDTH],
        "ffn_gate": [WIDTH, HIDDEN_WIDTH],
        "ffn_up": [WIDTH, HIDDEN_WIDTH],
        "ffn_down": [HIDDEN_WIDTH, WIDTH],
    }
    return {
        "token_embd": [WIDTH, VOCABULARY],
        **{f"blk.{number}.{name}": shape for number in range(LAYERS) for name, shape in layer.items()},
        "output_norm": [WIDTH],
        "output": [WIDTH, VOCABULARY],
    }


def weights(shape: list[int], generator: random.Random) -> tuple[int, bytes]:
    """A norm's are ones. A matrix's keep the variance of what it multiplies."""
    count = math.prod(shape)
    if len(shape) == 1:
        return F32_TENSOR, struct.pack("<f", 1) * count
    limit = math.sqrt(3 / shape[0])
    return F16_TENSOR, struct.pack(f"<{count}e", *(generator.uniform(-limit, limit) for _ in range(count)))


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % ALIGNMENT)


def model() -> bytes:
    generator = random.Random(1)
    header = b"GGUF" + struct.pack("<IQQ", 3, len(shapes()), len(metadata()))
    header += b"".join(string(key) + value for key, value in metadata().items())
    tensors = b""
    for name, shape in shapes().items():
        tensor_type, data = weights(shape, generator)
        header += string(f"{name}.weight")
        header += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, tensor_type, len(tensors))
        tensors += padded(data)
    return padded(header) + tensors


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(model())
