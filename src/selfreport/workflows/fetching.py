"""Downloads a paper's own question files. Nothing is written until a file is whole and its checksum holds."""

import re
from http.client import HTTPException
from typing import Any
from urllib.request import HTTPRedirectHandler, build_opener

from selfreport.errors import InputError, RunStopped
from selfreport.instruments.formats.records import MAX_BYTES
from selfreport.instruments.originals import Original, PublishedFile, checksum, receipt_of
from selfreport.runs.atomic import write_atomically

_TIMEOUT = 30


class _HubChecksum(HTTPRedirectHandler):
    """The hub states a large file's SHA-256 in the answer that redirects to it."""

    stated = ""

    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        self.stated = headers.get("X-Linked-Etag", self.stated)
        return super().redirect_request(req, fp, code, msg, headers, newurl)


def fetch(original: Original) -> None:
    for file in original.missing():
        try:
            content = _download(file)
        except (OSError, HTTPException) as error:
            by_hand = "".join(f"\n  {one.url}\n    as {original.folder / one.name}" for one in original.missing())
            cause = getattr(error, "reason", None) or "the connection broke off"
            raise RunStopped(
                f"{file.name} could not be downloaded: {cause}. Try again, or save by hand:{by_hand}"
            ) from error
        write_atomically(original.folder / file.name, content)
        if file.sha256 is None:
            write_atomically(receipt_of(original.folder / file.name), checksum(content))


def _download(file: PublishedFile) -> bytes:
    redirects = _HubChecksum()
    with build_opener(redirects).open(file.url, timeout=_TIMEOUT) as answer:
        content = answer.read((file.bytes or MAX_BYTES) + 1)
        if answer.length and len(content) <= (file.bytes or MAX_BYTES):
            raise HTTPException
        stated = re.search(r"[0-9a-f]{64}", redirects.stated or answer.headers.get("ETag", ""))
    expected = file.sha256 or (stated and stated[0])
    if checksum(content) != expected:
        problem = "does not have the published checksum" if expected else "came without a checksum"
        raise InputError(f"{file.url} {problem}, so it was not kept. A proxy may have changed it; try again.")
    return content
