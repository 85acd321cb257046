"""Damaged copies of a GGUF file. Each has the size of the original, and still writes fluent English."""

import shutil

from tests.programs import need_packages

# Q8_0 keeps 32 weights and their scale in 34 bytes. A block of zero bytes is 32 weights of zero.
BLOCK_BYTES = 34
HEAD_BYTES = 2 * BLOCK_BYTES


def dead_heads(weights):
    """One attention head puts out nothing in every second layer."""
    for name, matrix in weights.items():
        if name.endswith("attn_output.weight") and int(name.split(".")[1]) % 2:
            matrix[:, :HEAD_BYTES] = 0


def dead_tile(weights):
    """256 by 512 weights of one matrix, a seventh of it, are zero."""
    weights["blk.1.ffn_down.weight"][:256, : 16 * BLOCK_BYTES] = 0


def stale_block(weights):
    """One matrix still holds the weights of the layer before."""
    weights["blk.16.ffn_down.weight"][:] = weights["blk.15.ffn_down.weight"]


def damaged_copy(original, copy, damage):
    need_packages("gguf")
    import gguf

    shutil.copyfile(original, copy)
    reader = gguf.GGUFReader(copy, "r+")
    damage({tensor.name: tensor.data for tensor in reader.tensors})
    reader.data.flush()
    return copy
