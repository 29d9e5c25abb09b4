"""Takes the values out of an error's message or stack trace, and leaves the names that explain it.

Quoted text is a value unless the words around it show that it is a name. The rest is by the formats of the drivers
that quote statements, parameters and rows in other ways.
"""

from __future__ import annotations

import re

from wakeline.domain.credentials import HIDDEN, without_secrets
from wakeline.domain.sql.literals import mask_literals, without_bare_secrets

# What follows each of these is a value, up to the end of its line.
_BEFORE_ROW = (
    r"duplicate key value is |dup key: |Row Values: |Original Line: |processing row |columns, got \d+: |input_value="
    r"|(?:Bad|Invalid) \w+ value: |cannot be cast to [^\n:]{1,40}: |(?:unable to parse|Unknown string format): "
    r"|query argument \$\d+: |\n - \S{1,99} : "
    r"|Invalid (?:date|time|timestamp|datetime)(?: string)?: |For input string: |Malformed records?[^\n:]{0,80}: "
    r"|invalid input (?:syntax|value) for [^\n:]{1,99}: |COPY [^\s,]{1,199}, line \d+(?:, column [^\n:]{1,99})?: "
    r"|JSON data, line \d+: |parameter \$\d+ = |\n[ :]{0,99}[+:]- "
)
# What follows each of these is a row in brackets, whose text may have several lines.
_BEFORE_BRACKETS = r"\)=|[Ff]ailing row contains |row with column values "
# A request's path and parameters hold ids and tokens. In other addresses only the parameters do.
_BEFORE_WORD = r"\b(?:for|with) url: (?:https?://[^/\s]{1,300})?/|(?<=[\w/])\?(?=[\w.-]{1,99}=)"
_AFTER_KEY = r" (?:already exists|is not present|is still referenced|is duplicated|conflicts with)"
_PART = re.compile(
    r"(?s)(?P<line>\bLINE \d{1,9}: )(?P<line_sql>[^\n]*)(?:\n *\^)?"
    r"|(?P<head>\[SQL: |\bQUERY: |\bSTATEMENT: |== SQL[^\n=]{0,60} ==\n|failed on sql '|SQL statement \")"
    r"(?P<sql>.*?)(?P<tail>(?<![\s(=,|])': |\"\n|(?=\]\n[\[(]|\]?\Z|\n[A-Z]{4,9}: ))"
    r"|(?P<parameters>\[parameters: ).*?(?=\]\n[\[(]|\]?\Z)"
    r"|(?P<near>to use near ').*?(?P<at_line>' at line \d|\Z)"  # MySQL quotes the rest of the statement as it is
    rf"|(?P<row>{_BEFORE_ROW})[^\n]*?(?={_AFTER_KEY}|\n|\Z)"
    rf"|(?P<brackets>{_BEFORE_BRACKETS})\(.*?(?:\)\.?(?={_AFTER_KEY}|\n|\Z)|\Z)"
    rf"|(?P<word>{_BEFORE_WORD})[^\s'\"]+"
    r"|(?P<other_quote>[«»“„]|(?<=could not parse )`)[^\n]*?(?P<other_close>[«»”“`]|(?=\n)|\Z)"
    r"|(?P<dollars>\$\w{0,63}\$).*?(?:(?P=dollars)|\Z)"
    # An apostrophe opens nothing, and a quote within a word or after an operator closes nothing.
    r"|(?<=\w)'(?:t|s|re|ve|ll|d|m)\b|(?<=[a-z]s)'(?= )"
    r"|(?P<quote>['\"])(?P<quoted>.*?)(?P<close>(?<![\s(=,])(?P=quote)(?=[\s,.;:?!)\]}>@\"\\]|'(?![\w'])|\Z)|\Z)"
    r"|(?<![\w.+:/-])(?P<address>[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[a-zA-Z]{2,24}\b)"
)
_NAME = re.compile(r"""[\w$#./:<>*\[\]"`?-]{1,300}(?: [\w()-]{1,60}){0,4}""")
_BEFORE_NAME = re.compile(
    r"(?i)(?:\b(?:columns?|tables?|relation|view|schema|database|catalog|constraint|index|field|identifier|object|type"
    r"|function|attribute|module|named|argument|file|directory|path|model|source|task|dag|role|host|server (?:at|on)"
    r"|for key|(?:column|object|host) name|conn_id|cannot resolve|did you mean|bindings|KeyError)[\s:(]{0,3}"
    r"|Index\(\[|\b(?:dtype|host)=|\b(?:columns?|fields?|among): ?\[)\Z"
)
_AFTER_NAME = re.compile(
    r"""(?:, '[^']*')*\] not (?:in index|found in axis)| object\b| is not defined|(?:\."[^"]*")*: invalid identifier"""
)
_CLAUSE = re.compile(r"field list|\w+ clause")
_BEFORE_MESSAGE = re.compile(r"(?:\((?:\d+|'\w{5}'), |(?:Error|Exception)\(|KeyError: |\bmessage=)\Z")
_KEYWORD = re.compile(r"[A-Z]{1,12}|[a-z]{1,12}")
_MAX_DEPTH = 3
_GAP = "…"


def without_values(text: str) -> str:
    """The text with *** for its statements' literals, their parameters, the values of rows, and credentials."""
    return without_secrets(without_bare_secrets(_masked(text, 0), HIDDEN))


def failure_summary(job: str, error: str) -> str:
    return f"{job} failed" + (f": {reason_of(error)}" if error else ", and reported no error")


def reason_of(error: str) -> str:
    """The line that says what went wrong: the first, or in a Python traceback the one after its last frame."""
    lines = error.strip().splitlines() or [""]
    if lines[0].endswith("Traceback (most recent call last):"):
        last_frame = max((at for at, line in enumerate(lines) if line.lstrip(" |").startswith('File "')), default=0)
        margin = len(lines[last_frame]) - len(lines[last_frame].lstrip(" |"))
        rest = (line for line in lines[last_frame + 1 :] if line[: max(margin, 1)].strip(" |") not in ("", _GAP))
        return next(rest, lines[0]).lstrip(" |")[:300]
    return lines[0][:300]


def shortened(error: str, most: int) -> str:
    """Without its middle, if it is too long. Java gives the reason first, and Python last."""
    half = (most - 3) // 2
    return error if len(error) <= most else f"{error[:half]}\n{_GAP}\n{error[-half:]}"


def _masked(text: str, depth: int) -> str:
    last_name = -9  # where the last name ended, since a list of names goes on

    def replaced(part: re.Match[str]) -> str:
        nonlocal last_name
        if not part["quote"]:
            return _unquoted_part(part)
        before, after = text[max(0, part.start() - 60) : part.start()], text[part.end() : part.end() + 500]
        content, is_all = part["quoted"], not (before or after)  # as the message of a KeyError is
        in_list = part.start() - last_name < 3 and text[last_name : part.start()] in (", ", ",", ".")
        is_name = _NAME.fullmatch(content) and (is_all or in_list or _is_name(content, before, after))
        if part["close"] and (is_name or (before.endswith("near ") and content in "(),;")):
            last_name = part.end()
            return part[0]
        is_message = " " in content and depth < _MAX_DEPTH and (is_all or _BEFORE_MESSAGE.search(before))
        return part["quote"] + (_masked(content, depth + 1) if is_message else HIDDEN) + part["close"]

    return _PART.sub(replaced, text)


def _unquoted_part(part: re.Match[str]) -> str:
    if part["line"]:
        sql = _fragment(part["line_sql"])
        return part[0] if sql == part["line_sql"] else part["line"] + sql  # the caret below would point elsewhere
    if part["head"]:
        return part["head"] + mask_literals(part["sql"], "") + part["tail"]
    if lead := next(filter(None, part.group("parameters", "row", "brackets", "word", "near", "other_quote")), ""):
        return lead + HIDDEN + (part["at_line"] or part["other_close"] or "")
    return HIDDEN if part["dollars"] or part["address"] else part[0]


def _is_name(content: str, before: str, after: str) -> bool:
    if before.endswith("near "):  # the token that a parser stopped at, which may be a password without quotes
        return _KEYWORD.fullmatch(content) is not None
    is_clause = before.endswith(" in ") and _CLAUSE.fullmatch(content)
    is_state = len(content) == 5 and after.startswith((", '[", ', "['))  # an ODBC driver's SQLSTATE
    return bool(is_clause or is_state or _AFTER_NAME.match(after) or _BEFORE_NAME.search(before))


def _fragment(sql: str) -> str:
    """One line of a statement, or the middle of one. It may start within a string, which its first quote then ends."""
    start, quote, rest = sql.partition("'")
    opens = re.search(r"(?i)(?:[\s(,=<>|\[]|\b[benx]|\A)\Z", start[-2:]) and not re.match(r"[\s,);:]|\Z", rest)
    if quote and not opens and not (rest.count("'") % 2 and rest[:1] in "' " and not start.startswith("...")):
        return f"{HIDDEN}'{mask_literals(rest, '')}"
    return mask_literals(sql, "")
