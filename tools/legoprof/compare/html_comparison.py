"""The HTML comparison: the outcome, then the sections of legoprof.compare.sections."""

from legoprof.compare import sections, wording
from legoprof.compare.model import Comparison, Verdict
from legoprof.report import page


def render(comparison: Comparison) -> str:
    first, *rest = wording.summary(comparison)
    lead = [page.banner(page.join([page.tag("strong", first), " ", " ".join(rest)]),
                        serious=bool(comparison.having(Verdict.REGRESSION) or comparison.failures
                                     or comparison.vanished)),
            *map(page.banner, wording.notices(comparison)),
            *(page.banner(f"Warning: {text}", serious=True) for text in comparison.warnings)]
    found = [section for module in page.modules_of(sections)
             for section in module.render(comparison)]
    subtitle = f"{wording.side('A', comparison.a)}  →  {wording.side('B', comparison.b)}"
    return page.document("legoprof comparison", subtitle, lead, found)
