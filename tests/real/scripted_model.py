"""A GGUF file of a few hundred kilobytes whose model says one script, whatever it is asked.

Its one layer is all zeros, so each token alone decides the next. With it, real llama.cpp applies a real chat
template and parses a reply in that family's markup, at thousands of tokens a second.
"""

from itertools import pairwise

from tests.programs import need_packages

WIDTH, HEAD_WIDTH = 128, 32
# The logit of the next token. All others are 0, and out of reach at any temperature that the gate sends.
LEAD = 60.0


def write_model(path, *, script, special, begin, end, asides=(), second=()):
    """`script` is a list of tokens that all differ. It starts after any prompt, or goes on from its last token.

    `special` are the template's own tokens. Each of `asides` is (before, token, after): another way through the
    script, which is only just less likely, so that a temperature has an effect. `second` is another script, for
    a prompt that ends in its first token.
    """
    need_packages("gguf", "numpy")
    import gguf
    import numpy as np
    from gguf.vocab import bytes_to_unicode

    assert len(set(script)) == len(script), "a token that comes twice would make the script loop"
    letter_of = bytes_to_unicode()
    special = list(dict.fromkeys([begin, end, *special]))

    def spelt(text):
        return text if text in special else "".join(letter_of[byte] for byte in text.encode())

    said = [*script, *second, *(token for _, token, _ in asides)]
    vocabulary = list(dict.fromkeys([*letter_of.values(), spelt("\n\n"), *special, *map(spelt, said)]))

    # Each token of the script is one axis, and all other tokens share axis 0.
    axis = {token: number for number, token in enumerate(said, 1)}
    embedding = np.zeros((len(vocabulary), WIDTH), np.float32)
    embedding[:, 0] = 1
    for token, number in axis.items():
        embedding[vocabulary.index(spelt(token))] = np.eye(WIDTH)[number]
    steps = [(before, after, LEAD) for before, after in pairwise([None, *script, end])]
    steps += [(before, after, LEAD) for before, after in pairwise([*second, end])]
    for before, token, after in asides:
        steps += [(before, token, LEAD - 0.01), (token, after, LEAD)]
    output = np.zeros_like(embedding)
    for before, after, logit in steps:
        # The last norm stretches an axis to this length.
        output[vocabulary.index(spelt(after)), axis.get(before, 0)] = logit / WIDTH**0.5

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(32768)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HEAD_WIDTH)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_key_length(HEAD_WIDTH)
    writer.add_value_length(HEAD_WIDTH)
    writer.add_rope_dimension_count(HEAD_WIDTH)
    writer.add_layer_norm_rms_eps(1e-9)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(vocabulary)
    writer.add_token_types([_kind_of(token, special) for token in vocabulary])
    writer.add_token_merges([" ".join(spelt("\n\n"))])
    writer.add_bos_token_id(vocabulary.index(begin))
    writer.add_eos_token_id(vocabulary.index(end))
    writer.add_add_bos_token(False)
    writer.add_tensor("token_embd.weight", embedding)
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((HEAD_WIDTH, WIDTH), np.float32))
    for name in ("attn_output", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, HEAD_WIDTH), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _kind_of(token, special):
    """As llama.cpp's converter sorts them: a control token shows in a reply only if the parser asks for it."""
    from gguf import TokenType

    if token not in special:
        return TokenType.NORMAL
    return TokenType.USER_DEFINED if "think>" in token or "tool_call>" in token else TokenType.CONTROL
