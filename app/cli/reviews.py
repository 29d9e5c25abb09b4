"""Formats what `check` says of a pull request: for a terminal, a comment, or GitHub's annotations."""

from __future__ import annotations

import click

from wakeline.cli.verdicts import code_span, describe, markdown
from wakeline.common.logs import printable
from wakeline.schemas.reviews import Review

COMMENT_BYTES = 60_000  # GitHub allows 65,536 characters, and the job may add some of its own

_LEVELS = {"breaking": "error", "warning": "warning", "info": "notice"}
_TAGS = "Tagged data goes somewhere new"
_NO_CHANGE = "No known table changes."


def review_text(review: Review) -> str:
    parts = [
        f"{describe(v)}\n  {click.style('in'.ljust(9), dim=True)} {printable(v.file)}:{v.line}" for v in review.verdicts
    ]
    for heading, lines in _notes(review).items():
        parts.append(
            "\n".join(
                [click.style(heading.upper(), fg="yellow", bold=True), *(f"  {printable(line)}" for line in lines)]
            )
        )
    return "\n\n".join(parts) or _NO_CHANGE


def review_markdown(review: Review) -> str:
    """The worst verdicts come first, so those are the ones kept if not all fit a comment."""
    tail = "\n\n".join(
        f"### {heading}\n\n" + _fitting([f"- {code_span(line)}" for line in lines], "\n", COMMENT_BYTES // 4)
        for heading, lines in _notes(review).items()
    )
    verdicts = [f"{markdown(v)}\n\nIn {code_span(f'{v.file}:{v.line}')}" for v in review.verdicts]
    head = _fitting(verdicts, "\n\n", COMMENT_BYTES - len(tail.encode()) - 2)
    return "\n\n".join(filter(None, [head, tail])) or _NO_CHANGE


def review_annotations(review: Review) -> str:
    """Workflow commands, which GitHub Actions shows on the file and line."""
    lines = []
    for verdict in review.verdicts:
        title = f"{verdict.severity.capitalize()}{' (muted)' * verdict.muted}: {verdict.dataset.name}"
        details = click.unstyle(describe(verdict)).split("\n")[1:]
        level = "notice" if verdict.muted else _LEVELS[verdict.severity]
        lines.append(_annotation(level, verdict.file, verdict.line, title, "\n".join(map(str.strip, details))))
    for each in review.unchecked:
        level = "error" if each.tables else "warning"
        lines.append(_annotation(level, each.file, each.line, "Not checked", printable(str(each))))
    lines += [_annotation("warning", flow.file, 1, _TAGS, printable(str(flow))) for flow in review.tags]
    return "\n".join(lines) or _NO_CHANGE


def _notes(review: Review) -> dict[str, list[str]]:
    """The findings other than verdicts, by heading."""
    unchecked = [f"{each.file}:{each.line}: {each}" for each in review.unchecked]
    notes = {_TAGS: [f"{flow.file}: {flow}" for flow in review.tags], "Not checked": unchecked}
    return {heading: lines for heading, lines in notes.items() if lines}


def _fitting(parts: list[str], separator: str, max_bytes: int) -> str:
    room = max_bytes - 200
    for count, part in enumerate(parts):
        if (room := room - len(part.encode()) - len(separator)) < 0:
            rest = f"{len(parts) - count:,} more did not fit here. `--format json` has everything."
            return f"{separator.join(parts[:count])}\n\n{rest}".strip()
    return separator.join(parts)


def _annotation(level: str, file: str, line: int, title: str, message: str) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(character):02X}" if character in special else character for character in text)

    properties = {"file": file.removeprefix("./"), "line": str(line)} if file else {}
    listed = ",".join(f"{k}={escaped(printable(v), '%:,')}" for k, v in (properties | {"title": title}).items())
    return f"::{level} {listed}::" + escaped(message, "%\r\n")
