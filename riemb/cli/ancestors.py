"""List a node's ancestors, by a model that was trained on edges.

riemb ancestors checkpoint=runs/taxonomy node=dog.n.01 k=5
"""

from riemb.cli.relatives import print_relatives


def run(arguments: list[str]) -> None:
    print_relatives(arguments, __doc__, "ancestors")
