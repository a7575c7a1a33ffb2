"""A run is pickled in its stored format, so that the pickle names none of riemb's inner modules."""

from pathlib import Path
from typing import Any

from riemb.config.custom import CustomCode
from riemb.store import contents as stored
from riemb.store.migration import migrate_manifest, migrate_pickle
from riemb.store.run import Run
from riemb.store.run_files import check_version

_ORIGIN = Path("the pickled model")


def pickled_state(run: Run) -> dict[str, Any]:
    """The tensors keep their device and precision."""
    return {
        "contents": stored.contents_of(run),
        "custom": stored.custom_code(run.geometry, run.tokenizer, run.custom)._asdict(),
        "frozen": [name for name, weight in run.named_parameters() if not weight.requires_grad],
    }


def unpickled_run(state: dict[str, Any]) -> Run:
    if "contents" in state:
        contents, custom = dict(state["contents"]), CustomCode(**state["custom"])
        check_version(contents[stored.MANIFEST]["format_version"], _ORIGIN)
        contents[stored.MANIFEST] = migrate_manifest(contents[stored.MANIFEST], [])
    else:
        contents = dict(zip((stored.MANIFEST, stored.TENSORS), migrate_pickle(state), strict=True))
        contents |= {stored.VOCABULARY: state["vocabulary"].words, stored.LOG: state["log"]}
        contents[stored.DOCUMENTS] = state["_annotations"].columns()
        contents[stored.METRICS] = state["metrics"]
        given = CustomCode(objective=state.get("_objective"))
        custom = stored.custom_code(state["geometry"], state["tokenizer"], given)
    return stored.run_of(contents, custom, _ORIGIN)
