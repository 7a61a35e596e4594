"""The result of a diagnosis."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from loaderlab import draw
from loaderlab.findings.drawing import draw_report
from loaderlab.findings.finding import Finding
from loaderlab.sandbox.records import Unchecked


@dataclass(frozen=True, repr=False)
class Report(draw.Displayable):
    """What ``diagnose`` found, how much it read, and what it could not check."""

    findings: tuple[Finding, ...]  # faults, then risks, then notes
    not_checked: tuple[Unchecked, ...]
    samples_read: int  # distinct samples; for a stream, those of its longest epoch
    samples_total: int | None  # None when the dataset has no length
    seconds: float
    _blind: bool = False  # no batch was examined, or a probe crashed
    _watched: bool = False  # the samples are all those that a real run served

    @property
    def status(self) -> Literal["fault", "inconclusive", "clean"]:
        """Risks and notes do not count."""
        if any(finding.level == "fault" for finding in self.findings):
            return "fault"
        return "inconclusive" if self._blind else "clean"

    @property
    def ok(self) -> bool:
        return self.status == "clean"

    def as_dict(self) -> dict[str, Any]:
        """The report as plain values, ready for ``json.dumps``."""
        fields = {name: value for name, value in asdict(self).items() if not name.startswith("_")}
        return {"ok": self.ok, "status": self.status, **fields}

    def picture(self) -> draw.Picture:
        amounts = self.samples_read, self.samples_total, self._watched
        return draw_report(self.status, self.findings, self.not_checked, *amounts)
