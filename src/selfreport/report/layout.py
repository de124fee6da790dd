"""Decides what of a section is seen at once, and what unfolds on demand."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from selfreport.report.blocks import Block, Browser, Checks, Figure, Notes, Section, Statement, Table

ITEMS = "Questions and replies"
_FOLDS = {"More figures": Figure, "Tables": Table | Browser, "Notes": Notes}


@dataclass(frozen=True)
class SectionLayout:
    section: Section
    shown: Sequence[Block]
    folds: dict[str, list[Block]]
    cautions: Sequence[str]
    """Those of its blocks that nothing else on the page explains."""


def with_items_last(sections: Sequence[Section]) -> tuple[list[Section], list[Browser]]:
    items = [block for section in sections for block in section.blocks if _holds_items(block)]
    rest = [
        replace(section, blocks=[block for block in section.blocks if not _holds_items(block)]) for section in sections
    ]
    return [section for section in rest if section.blocks], [item for item in items if isinstance(item, Browser)]


def _holds_items(block: Block) -> bool:
    return isinstance(block, Browser) and bool(block.items)


def laid_out(sections: Sequence[Section], caveats_given: Collection[str] = ()) -> list[SectionLayout]:
    """A section with nothing to see at once is folded whole."""
    layouts, said = [], {""}
    for section in sections:
        figures = [block for block in section.blocks if isinstance(block, Figure)]
        checks = [block for block in section.blocks if isinstance(block, Checks)]
        failed = any(row["passed"] is False for own in checks for row in own.rows)
        statements = [
            replace(
                block,
                caveats=[caveat for caveat in block.caveats if caveat not in caveats_given],
                despite_failures=failed and block.is_verdict and block.conclusive,
            )
            for block in section.blocks
            if isinstance(block, Statement)
        ]
        shown: list[Block] = [*figures[:1], *statements, *checks]
        own = dict.fromkeys(getattr(block, "caution", "") for block in section.blocks)
        cautions = [] if checks else [one for one in own if one not in said]
        said |= set(cautions)
        if not shown:
            layouts.append(SectionLayout(replace(section, folded=True), section.blocks, {}, cautions))
            continue
        rest = [block for block in section.blocks if not any(block is figure for figure in shown)]
        folds: dict[str, list[Block]] = {
            title: [block for block in rest if isinstance(block, kind)] for title, kind in _FOLDS.items()
        }
        layouts.append(
            SectionLayout(section, shown, {title: blocks for title, blocks in folds.items() if blocks}, cautions)
        )
    return layouts
