"""nxcc.check(), and its report as objects that print well."""
from __future__ import annotations

import html
import json
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ._command import StrPath, run_nxcc, build_flags, make_temp_directory
from ._model import Model, get_model_path

MAX_PRINTED_SITES = 3


@dataclass(frozen=True, repr=False)
class Finding:
    """A construct that the target rejects or may miscompile. `json` has every key."""

    severity: str
    rule: str
    code: str | None
    cause: str
    remedy: str | None
    count: int
    sites: Sequence[Mapping[str, Any]]
    json: Mapping[str, Any]

    @classmethod
    def from_json(cls, finding: Mapping[str, Any]) -> Finding:
        return cls(finding["severity"], finding["rule"], finding["code"], finding["cause"],
                   finding["remedy"], finding["count"], finding["sites"], finding)

    def places(self) -> list[str]:
        lines = [", ".join(str(site[key]) for key in ("instruction", "op_name", "source")
                           if site.get(key)) for site in self.sites[:MAX_PRINTED_SITES]]
        extra = self.count - len(lines)
        return lines + [f"and {extra} more"] * (extra > 0 and bool(lines))

    def heading(self) -> str:
        allowed = "allowed " if self.json.get("allowed") else ""
        return f"{allowed}{self.severity} [{self.code or self.rule}]"

    def __repr__(self) -> str:
        lines = [f"{self.heading()}: {self.cause}",
                 *(f"at {location}" for location in self.places())]
        return "\n  ".join(lines + [f"remedy: {self.remedy}"] * bool(self.remedy))


class Report:
    """The result of `nxcc check`; truthy if the model passes. `json` has every key."""

    def __init__(self, response: Mapping[str, Any]) -> None:
        self.json = response
        self.ok: bool = response["ok"]
        self.findings = [Finding.from_json(finding) for finding in response["findings"]]

    def __bool__(self) -> bool:
        return self.ok

    def verdict(self) -> str:
        counts = ", ".join(
            f"{self.json[argument + 's']} {argument}{'s' * (self.json[argument + 's'] != 1)}"
            for argument in ("error", "warning"))
        outcome = "passes" if self.ok else "fails"
        return f"{self.json['module']} {outcome} for {self.json['target']}: {counts}"

    def __repr__(self) -> str:
        return "\n".join([*map(repr, self.findings), self.verdict()])

    def _repr_html_(self) -> str:
        def row(tag: str, *cells: Sequence[str]) -> str:
            return "<tr>" + "".join(
                f'<{tag} style="text-align:left">{"<br>".join(map(html.escape, lines))}</{tag}>'
                for lines in cells) + "</tr>"

        rows = "".join(row("td", [f.heading()], [f.cause], f.places(), [f.remedy or ""])
                       for f in self.findings)
        heading = row("th", ["Finding"], ["Cause"], ["Where"], ["Remedy"])
        table = f"<table>{heading}{rows}</table>" if rows else ""
        return f"<p><b>{html.escape(self.verdict())}</b></p>{table}"


def check(model: Model, *, target: str, allow: Sequence[str] = (), flags: Sequence[StrPath] = (),
          **options: object) -> Report:
    """Returns all findings for `model` on `target`. Raises Error only if `model` is unreadable."""
    rules = allow if isinstance(allow, str) else ",".join(allow)
    arguments = build_flags(flags, {"target": target, "allow": rules or None, **options})
    with make_temp_directory() as directory:
        command_result = run_nxcc(["check", get_model_path(model, directory), "--json", *arguments],
                                  directory)
    finished = command_result.report.get("ending") in ("success",
                                                       "failure") and command_result.output
    response = json.loads(command_result.output) if finished else {}
    if response.get("module") is None:
        raise command_result.to_error()
    return Report(response)
