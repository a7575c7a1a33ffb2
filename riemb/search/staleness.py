"""Tells when the word vectors of an index no longer fit its documents."""

import logging
import shlex

from riemb.search.database import Database

logger = logging.getLogger(__name__)

# The vectors are stale when the tokens that came since, and have none, are this share of all.
_STALE_SHARE = 0.01


def note_change(database: Database, tokens: int, unknown: int) -> None:
    """Of the tokens that a change brought, `unknown` have no vector."""
    if (seen := database.fact("tokens")) is None:
        database.set_facts(tokens={"all": tokens, "usual": unknown / max(tokens, 1), "new": 0})
        if unknown:
            logger.info(
                "The vectors lack %s of the %s tokens, which match only exactly",
                f"{unknown:,}",
                f"{tokens:,}",
            )
        return
    seen["all"] += tokens
    seen["new"] += unknown - seen["usual"] * tokens
    database.set_facts(tokens=seen)
    if tokens and seen["new"] > _STALE_SHARE * seen["all"]:
        folder = shlex.quote(str(database.path.parent)) if database.path else "FOLDER"
        lacks_text = database.execute("SELECT 1 FROM documents WHERE text IS NULL").fetchone()
        logger.warning(
            "The word vectors are stale: %.0f%% of the tokens are new words, which match only "
            "exactly. Renew them with: riemb index output=%s renew=true%s",
            *(100 * seen["new"] / seen["all"], folder, " data.path=TEXTS" if lacks_text else ""),
        )
