"""Takes the values out of SQL: `strip_literals` for the resolver, and `mask_literals` for people.

This runs for every event, so it is one pass of a regular expression and doesn't parse. An unclosed string or comment
runs to the end of the text, which keeps the pass linear. A string is a value unless its place shows that it is a name
or a query.
"""

from __future__ import annotations

import re
from copy import copy
from functools import cache, lru_cache, partial

from wakeline.domain.credentials import HIDDEN, names_a_secret, without_secrets
from wakeline.domain.lazy_pattern import lazy_pattern
from wakeline.domain.sql.dialects import Dialect, rules_of
from wakeline.domain.sql.strings import Place, as_name, is_query, last_word, requoted, unquoted

MASK = f"'{HIDDEN}'"
TEMPLATE = "__template__"  # stands for a name, or part of one, that is filled in when the job runs

_QUOTED_NAMES = {'"': r'"[^"]*"?', "`": r"`[^`]*`?", "[": r"\[[^\]]*(?:\]\][^\]]*)*\]?"}
_PLAIN = r"{0}[^{0}]*(?:{0}{0}[^{0}]*)*{0}?"
_ESCAPED = r"{0}[^{0}\\]*(?:(?:\\.?|{0}{0})[^{0}\\]*)*{0}?"
_PLACEHOLDER = r"\{\{.*?(?:\}\}|\Z)|\$\{[\w:.]{1,99}\}|%\(\w{1,99}\)[sd]|%[sd]\b|(?<!:):\w+|\?"
# The first branch passes over the digits in a BigQuery project such as `shop-42-eu`.
_NUMBER = (
    r"(?P<project>(?<=[a-z]-)\d+(?=[\w-]{0,60}\.[a-z_`]))"
    r"|(?P<number>(?<![\w$@#.])(?:0x[\da-f]+|\d+(?:\.\d*)?(?:e[+-]?\d+)?)(?!\.?\w)|(?<![\w)\]\"`.])\.\d+\b)"
)
_ORDINARY = r"""[^-(){\[;'"`$%:?/#.0-9]"""  # a character that can't start a token
_PREFIX = lazy_pattern(r"(?i)\b(?:[benqrx]|rb|br|u&)$")
_CLAUSE = lazy_pattern(r'"\w+"|\([^()]*\)|\b(by|select|limit|having)\b')
_SIZED_TYPES = lazy_pattern(
    r"n?(var)?char2?|character|varying|(var)?binary|numeric|decimal|number|timestamp(_?[nl]?tz)?"
)
_BEFORE_NAME = frozenset({"from", "join", "into", "table", "update", "view", "exists", "using"})
_BEFORE_VALUE = _BEFORE_NAME | frozenset(
    {"select", "where", "and", "or", "not", "on", "when", "then", "else", "case", "between", "like", "ilike", "in"}
    | {"values", "limit", "offset", "top", "interval", "date", "timestamp", "by", "having", "zone", "is", "first"}
)
_PIVOT_VALUES = lazy_pattern(r"\bfor\s*(?:\([^()]*\)|\s[^()\s]+\s)\s*in$")
_COMMENT_MARK = lazy_pattern(r"/\*|\*/")
_REPEATS = lazy_pattern(r"(?i)(\bin\s*\(\s*(''|0))(?:\s*,\s*\2)+(?=\s*\))|(\bvalues\s*(\([^()]*\)))(?:\s*,\s*\4)+")
_BRACKETS = lazy_pattern(r"\([^()]*\)")
_FIRST_WORD = lazy_pattern(r"\s*(\w*)")
_BARE = r"""(?:"[^"]*"?|[^\s;'"][^\s;']*)"""
_BARE_SECRET = lazy_pattern(
    rf"(?i)(\bidentified\s+by\s+)(?!values\b|random\b|password\b)(?:{_BARE}|'\**')(?:\s+replace\s+{_BARE})?"
    rf'|(\b(?:create|alter|modify)\s+(?:user|role|login)\b[^;]{{0,300}}?\bpassword(?:\s*=\s*|\s+(?="))){_BARE}'
    r"|((?:^|;)\s{0,99}set\s+(?:\w+(?:\.[\w-]+){2,20}|[\w.:]{0,99}(?:password|pwd|secret|token))\s*=[ \t]*)"
    r"(?!(?:true|false|\d{1,9})\s*(?:;|$))[^\s;'][^;\n]*"
)
_COMPARED = lazy_pattern(r"(?:[=<>]|\b(?:like|between|then|else))$")
_QUOTES_A_NAME = lazy_pattern(r'(?i)\w"\.["\w]|\w\."\w|\b(?:from|join|into|table|update)\s+"')
_PLAIN_NAME = lazy_pattern(r'"[^"@:=\n]*"')
_STARTS_ROWS = lazy_pattern(r"(?i)\b(?:select|where|values|partition|call|update|merge)\b")
_TAKES_SECRETS = lazy_pattern(
    r"\w*crypt\w*|dblink\w*|open(?:rowset|datasource)|\w+_(?:scan|attach)|hmac|s3\w*|gcs|azure\w*|remote\w*|mysql"
    r"|postgresql|mongodb|jdbc|odbc|options"
)
_PLACED = ("string", "query", "name or string")  # the kinds of token whose place matters
_MAX_DEPTH = 3  # of queries within strings


def quoted_names(rules: Dialect) -> str:
    """A pattern for the dialect's quoted names."""
    patterns = [_QUOTED_NAMES[quote] for quote in rules.quotes]
    return "|".join(patterns if rules.name else [*patterns, r"(?<![\w)\]])\[[^\W\d][\w ]*\]"])


def string_patterns(rules: Dialect, backslashes: bool) -> list[str]:
    quotes = "'" if '"' in rules.quotes else "'\""
    strings = [r"(?<![\w$])\$(?P<tag>(?:[a-z_]\w{0,63})?)\$.*?(?:\$(?P=tag)\$|\Z)"]
    if rules.name == "bigquery":
        strings += [rf"{quote * 3}(?:\\.?|[^\\])*?(?:{quote * 3}|\Z)" for quote in quotes]
    if rules.name == "oracle":
        strings += [r"(?<=\bq)'[\[({<](?:.*?[\])}>]'|.*)", r"(?<=\bq)'(?P<mark>\S)(?:.*?(?P=mark)'|.*)"]
    for quote in quotes:
        strings += [r"(?<=\be)" + _ESCAPED.format(quote), r"(?<=\br)" + _PLAIN.format(quote)]
        strings += [(_ESCAPED if backslashes else _PLAIN).format(quote)]
    return strings


def comment_patterns(rules: Dialect) -> list[str]:
    """Patterns for the comments that end with their line."""
    comments = [rf"(?<!:){re.escape(mark)}[^\n]*" for mark in rules.comments]
    if not rules.name:
        # After code these may be operators. An apostrophe shows a comment, and would turn the strings inside out.
        comments += [r"(?<![^\n])(?:#|//)\s[^\n]*", r"(?<=\s)(?:#|//)\s[^\n']{0,200}[a-z]'[a-z][^\n]*"]
    return comments


@cache
def _tokens(rules: Dialect, backslashes: bool) -> re.Pattern[str]:
    """Matches text that needs no attention, and then one token."""
    strings, comments = string_patterns(rules, backslashes), comment_patterns(rules)
    # Snowflake's `$1` is a column of a file.
    placeholder = _PLACEHOLDER if rules.name == "snowflake" else _PLACEHOLDER + r"|(?<![\w$.])\$\d+"
    simple_name = r'|"\w+"' if rules.name and '"' in rules.quotes else ""
    simple_brackets = rf"\((?:{_ORDINARY}|\.(?!\d)){{0,200}}\)"
    return re.compile(
        rf"({_ORDINARY}*(?:(?:\.(?!\d)|(?<=\w)[0-9]+|[-/] |::{simple_name}|{simple_brackets}){_ORDINARY}*)*)"
        rf"(?:(?P<open>\()|(?P<close>\))|(?P<name>{quoted_names(rules)})|(?P<string>{'|'.join(strings)})"
        rf"|(?P<comment>{'|'.join(comments)}|/\*)|(?P<placeholder>{placeholder})|{_NUMBER}|.|\Z)",
        re.IGNORECASE | re.DOTALL,
    )


def strip_literals(text: str, dialect: str) -> str:
    """The text with no comments, '' for each string or placeholder, 0 for each number, and no repeats in a list.

    Literals that give the statement its shape stay: ordinals, type sizes, PIVOT values, and strings that name a table,
    a file or a column, less their credentials. A query that is run from a string is stripped in turn.
    """
    return _strip(text, rules_of(dialect), 0)


def mask_literals(text: str, dialect: str, *, numbers: bool = False) -> str:
    """The text as it was written, but with *** for each comment, and each string that is not a name or a query.

    `numbers` hides those too, for text that has been stripped, whose numbers are no longer the original ones.
    """
    return _mask(text, rules_of(dialect), 0, numbers=numbers)


def mask_credentials(text: str, dialect: str) -> str:
    """As `mask_literals`, but comments and the values of rows stay, unless something marks them as credentials."""
    return _mask(text, rules_of(dialect), 0, values=False)


def _strip(text: str, rules: Dialect, depth: int) -> str:
    parts: list[str] = []
    for gap, kind, token, stripped, place in _scan(text, rules, False):
        if kind == "query" and depth < _MAX_DEPTH and last_word(place.before) != "as":  # a routine doesn't run now
            stripped = "'" + _strip(unquoted(token), rules, depth + 1).replace("'", "''") + "'"
        if not gap and parts and stripped[:1] == parts[-1][-1:] == "'":
            gap = " "
        parts += (gap, stripped)
    result = without_bare_secrets("".join(parts).strip(), "''")
    if any(mark in result for mark in ("',", "),", "(0,", " 0,", "\n0,", "\t0,")):
        return _REPEATS.sub(lambda repeat: repeat[1] or repeat[3], result)
    return result


def _mask(text: str, rules: Dialect, depth: int, numbers: bool = False, values: bool = True) -> str:
    parts: list[str] = []
    has_backticks = "`" in text  # where those quote names, double quotes are for strings
    quotes_names = bool(rules.name or _QUOTES_A_NAME.search(text))
    inner = partial(_mask, rules=rules, depth=depth + 1, numbers=numbers, values=values)
    for gap, kind, token, stripped, place in _scan(text, rules, not values):
        if kind == "query" and depth < _MAX_DEPTH:
            token = requoted(token, inner(unquoted(token)))
        elif kind in ("string", "query"):
            token = without_secrets(token) if _is_plain_value(place) else MASK
        elif kind == "comment":
            token = _comment(token) if values or names_a_secret(token) else without_secrets(token)
        elif kind == "placeholder" and token.startswith("{{"):
            token = "{{" + (inner(token[2:]) if depth < _MAX_DEPTH else HIDDEN)
        elif kind == "number" and numbers:
            token = HIDDEN
        elif kind == "shape":
            token = stripped
        elif kind == "name or string" and (
            has_backticks or "@" in token or _could_be_value(place) or (not quotes_names and _is_operand(place))
        ):
            token = without_secrets(token) if _is_plain_value(place) else f'"{HIDDEN}"'
        parts += (gap, token)
    return without_bare_secrets("".join(parts), MASK)


@lru_cache(maxsize=1)  # a job's SQL is masked, and then stripped
def _scan(text: str, rules: Dialect, values_too: bool) -> list[tuple[str, str, str, str, Place]]:
    """Each token with the text before it, its kind, what the resolver gets for it, and a string's place.

    A literal that stays has the kind "shape". With `values_too`, places say whether their strings are values of rows.
    """
    tokens = _tokens(rules, rules.backslashes or (not rules.name and _escapes_quotes(text)))
    place, outer, at, scanned = Place(), [], 0, []
    while at < len(text) and (match := tokens.match(text, at)):
        gap, kind, at = match[1], match.lastgroup or "", match.end()
        token, prefix = text[match.end(1) : at], ""
        if kind == "string" and gap[-1:].lower() in "benqrx&" and (found := _PREFIX.search(gap[-3:])):
            gap, prefix = gap[: -len(found[0])], found[0]
        _read_words(place, gap.lower(), values_too)
        stripped, place.after = token, text[at : at + 12]
        if kind == "number":
            ordinal = place.keeps == "ordinals" and len(token) < 5 and place.before.endswith((",", "(", "by"))
            kind, stripped = ("shape", token) if ordinal or place.keeps in ("numbers", "all") else (kind, "0")
        elif kind == "string":
            kind, stripped = _string(token, place)
        elif kind == "comment":
            at = end_of_comment(text, at, rules.nested_comments) if token == "/*" else at
            scanned.append((gap, kind, text[match.end(1) : at], " ", place))
            continue
        elif kind == "placeholder":
            stripped = _placeholder(token, place.before, gap[-1:], text[at : at + 1])
        elif kind == "name" and not rules.name and token[0] == '"':
            is_string = not _PLAIN_NAME.fullmatch(token) and _could_be_value(place)
            kind, stripped = _string(token, place) if is_string else ("name or string", token)
        scanned.append((gap, kind, prefix + token, stripped, copy(place) if kind in _PLACED else place))
        before = place.before
        if kind == "open":
            outer.append(place)
            place = _inside(place, values_too)
        elif kind == "close":
            place = outer.pop() if outer else Place(statement=place.statement)
        elif token == ";":
            place, outer = Place(), []
        place.before = before + " " + stripped.lower() if gap[-1:].isspace() else before + stripped.lower()
    return scanned


def _read_words(place: Place, words: str, values_too: bool) -> None:
    place.before = (place.before + words.rstrip())[-120:]
    if not place.statement and (first := _FIRST_WORD.match(words)):
        place.statement = first[1]
    if place.keeps or "by" in words or "select" in words:
        for word in _CLAUSE.findall(words):
            place.keeps = "ordinals" if word == "by" else "" if word else place.keeps
            place.selecting = place.selecting or word == "select"
    if values_too and (starts := _STARTS_ROWS.search(_BRACKETS.sub("", words))):
        # A list of values doesn't say which is for the column `password`.
        place.has_rows = not (starts[0] == "values" and names_a_secret(words))


def _inside(outside: Place, values_too: bool) -> Place:
    word = last_word(outside.before)
    has_rows = values_too and _is_plain_value(outside) and not _TAKES_SECRETS.fullmatch(word)
    keeps = _kept_inside(outside.before, outside.keeps)
    return Place(outside.statement, word or outside.call, keeps, has_rows=has_rows, in_query=outside.is_in_query)


def _is_plain_value(place: Place) -> bool:
    return place.has_rows and not names_a_secret(last_word(place.before.rstrip(' =<>!:,("`').removesuffix(" in")))


def _could_be_value(place: Place) -> bool:
    is_compared = place.call in ("in", "values") or _COMPARED.search(place.before[-9:]) is not None
    return is_compared and not place.after.startswith(".")


def _is_operand(place: Place) -> bool:
    """Whether it is in a call or a list, ends a range, or is given a name."""
    follows = re.search(r"(?:\[|\bbetween\b.*\band)$", place.before)
    return bool(place.call or follows or re.match(r"(?i)\s+as\s|\s*\]", place.after))


def _comment(token: str) -> str:
    return f"/* {HIDDEN} */" if token.startswith("/*") else f"{token[0] if token[0] == '#' else token[:2]} {HIDDEN}"


def without_bare_secrets(text: str, mask: str) -> str:
    """Hide the passwords that need no single quotes: Oracle's and Teradata's, and the values of Spark's SET."""
    lower = text.lower()
    if any(word in lower for word in ("identified", "password", "set ")):
        return _BARE_SECRET.sub(lambda found: (found[1] or found[2] or found[3]) + mask, text)
    return text


def _escapes_quotes(text: str) -> bool:
    """Guesses that a backslash escapes a quote if reading it otherwise leaves a stray backslash or an open string."""
    if "\\'" not in text:
        return False
    outside = re.sub(r"--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'", "", text, flags=re.DOTALL)
    return "'" in outside or "\\" in outside


def end_of_comment(text: str, at: int, nested: bool) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(text, at) if nested else ():
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    end = -1 if nested else text.find("*/", at)
    return len(text) if end < 0 else end + 2


def _kept_inside(before: str, outside: str) -> str:
    word = last_word(before)
    if word in ("", "by", "rollup", "cube", "sets"):
        return outside
    if word == "on" and before[:-2].rstrip().endswith("distinct"):
        return "ordinals"
    if word == "in" and _PIVOT_VALUES.search(before):
        return "all"
    return "numbers" if _SIZED_TYPES.fullmatch(word) else ""


def _string(token: str, place: Place) -> tuple[str, str]:
    """A string's kind, and what the resolver gets for it."""
    if place.keeps == "all":
        return "shape", token
    if last_word(place.before) == "interval":  # with no unit inside the string, the next word would be taken for one
        return "string", "'1 day'" if token[-2:-1].isalpha() else "'1'"
    if name := as_name(token, place):
        return "shape", name
    return "query" if is_query(token, place) else "string", "''"


def _placeholder(token: str, before: str, left: str, right: str) -> str:
    word = last_word(before)
    if token.startswith(("{", "${")):
        if word in _BEFORE_NAME or word in ("select", "where", "by") or re.search(r"[\w.]", left + right):
            return TEMPLATE
    elif token[0] in "?:" or len(token) == 2:
        # After a value these are an operator, a slice or a path into JSON.
        follows_value = word not in _BEFORE_VALUE if word else before.endswith((")", "]", "[", "'", '"', "`", "@"))
        if token[0] != "$" and (follows_value or (token[0] == ":" and left.isalnum())):
            return token
    return "('')" if word in ("in", "values") else "'1'" if word == "interval" else "''"
