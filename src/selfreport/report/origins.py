"""Where a run's questions came from. A set's name does not tell: a user's file may be called claims.csv."""

from selfreport.runs.folder import Run

# By slot: the published set that the study's own paper used.
_OF_THE_PAPER = {
    "claims": "kaiser-claims",
    "facts": "kaiser-facts",
    "declined": "arditi-declined",
    "ordinary": "arditi-ordinary",
    "protocol": "denialbench",
}


def is_default(run: Run, slot: str) -> bool:
    """Whether the slot holds its own built-in set."""
    described = run.manifest["instruments"].get(slot)
    return bool(described) and described["origin"].startswith("built-in") and described["name"] == slot


def is_users_own(run: Run, slot: str) -> bool:
    described = run.manifest["instruments"].get(slot)
    return bool(described) and described["origin"].startswith("given by the user")


def follow_the_paper(run: Run, *slots: str) -> bool:
    """Whether each asks what its paper asked, in our wording or the original. Another set may be about anything."""
    names = {slot: described["name"] for slot, described in run.manifest["instruments"].items()}
    return all(
        slot in names and names[slot] in (slot, _OF_THE_PAPER.get(slot)) and not is_users_own(run, slot)
        for slot in slots
    )
