"""Follows the advice of every refusal that names a key, after which the command must work."""

# ruff: noqa: E501

import ast
import re
import shlex
from pathlib import Path

import pytest

import riemb
from riemb.text import corpus, folders
from riemb.training import memory

FILES = {
    "a.txt": "red fox red owl\nold owl old fox\n",
    "run.trec": "1 Q0 d1 1 2.0 mine\n",
    "kinds.csv": "text,kind,sort\n" + "red fox,a,a\nold owl,b,b\n" * 2 + "red,a,c\n",
    "rare.txt": "red red owl\n",
    "long.txt": "red red owl owl " + "x" * 60,
    "latin.txt": "café au lait\n".encode("latin-1"),
    "latin.vec": "über 1 0\nöber 0 1\n".encode("latin-1"),
    "cut.vec": "900 2\nred 1 0\nfox 0 1\n",
    "body.csv": "ref,body\nd2,red fox\nd4,old owl\n",
    "body.jsonl": '{"body": "red fox"}\n',
    "object.jsonl": '{"text": "red fox", "label": {"name": "a"}}\n',
    "doubt.csv": "fox,red one\nowl,old one\n",
    "both.csv": "a,red;fox\nb,old;owl\n",
    "bare.csv": "".join(f"{n % 2},red fox number {n}\n" for n in range(6)),
    "single.csv": "id,text\n" + "1,red fox\n" * 300 + "2,'old, owl'\n",
    "wiki.txt": '<doc id="1">\nred fox\n</doc>\nold owl\n',
    "twice.csv": "id,text\n1,red fox\n1,old owl\n",
    "several.jsonl": '{"text": "red fox", "label": ["a", "b"]}\n{"text": "owl", "label": ["a"]}\n'
    * 9,
    "mixed/a.txt": "red fox",
    "mixed/b.txt": "old owl",
    "mixed/c.txt": "old fox",
    "mixed/d.csv": "id,text\n1,red owl\n",
    "large/a.txt": "red fox\n" * 200,
    "spaced.txt": "1 ferry\n2 owls\n",
    "broken.txt": "1:ferry\n2:owls\nmice\n",
    "refs.csv": "ref,query\n4,ferry\n7,owls\n",
    "gaps.tsv": "1\tchain oil\n2\tferry\n4\towls\n8\tprinter\n",
    "blank.csv": "id,text\na b,red fox\n",
    "regions.csv": "text,label\n" + "red fox,NA\nold owl,EU\nred owl,US\n" * 3,
    "held.csv": "text,label,split\n" + "red fox,a,test\nold owl,b,test\nred owl,,train\n" * 3,
    "edges.csv": "child,parent\ncat,pet\ndog,pet\npet,animal\nfox,animal\n",
    "cycle.csv": "child,parent\ncat,pet\npet,cat\ndog,pet\n",
    "scores.csv": "w1,w2,score a,score b\nred,fox,1,2\nold,owl,2,1\n",
}
FUNCTIONS = "support.own_functions"
JUDGED = "task=retrieval queries=queries_ok.tsv judgments=qrels.txt"

# Words of the message | the keys of the run to train first | the command | the advice to follow.
# `-key` takes a key away, and `run:` gives the keys after it to that first run.
CASES = f"""
give three words | | analogy | a=red b=fox c=old
name what to write | | embed data.path=a.txt | output=new.safetensors
name what to write | | export | output=new.txt
name what to write | | index data.path=a.txt | output=new
name what to write | | postprocess | output=new
give a word | | induce data.path=a.txt k=1 | word=fox
give a word | model=spectahedron | senses | word=fox
give both phrase | | literalness | phrase=fox "text=red fox old owl"
give either | | neighbors | word=fox
give either | | search | text=fox
name a run folder | | neighbors word=fox checkpoint= | checkpoint=run
name the texts | | embed output=new.npy | data.path=a.txt
name the sweep's folder | data.path=label_case.csv evaluate=true | report | runs=run
these runs have no scores | data.path=label_case.csv | report runs=run | run: task=clustering evaluate=true
no validation score for | data.path=label_case.csv evaluate=true | report runs=run select=validation | run: task.validation=0.2
output names the image | data.path=label_case.csv | evaluate task=clustering output=a.png | -output format=json
is not a folder with queries | data.path=docs.jsonl | evaluate task=retrieval data.path=stray | -data.path {JUDGED}
retrieval needs queries | data.path=docs.jsonl | evaluate task=retrieval | {JUDGED}
give both queries | data.path=docs.jsonl | evaluate task=retrieval queries=queries_ok.tsv | judgments=qrels.txt
name documents by id | data.path=body.csv data.text_column=body | evaluate {JUDGED} | run: data.id_column=ref
if it counts them from 1 | data.path=docs.jsonl | evaluate {JUDGED} queries=gaps.tsv | number_queries=true
may begin with ids | | search queries=spaced.txt | data.separator=space
may begin with ids | | search queries=spaced.txt | data.format=lines
other lines begin with an id | | search queries=broken.txt | data.format=lines
may hold the queries' ids | | search queries=refs.csv | data.id_column=ref
may hold the queries' ids | | search queries=refs.csv | data.id_column=none
none is named query or text | | search queries=questions_answers.tsv | data.text_column=1
none is named query or text | | search queries=questions_answers.tsv | data.id_column=1 data.text_column=2 output=a.csv
name its encoding | | search queries=queries_latin1.tsv | data.encoding=cp1252
name its encoding | data.path=docs.jsonl | evaluate {JUDGED} queries=queries_latin1.tsv | data.encoding=cp1252
name its encoding | | train data.path=latin.txt | data.encoding=cp1252
the encoding of texts | | search queries=queries_ok.tsv encoding=cp1252 | -encoding data.encoding=cp1252
this word is not valid | | export checkpoint=latin.vec output=new.txt | encoding=cp1252
cut on purpose | | export checkpoint=cut.vec output=new.txt | limit=2
may be the score | | evaluate data.path=scores.csv | "score_column=score a"
a file of your own goes in | | evaluate data=scores.csv score_column=3 | -data data.path=scores.csv
a TREC run cannot hold | data.path=blank.csv | search queries=a.txt | output=hits.csv
needs one label for each | data.path=several.jsonl | evaluate task=classification | task=probe
needs labelled data | | train data.path=label_case.csv model=lie task=probe evaluate=true | model.with_documents=true
cannot train this run | | train engine=numba model=grassmann model.r2=17 | engine=torch
have no signed vector | model=grassmann | postprocess output=new | run: model=jose
densities need word vectors | model=grassmann | index data.path=a.txt output=new rank=2 | run: model=jose_words
add needs an index | | index data.path=a.txt output=new add=true | run: model=density
no senses; use | | senses word=fox | run: model=spectahedron
no senses; use | | export table=senses output=new.txt | run: model=spectahedron
no senses; use | | tag data.path=a.txt word=fox | run: model=spectahedron
refit needs signed senses | model=spectahedron | tag data.path=large/a.txt word=fox refit=true | run: model=senses
has no documents | model=lie | search text=fox | run: model.with_documents=true
has no documents | model=lie | export table=documents output=new.txt | run: model.with_documents=true
exists; choose another output | | export output=a.txt | overwrite=true
already holds a run | | postprocess output=run | overwrite=true
holds another run | | train output=run seed=1 | overwrite=true
is for a file in data.path | | train data.path=null data.text_column=body | data.path=body.csv
For single quotes | | train data.path=single.csv | data.quote=single
choose with data.sheet | | train data.path=two.xlsx | data.sheet=second
may be a header | | train data.path=doubt.csv data.text_column=2 | data.header=false
between its cells; choose | | train data.path=both.csv data.text_column=2 data.header=false | data.separator=,
has no header, so give | | train data.path=bare.csv data.header=false | data.text_column=2
there is no field | | train data.path=body.jsonl | data.text_column=body
which is no label | | train data.path=object.jsonl | data.label_column=label.name
Give data.text_column as a name | | train data.path=body.csv | data.text_column=body
Give data.text_column as a name | | train data.path=body.csv | data.format=lines
columns with no header | | train data.path=bare.txt | data.label_column=1 data.text_column=2
columns with no header | | train data.path=bare.txt | data.format=lines
do not pair up; data.format | | train data.path=wiki.txt | data.format=lines
holds plain files | | train data.path=mixed | data.format=files
holds plain files | | train data.path=mixed | data.format=shards
large for one document | | train data.path=large | data.format=lines
large for one document | | train data.path=large | data.format=files
read no ids with | | train data.path=twice.csv model=density | data.id_column=none
and training needs two | | train data.path=rare.txt data.min_count=2 | data.min_count=1
time(s). Lower | | train data.min_count=9 | data.min_count=1
or use another tokenizer | | train data.path=long.txt | data.min_count=2
this run needs about | | train model.dim=65536 data.path=docs.jsonl | model.dim=8
or the margins | | train model=lie manifold=euclidean optimizer.lr=1e30 optimizer.max_gradient_norm=1e30 train.epochs=5 | optimizer.lr=0.01
leaves none of the | | train model=grassmann train.sphere_epochs=1 | train.epochs=2
must be false | | train model=glove model.with_documents=true | model.with_documents=false
the senses manifold needs | | train model=senses model.with_documents=true | model.with_documents=false
model.buckets is for | | train model.buckets=16 | model.subwords=true
set model.dim for | | train model.dim=null | model.dim=8
in place of model.dim | | train model=lie manifold=spd model.dim=7 | -model.dim model.matrix_size=3
takes model.dim, not | | train model.matrix_size=3 | -model.matrix_size model.dim=8
scores words and their document | | train model=jose_words model.objective=joint_hinge | model.with_documents=true
scores words and their document | | train model=jose_words model.objective=joint_hinge | model.objective=hinge
needs scores of any size | | train model.objective=logistic | model=lie
which fitting a text needs | model.objective={FUNCTIONS}.mean_hinge | embed data.path=a.txt output=new.npy | model.objective={FUNCTIONS}.mean_hinge
give that class | model.similarity={FUNCTIONS}.Cubic | neighbors word=fox | model.similarity={FUNCTIONS}.Cubic
not one of riemb's manifolds | manifold._target_={FUNCTIONS}.Globe | neighbors word=fox | manifold._target_={FUNCTIONS}.Globe
give that function again | data.tokenizer=shlex.split | search text=fox | tokenizer=shlex.split
give that as | data.tokenizer=shlex.split | train warm_start=run | data.tokenizer=shlex.split
has no labels; name | | classify data.path=kinds.csv output=new map=false | data.label_column=kind
at least two examples | | classify data.path=kinds.csv data.label_column=sort output=new map=false | skip_rare=true
may mark the rows that have no label | | classify data.path=regions.csv output=new map=false | data.missing_label=NA
may mark the rows that have no label | | classify data.path=regions.csv output=new map=false | data.exact_labels=true
every labelled row is in the test split | | classify data.path=held.csv output=new map=false | data.split_column=none
only excludes words | model=density | search text=-fox | operators=false
cannot exclude words | | search "text=red -fox" | operators=false
a run needs its judgments | | evaluate checkpoint= task=retrieval run=run.trec | judgments=qrels.txt
say where they are | data.path=gone.txt | search text=fox method=hybrid | data.path=a.txt
which a model does not hold | | search checkpoint=listed text=fox method=hybrid | data.path=a.txt
no edge was held out | model=poincare data.path=edges.csv | evaluate task=link_prediction | run: data.hold_out=0.3
cannot have a cycle | | train model=poincare data.path=cycle.csv | data.closure=false
name the node to start | model=poincare data.path=edges.csv | ancestors | node=cat
"""
ROWS = [[cell.strip() for cell in line.split("|")] for line in CASES.strip().splitlines()]

# The table cannot hold these. They have tests of their own, except the one that needs different machines.
ELSEWHERE = (
    "keeps no text of some documents",
    "if they are really gone",
    "Choose on one benchmark and report another",
    "the sweeper needs a validation score",
    "no trial gave a score",
    "is other Wikipedia text",
    "is not a Lie group",
    "save that file as UTF-8",
    "explain is for one text",
    "the processes chose different",
    "say where it is now with encoder=",
)
# These only say what is wrong.
NO_ADVICE = (" with dim=", "so this model has no warm start")


def keys_of(text):
    return dict(word.partition("=")[::2] for word in shlex.split(text))


@pytest.fixture
def run(cli, inputs, train, monkeypatch):
    import openpyxl

    for name, content in (
        FILES | {"gone.txt": FILES["a.txt"], "bare.txt": FILES["bare.csv"]}
    ).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    book = openpyxl.Workbook()
    for sheet in book.active, book.create_sheet("second"):
        sheet.append(["id", "text"])
        sheet.append([1, "red fox"])
    book.save("two.xlsx")
    train(FILES["a.txt"].splitlines(), min_count=1, output="listed", engine="torch", epochs=1)
    monkeypatch.setattr(folders, "_SUSPECT_BYTES", 1000)
    monkeypatch.setattr(corpus, "_LONGEST_WORD", 50)
    monkeypatch.setattr(memory, "usable_memory", lambda *_: 50_000_000)
    monkeypatch.syspath_prepend(Path(__file__).parents[1])

    def run(command, keys):
        usual = "data.path=a.txt data.min_count=1 train.epochs=1 train.subsample=0 engine=torch evaluate=false"
        usual = usual if command == "train" else "checkpoint=run" * (command != "report")
        return cli(command, *(f"{key}={value}" for key, value in (keys_of(usual) | keys).items()))

    return run


@pytest.mark.parametrize(("words", "first", "command", "advice"), ROWS, ids=[r[0] for r in ROWS])
@pytest.mark.first_cases(3)
def test_the_command_works_once_its_advice_is_followed(run, words, first, command, advice):
    name, _, rest = command.partition(" ")
    keys, first = keys_of(rest), keys_of(first) | {"output": "run", "overwrite": "true"}
    assert run("train", first)[0] == 0
    Path("gone.txt").unlink()
    status, _, log = run(name, keys)
    message = log.partition("riemb: error:")[2]
    assert status == 1
    assert words in message

    changes = keys_of(advice.removeprefix("run:"))
    added = {key: value for key, value in changes.items() if key[0] != "-"}
    assert any(key.removeprefix("task.") in message for key in added)
    if advice.startswith("run:"):
        assert run("train", first | added)[0] == 0
    else:
        keys = {key: value for key, value in (keys | added).items() if f"-{key}" not in changes}
    status, _, log = run(name, keys)
    assert status == 0, log


@pytest.mark.wide
def test_a_search_works_once_its_advice_is_followed(cli, inputs):
    search = "train -m hydra/sweeper=optuna hydra.sweeper.n_trials=1 hydra.sweeper.n_jobs=1"
    search += (
        " data.path=label_case.csv model=doc2vec engine=torch train.epochs=5 train.subsample=0"
    )
    search += " optimizer.max_gradient_norm=1e30"
    wild, tame = "optimizer.lr=interval(1e29,1e30)", "optimizer.lr=interval(0.01,0.02)"
    assert "set task.validation=0.2" in cli(*search.split(), tame)[2]
    assert "lower values of optimizer.lr" in cli(*search.split(), wild, "task.validation=0.2")[2]
    assert cli(*search.split(), tame, "task.validation=0.2")[0] == 0


@pytest.mark.wide
def test_an_element_of_a_group_comes_with_the_model_that_is_advised(train):
    with pytest.raises(ValueError, match="use model=lie"):
        train().element("apple")
    assert train(model="lie", dim=None, matrix_size=3).element("apple").shape == (3, 3)


def test_no_refusal_that_advises_a_key_is_left_out():
    key = r"(?:(?:data|model|train|optimizer|task|manifold)\.[a-z_]+|[a-z_]+=)"
    advises = re.compile(
        rf"\b(set|use|with|give|name|choose|lower|raise|as in)\b[^;]*?(?<![\w.(]){key}", re.I
    )
    covered, found = [*(row[0] for row in ROWS), *ELSEWHERE, *NO_ADVICE], []
    for path in Path(riemb.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            parts = ast.walk(node) if isinstance(node, ast.Raise) else ()
            text = " ".join(str(part.value) for part in parts if isinstance(part, ast.Constant))
            found += [text] * bool(advises.search(text))
    assert len(found) > 50
    assert [text for text in found if not any(words in text for words in covered)] == []
