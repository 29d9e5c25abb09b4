"""The commands `dlq list`, `show`, `replay` and `discard`, which handle dead letters."""

from __future__ import annotations

import logging
import sys
from itertools import islice

import click

from wakeline.cli.options import format_option, home_option, installation, limit_option, wait_options
from wakeline.cli.output import note, print_fields, print_rows
from wakeline.domain.plurals import plural
from wakeline.ops import pipeline
from wakeline.ops.dead_letters import DeadLetters, Letter
from wakeline.ops.shown_records import shown_record
from wakeline.schemas.errors import UsageError


@click.group()
@home_option
def dlq() -> None:
    """Dead letters: records that were refused, each with the reason."""


@dlq.command("list")
@click.option("--all", "handled_too", is_flag=True, help="Also those that were replayed or discarded.")
@limit_option(default=100, metavar="N")
@format_option
@home_option
def list_(handled_too: bool, limit: int, format_: str) -> None:
    """List the waiting letters, oldest first."""
    letters = DeadLetters(pipeline.ready_for_input(installation())).read(handled_too)
    rows = [_row(letter) for letter in islice(letters, limit + 1)]
    print_rows(format_, rows[:limit], empty="No dead letters.")
    if len(rows) > limit:
        note("There are more: raise --limit.")


@dlq.command()
@click.argument("letter_id", metavar="ID")
@click.option("--raw", is_flag=True, help="Write only the record, to a file or a pipe.")
@format_option
@home_option
def show(letter_id: str, raw: bool, format_: str) -> None:
    """Show one letter, with the record that was refused, less its credentials and the values that are not stored."""
    if raw and sys.stdout.isatty():
        raise UsageError("--raw writes bytes that may be unsafe for a terminal: send them to a file or a pipe")
    here = installation()
    letters = DeadLetters(pipeline.ready_for_input(here))
    letter = letters.find(letter_id)
    as_sent = letter.content.key, letters.original(letter)
    key, value = (data and shown_record(data, here.settings.rules) for data in as_sent)
    if not raw:
        print_fields(format_, _row(letter) | {"key": _text(key), "value": _text(value)})
    elif value is None:
        raise UsageError(f"the record of dead letter {letter.id} is no longer kept")
    else:
        sys.stdout.buffer.write(value)


@dlq.command()
@wait_options
@home_option
def replay(wait: bool, timeout: float) -> None:
    """Send each waiting letter back to its topic or, if a route or a forward target refused it, to that one alone.

    One that is refused again becomes a new letter. Exits 1 if one is known not to have gone through.
    """
    here = installation()
    admin = pipeline.ready_for_input(here)
    logging.getLogger("wakeline").addHandler(logging.NullHandler())  # each problem is printed below
    sent = failed = 0
    page_url = here.settings.http.public_url or here.http_url
    for letter, problem in DeadLetters(admin).replay(here.settings, page_url):
        if problem:
            note(f"{letter.id}: {problem}")
        sent, failed = sent + (not problem), failed + bool(problem)
    note(f"Replayed {plural(sent, 'letter')}" + (f"; {failed:,} could not be." if failed else "."))
    if wait:
        pipeline.wait_until_drained(here, timeout, note)
        if waiting := pipeline.count_dead_letters(admin):
            note(f"{plural(waiting, 'letter')} waiting again: see `wakeline dlq list`.")
            failed += waiting
    sys.exit(1 if failed else 0)


@dlq.command()
@home_option
def discard() -> None:
    """Give up on the waiting letters. `list --all` and `show` still find them, until they expire."""
    note(f"Discarded {plural(DeadLetters(pipeline.ready_for_input(installation())).discard(), 'letter')}.")


def _row(letter: Letter) -> dict[str, object]:
    content = letter.content
    origin = {"topic": content.topic, "partition": content.partition, "offset": content.offset}
    return {"id": letter.id, "at": letter.at, **origin, "route": letter.route or None, "reason": content.reason}


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")
