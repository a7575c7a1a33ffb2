"""The `riemb` command. Each command is a module with a `run(arguments)` function."""

import io
import logging
import os
import sys
from importlib import import_module

from riemb.cli.startup import quick_imports
from riemb.errors import UserError
from riemb.io.terminal import printable, printable_lines
from riemb.runtime.public import __version__

_GROUPS = {
    "Train and evaluate": {
        "train": "train embeddings, score them and write a run folder",
        "evaluate": "score a model on word, sentence or document tasks",
        "report": "turn a sweep into tables and figures",
        "embed": "embed new documents with a trained model",
        "map": "draw a model's documents, words or nodes",
        "export": "write vectors for gensim, NumPy or TensorBoard",
    },
    "Search": {
        "index": "make documents searchable, and keep the index up to date",
        "search": "find the documents that answer a query",
        "finetune": "tune a transformer on your own questions and answers",
    },
    "Classify and cluster": {
        "classify": "train a classifier on a table's labelled rows, and predict the other rows",
        "cluster": "group texts without labels, with keywords and a map",
        "predict": "predict the labels or clusters of new rows",
    },
    "Explore a hierarchy": {
        "ancestors": "list the nodes above a node",
        "descendants": "list the nodes below a node",
    },
    "Explore words": {
        "neighbors": "list the nearest words, nodes or documents",
        "analogy": "answer: a is to b as c is to ?",
        "senses": "show a word's senses",
        "tag": "tag each use of a word with its sense",
        "induce": "find a word's senses in a corpus, with any word vectors",
        "literalness": "score how literally a sentence uses a phrase",
        "postprocess": "make word vectors more isotropic (all-but-the-top)",
    },
}
_COMMANDS = [name for group in _GROUPS.values() for name in group]


def main(arguments: list[str] | None = None) -> None:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help", "help"):
        print(_usage())
        return
    if command == "--version":
        print(f"riemb {__version__}")
        return
    if command not in _COMMANDS:
        sys.exit(f"riemb: unknown command {command!r}; the commands are {', '.join(_COMMANDS)}")

    log_to_stderr()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that are not UTF-8
    try:
        with quick_imports():
            import_module(f"riemb.cli.{command}").run(rest)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has what it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("riemb: interrupted", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if os.environ.get("RIEMB_TRACEBACK") or (message := explain(error)) is None:
            raise
        print(f"riemb: error: {message}", file=sys.stderr)
        sys.exit(1)


def explain(error: Exception) -> str | None:
    """The message for an error that the user can fix; None for a bug."""
    if isinstance(error, UserError):
        return printable_lines(str(error.args[0]))
    # The system's refusals are no bugs either. torch's goes by name, as torch may not be loaded.
    is_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    if is_memory or (isinstance(error, OSError) and error.errno is not None):
        return str(error) or "out of memory"
    return None


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def log_to_stderr() -> None:
    logger = logging.getLogger("riemb")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(logging.INFO)
    logger.disabled = False


def _usage() -> str:
    groups = (
        "\n".join([f"{title}:", *(f"  {name:<13}{summary}" for name, summary in group.items())])
        for title, group in _GROUPS.items()
    )
    opening = "usage: riemb COMMAND [key=value ...]", "Text embeddings on Riemannian manifolds."
    return "\n\n".join([*opening, *groups, "riemb COMMAND --help lists a command's keys."])
