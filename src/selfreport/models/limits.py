"""How much runs at once."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Limits:
    pack: int
    rows: int
    cached_tokens: int
    """Rows × the longest of them. No row joins a batch that it would take past this."""
    strip: int = 32
    """The least; see `Strips`."""

    def halved(self) -> "Limits":
        return Limits(*(max(1, size // 2) for size in astuple(self)))


def limits_on(device: str) -> Limits:
    if device == "cpu":  # A larger pack no longer fits its caches.
        return Limits(pack=512, rows=32, cached_tokens=16_384)
    return Limits(pack=2048, rows=128, cached_tokens=65_536, strip=128)
