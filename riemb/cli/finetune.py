"""Fine-tune a transformer on your own questions, so that an index finds their answers.

  riemb finetune encoder=NAME data.path=faq.csv output=runs/tuned
  riemb finetune encoder=NAME data.path=corpus.jsonl queries=queries.jsonl judgments=train.tsv output=runs/tuned

The data is a table with the columns question and answer, or a corpus with queries and judgments.
Some queries are held out, and the checkpoint that scores best on them is kept. The output is a
folder that encoder= takes. Repeat an interrupted command, and it resumes.
"""  # noqa: E501

import os
from dataclasses import asdict, dataclass, field

import riemb
from riemb.cli.arguments import parse
from riemb.cli.printing import print_table
from riemb.cli.query import TextInput
from riemb.errors import InputError
from riemb.io.settings import between, setting


@dataclass
class Training:
    epochs: int | None = setting(None, "passes over the pairs; null: 1, or more if few", between(1))
    batch_size: int = setting(24, "passages in a batch", between(2))
    lr: float = setting(1e-4, "the transformer's learning rate", between(0, 1))
    layers: int | None = setting(None, "how many upper layers learn; null: half", between(1))
    density_weight: float = setting(1.0, "of the density's loss beside the vector's", between(0))


@dataclass
class Finetune:
    encoder: str | None = setting(None, "NAME[@REVISION] on the Hub, or a folder")
    output: str | None = setting(None, "the folder to write")
    queries: str | None = setting(None, "a file of queries, if the data is a corpus")
    judgments: str | None = setting(None, "their judgments, in BEIR's form or TREC's")
    question_column: str | None = setting(None, "a table's questions; null: question or query")
    overwrite: bool = setting(False, "replace an encoder that is already there")
    device: str = setting("auto", "cpu, cuda or auto")
    seed: int = setting(0, "of the held-out queries and the batches", between(0, 2**32 - 1))
    threads: int | None = setting(None, "CPU threads; null: all", between(1, 4096))
    train: Training = field(default_factory=Training)
    data: TextInput = field(default_factory=TextInput)


def run(arguments: list[str]) -> None:
    query = parse(Finetune, arguments, __doc__)
    if not (query.encoder and query.output):
        raise InputError("finetune needs an encoder to start from, and an output folder")
    keys = {k: v for k, v in vars(query).items() if k not in ("encoder", "output", "train", "data")}
    data = query.data.like(None)
    scores = riemb.finetune(query.encoder, data, query.output, **keys, **asdict(query.train))
    if os.environ.get("RANK", "0") == "0":
        best = max(scores, key=scores.__getitem__)
        rows = [["step", "held-out nDCG@10", ""]]
        for step, score in scores.items():
            rows.append([str(step), f"{score:.4f}", "kept" if step == best else ""])
        print_table(rows)
        print(f"\nencoder: {query.output}")
