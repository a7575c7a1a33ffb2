"""What `ancestors` and `descendants` share."""

from dataclasses import dataclass

from riemb.cli.arguments import parse
from riemb.cli.printing import print_table
from riemb.cli.query import Query
from riemb.errors import InputError
from riemb.io.settings import between, setting


@dataclass
class Relatives(Query):
    node: str | None = setting(None, "the node to start from")
    k: int = setting(10, "how many to list", between(1))


def print_relatives(arguments: list[str], manual: str | None, method: str) -> None:
    query = parse(Relatives, arguments, manual)
    if query.node is None:
        raise InputError("name the node to start from, with node=NAME")
    found = getattr(query.load(), method)(query.node, query.k)
    print_table((node, f"{score:.4f}") for node, score in found)
