"""A transformer with random weights, which reads 48 tokens at once."""

import string

import torch

WIDTH, WINDOW = 32, 48
_WORDS = """apple pear plum fig lime peach grape cafe iron zinc lead gold tin copper steel brass cat
dog horse cow goat wolf bear fox the of query passage"""


def save_tiny_transformer(folder, seed=0):
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = [*string.ascii_lowercase, *string.digits]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ":", *_WORDS.split(), *letters]
    tokens += [f"##{letter}" for letter in letters]
    vocabulary = {token: at for at, token in enumerate(tokens)}
    BertTokenizer(vocab=vocabulary, model_max_length=WINDOW).save_pretrained(folder)
    shape = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": WIDTH}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = BertModel(BertConfig(vocab_size=len(tokens), hidden_size=WIDTH, **shape))
    model.embeddings.word_embeddings.weight.data *= 5  # so that a word outweighs its position
    model.save_pretrained(folder)
    return folder
