"""Rules that a parser gets wrong. The page is rewritten so that the oracle reads it as it would."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile

from rig.causes.trial import Cause, Trial
from rig.codes import references
from rig.codes.oracle import HTTP, browser_nodes, expected_codes, table_name
from rig.codes.table import RAW_TEXT_TAGS, SPACING_TAGS, TAG_CODES, Code
from rig.lexer import Lexer, Node, RawText, Remark, Tag, Text
from rig.pages import decode_served

NOTHING = "<!>"
_KNOWN_TAGS = {*TAG_CODES, *SPACING_TAGS, *RAW_TEXT_TAGS}
_URL = re.compile(b"(?<=%c)([^%c]*)" % (Code.TAG_LINK1, Code.TAG_LINK2))
_LONGEST_REFERENCE = len("&amp;")

Misreading = tuple[int, str, int]
"""The offset to point at, what is read in place of a node, and where reading goes on."""
Rule = Callable[[Node], Misreading | None]


def _comment_ended_early(node: Node) -> Misreading | None:
    if isinstance(node, Remark) and (bracket := node.text.find(">", 0, -1)) >= 0:
        return node.start + bracket, NOTHING, node.start + bracket + 1
    return None


def _tag_ended_early(node: Node) -> Misreading | None:
    if isinstance(node, Tag) and (inside := node.text.find(">", 0, -1)) >= 0:
        bracket = node.start + inside
        quote = next((each.quote for each in node.attributes if each.end > bracket), "")
        return bracket, f"{node.text[:inside]}{quote}>", bracket + 1
    return None


def _raw_text_ended_by(pattern: str) -> Rule:
    def rule(node: Node) -> Misreading | None:
        if isinstance(node, RawText) and (found := re.search(pattern, node.text)):
            closed = "".join(f"</{name}>" for name in RAW_TEXT_TAGS)
            return node.start + found.start(), closed, node.start + found.start()
        return None

    return rule


def _tags_unknown(is_missed: Callable[[Tag], object]) -> Rule:
    def rule(node: Node) -> Misreading | None:
        if isinstance(node, Tag) and table_name(node) in _KNOWN_TAGS and is_missed(node):
            return node.start, NOTHING, node.end
        return None

    return rule


def _raw_text_unknown(*names: str) -> Rule:
    return _tags_unknown(lambda tag: tag.name in names)


def _href_missed(is_missed: Callable[[Tag, str], bool]) -> Rule:
    def rule(node: Node) -> Misreading | None:
        href = isinstance(node, Tag) and table_name(node) == "a" and node.attribute("href")
        if href and isinstance(node, Tag) and is_missed(node, href.quote):
            return href.name_start, "<a>", node.end
        return None

    return rule


def _in_text(
    pattern: str, replacement: str | Callable[[re.Match[str]], str], kind: type[Node] = Text
) -> Rule:
    """A match must begin in the node, and may run on past its end."""
    wanted = re.compile(pattern, re.DOTALL)

    def rule(node: Node) -> Misreading | None:
        text = node.page.text
        ampersand = text.find("&", node.start, node.end) if type(node) is kind else -1
        while ampersand >= 0:
            if found := wanted.match(text, ampersand):
                if kind is Tag:
                    return ampersand, wanted.sub(replacement, node.text), node.end
                # The control character gives nothing, and keeps the two sides apart.
                read = replacement if isinstance(replacement, str) else replacement(found)
                return ampersand, f"{text[node.start : ampersand]}{read}\1", found.end()
            ampersand = text.find("&", ampersand + 1, node.end)
        return None

    return rule


def _resumed_reference(found: re.Match[str]) -> str:
    return f"&{found[1]}" if found[1] else ""


_BARE = rf"(?!{references.IN_TEXT.pattern})&"
_BARE_TEXT = "a bare `&` was taken for the start of a reference"
_RULES: list[tuple[str, str, Rule]] = [
    ("comment-end", "a comment was ended by `>`; only `-->` ends it", _comment_ended_early),
    ("quoted-bracket", "a tag was ended by a `>` inside a quoted value", _tag_ended_early),
    *(
        (
            "raw-text",
            f"the content of a {' or '.join(names)} was read as the page's",
            _raw_text_unknown(*names),
        )
        for names in [*zip(sorted(RAW_TEXT_TAGS)), ("script", "style")]
    ),
    (
        "raw-text",
        "the content of a script, style, title or the like was read as the page's",
        _raw_text_unknown(*RAW_TEXT_TAGS),
    ),
    (
        "raw-text",
        "the content of a title, textarea or the like was read as the page's",
        _raw_text_unknown(*RAW_TEXT_TAGS - {"script", "style"}),
    ),
    (
        "raw-text",
        "a `<` inside a script, style or the like was taken for a tag",
        _raw_text_ended_by("<"),
    ),
    (
        "raw-text",
        "a script, style or the like was ended by another end tag",
        _raw_text_ended_by("</"),
    ),
    (
        "tag-unknown",
        "tags in upper case are not known",
        _tags_unknown(lambda tag: tag.name not in tag.text[:12]),
    ),
    (
        "tag-unknown",
        "tags with attributes are not known; a name ends at whitespace",
        _tags_unknown(lambda tag: tag.name != "a" and tag.attributes),
    ),
    (
        "url-lost",
        "a URL was lost: it is not in double quotes",
        _href_missed(lambda _, quote: quote != '"'),
    ),
    ("url-lost", "a URL was lost: it is not in quotes", _href_missed(lambda _, quote: not quote)),
    (
        "url-lost",
        "a URL was lost: `href` is not the first attribute",
        _href_missed(lambda tag, _: tag.attributes[0].name.lower() != "href"),
    ),
    (
        "bare-ampersand",
        f"{_BARE_TEXT}, and swallowed the page up to a `;`",
        _in_text(_BARE + "[^;]*;?", ""),
    ),
    (
        "bare-ampersand",
        f"{_BARE_TEXT}, and swallowed the page up to a `;`",
        _in_text("&(?![A-Za-z#])[^;]*;?", ""),
    ),
    ("bare-ampersand", f"{_BARE_TEXT}, and was dropped", _in_text(_BARE, "")),
    (
        "bare-ampersand",
        f"{_BARE_TEXT}, and was dropped with its word",
        _in_text(_BARE + r"(?a:\w*)", ""),
    ),
    (
        "bare-ampersand",
        f"{_BARE_TEXT}, and was dropped with its word",
        _in_text(_BARE + r"(?a:[^;\s<]*)", ""),
    ),
    (
        "bare-ampersand",
        f"{_BARE_TEXT}, and swallowed what came before the next name",
        _in_text(r"&(?![A-Za-z#])[^A-Za-z#;]*(?:;|(#?[0-9A-Za-z]*;?))", _resumed_reference),
    ),
    ("reference-misread", "references are left as typed", _in_text("&", "&amp;")),
    ("reference-misread", "numeric references are left as typed", _in_text("&(?=#)", "&amp;")),
    (
        "reference-misread",
        "hexadecimal references are left as typed",
        _in_text("&(?=#[xX])", "&amp;"),
    ),
    ("reference-misread", "numeric references are dropped", _in_text(r"&#(?a:\w+);", "")),
    ("reference-misread", "references in a URL are left as typed", _in_text("&", "&amp;", Tag)),
]


def wrong_rules(trial: Trial) -> Iterator[Cause]:
    text, window = trial.body.decode("latin-1"), trial.window
    nodes = browser_nodes(text[window.start :])
    near = list(takewhile(lambda node: node.start < len(window), nodes))
    for name, complaint, rule in _RULES:
        if found := next(filter(None, map(rule, near)), None):
            start = text[window.start : window.stop + 4096]
            rest = trial.body[window.start + len(start) :]
            nearby = trial.body[: window.start] + rewritten(start, rule) + rest
            if trial.gets_further(nearby) and trial.gives(rewritten(text, rule)):
                yield Cause(name, complaint, window.start + found[0])


def wrong_charset(charset: str, trial: Trial) -> Iterator[Cause]:
    body = trial.body
    if body[trial.window.start : trial.window.stop].isascii():
        return
    other = "windows-1252" if charset == "utf-8" else "utf-8"
    for name, text in ((other, decode_served(body, other)), ("ISO 8859-1", body.decode("latin-1"))):
        if expected_codes(text) == trial.actual:
            yield Cause("wrong-charset", f"the page was read as {name}, and was sent as {charset}")
    if body.startswith(codecs.BOM_UTF8) and trial.gives(codecs.BOM_UTF8 + body):
        yield Cause("byte-order-mark", "the byte order mark was taken for a character")


def rewritten(text: str, rule: Rule) -> bytes:
    lexer, parts, done = Lexer(text, jsp=False), [], 0
    while done < len(text):
        for node in lexer.with_raw_text(RAW_TEXT_TAGS):
            if found := rule(node):
                parts += [text[done : node.start], found[1]]
                lexer.position = done = found[2]
                break
        else:
            break
    return "".join([*parts, text[done:]]).encode("latin-1")


def urls_cut(trial: Trial) -> Iterator[Cause]:
    """Buffers and counts that are too small for a link's URL."""
    right, wrong = _URL.split(trial.expected), _URL.split(trial.actual)
    if right[::2] != wrong[::2]:
        return
    cut = [(url, kept) for url, kept in zip(right[1::2], wrong[1::2], strict=True) if kept != url]
    url, kept = cut[0]

    def gives(change: Callable[[bytes], bytes]) -> bool:
        return _URL.sub(lambda found: change(found[0]), trial.expected) == trial.actual

    text = f"a URL of {len(url)} bytes was " + (f"cut after {len(kept)}" if kept else "lost")
    wrapped, shortest = f"{text}; did a count wrap at 8 bits?", min(len(each) for each, _ in cut)
    if gives(lambda each: each[: len(each) % 256]):
        yield Cause("url-count-wrapped", wrapped)
    elif gives(lambda each: each if len(each) < shortest else b""):
        yield Cause("url-lost", f"{text}, as is every URL of {shortest} bytes or more")
    # A single URL that lacks its last byte is no sign of a limit.
    elif kept and (len(cut) > 1 or len(url) - len(kept) > 1):
        # The code for the scheme counts as nothing, as a byte, or as it was typed.
        limits = (partial(_cut_like, kept, weight) for weight in (0, 1, len(HTTP)))
        if any(map(gives, limits)) or _is_cut_as_typed(trial, kept):
            is_wrap = len(kept) in (255, 256)
            yield Cause("url-count-wrapped", wrapped) if is_wrap else Cause("url-cut", text)


def _cut_like(kept: bytes, scheme_weight: int, url: bytes) -> bytes:
    def surplus(each: bytes) -> int:
        return scheme_weight - 1 if each.startswith(bytes([Code.TAG_HTTP])) else 0

    return url[: len(kept) + surplus(kept) - surplus(url)]


def _is_cut_as_typed(trial: Trial, kept: bytes) -> bool:
    """A buffer that is filled before references are resolved."""
    text = trial.body.decode("latin-1")
    most = len(kept) + len(HTTP) + _LONGEST_REFERENCE * (kept.count(b"&") + 1)
    rules = (partial(_href_cut, limit) for limit in range(len(kept), most))
    return any(trial.gives(rewritten(text, rule)) for rule in rules)


def _href_cut(limit: int, node: Node) -> Misreading | None:
    href = isinstance(node, Tag) and table_name(node) == "a" and node.attribute("href")
    if href and href.value_start and href.value_end and href.value_end > href.value_start + limit:
        text, cut = node.page.text, href.value_start + limit
        return cut, text[node.start : cut] + text[href.value_end : node.end], node.end
    return None
