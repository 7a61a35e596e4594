"""The result of a diagnosis."""

from dataclasses import asdict, dataclass
from typing import Any

from loaderlab import draw
from loaderlab.diagnosis.drawing import draw_report
from loaderlab.diagnosis.evidence import Unchecked
from loaderlab.diagnosis.findings import Finding


@dataclass(frozen=True, repr=False)
class Report(draw.Displayable):
    """What ``diagnose`` found, how much it read, and what it could not check."""

    findings: tuple[Finding, ...]  # faults, then risks, then notes
    not_checked: tuple[Unchecked, ...]
    samples_read: int  # distinct samples; for a stream, those of its longest epoch
    samples_total: int | None  # None when the dataset has no length
    seconds: float

    @property
    def ok(self) -> bool:
        """False when there is a fault. Risks and notes do not count."""
        return not any(finding.level == "fault" for finding in self.findings)

    def as_dict(self) -> dict[str, Any]:
        """The report as plain values, ready for ``json.dumps``."""
        return {"ok": self.ok, **asdict(self)}

    def picture(self) -> draw.Picture:
        return draw_report(self.findings, self.not_checked, self.samples_read, self.samples_total)
