"""Make word vectors more isotropic by all-but-the-top: remove their mean and top components.

  riemb postprocess checkpoint=glove.txt components=2 output=runs/glove-isotropic

The result is a run folder of word vectors alone, which every other command opens.
"""

from dataclasses import dataclass

import riemb
from riemb.cli.arguments import parse
from riemb.cli.printing import print_scores
from riemb.cli.query import Writer
from riemb.io.outputs import check_folder_name
from riemb.io.settings import between, setting


@dataclass
class Postprocess(Writer):
    components: int | None = setting(
        None, "principal components to remove; null: about d / 100, and at least one", between(0)
    )


def run(arguments: list[str]) -> None:
    query = parse(Postprocess, arguments, __doc__)
    output = query.target("FOLDER")

    check_folder_name(output)
    before = query.load()
    after = riemb.all_but_the_top(before, query.components)
    after.save(query.output, overwrite=query.overwrite)
    print_scores("vectors", {"before": riemb.isotropy(before), "after": riemb.isotropy(after)})
    print(f"run folder: {query.output}")
