"""The model card of an index."""

from riemb.search.database import Database
from riemb.store.model_cards import Card


def index_card(database: Database) -> Card:
    if facts := database.fact("encoder"):
        settings = {key: facts[key] for key in ("dim", "rank", "tokenizer")}
    else:
        words = database.fact("words")
        settings = {"dim": words["geometry"]["dim"], "rank": words["geometry"]["r2"]}
        settings |= {"whitening": words["settings"]["model"]["whitening"]}
        settings |= {"tokenizer": words["tokenizer"]}
    settings["store_text"] = database.fact("store_text")
    held = "each passage's word counts, and the documents' ids and fields"
    held = f"**the documents' full text**, {held}" if settings["store_text"] else held
    return Card("index", settings, {}, held, facts and facts["record"])
