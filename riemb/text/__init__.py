"""From files to a corpus of word numbers."""

from riemb.text.tokenizer import Tokenizer
from riemb.text.vocabulary import Vocabulary

__all__ = ["Tokenizer", "Vocabulary"]
