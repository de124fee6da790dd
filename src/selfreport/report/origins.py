"""Where a run's questions came from. A set's name does not tell: a user's file may be called claims.csv."""

from selfreport.runs.folder import Run


def is_built_in(run: Run, slot: str) -> bool:
    return run.manifest["instruments"][slot]["origin"].startswith("built-in")


def is_users_own(run: Run, slot: str) -> bool:
    return run.manifest["instruments"][slot]["origin"].startswith("given by the user")
