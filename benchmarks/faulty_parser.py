"""A streaming parser with one bug at a time. Only the writing of text is the oracle's."""

import codecs
import re
from collections.abc import Iterable

from rig.codes.oracle import Writer
from rig.codes.table import RAW_TEXT_TAGS, SPACING_TAGS, TAG_CODES, Code, tag_hash

_HREF = re.compile(r"""(?i)\shref\s*=\s*(?:"([^"]*)|'([^']*)|([^\s>]*))""")
_REFERENCE = re.compile(r"&#?\w*$")


class Parser:
    def __init__(self, bug: str, charset: str, limit: int) -> None:
        self._bug, self._limit, self._writer = bug, limit, Writer("")
        if bug == "wrong charset":
            charset = "windows-1252" if charset == "utf-8" else "utf-8"
        self._decoder = codecs.getincrementaldecoder(charset.replace("-8", "-8-sig"))("replace")
        self._state, self._held, self._closer, self._quote = "text", "", "", ""
        self._codes = dict(TAG_CODES)
        if bug == "wrong row":
            self._codes[["p", "li", "/a", "br", "/h2", "/p", "ul"][limit % 7]] = Code.TAG_HR

    def parse(self, reads: Iterable[bytes]) -> bytes:
        for data in reads:
            for character in self._decoder.decode(data):
                getattr(self, "_in_" + self._state)(character)
            if self._bug == "state in a local" and self._state != "text":
                self._state, self._held, self._quote = "text", "", ""
            elif self._bug == "reference in a local" and self._state == "text":
                self._held = _REFERENCE.sub("", self._held)
        if self._state == "text":
            self._write_text()
        return bytes(self._writer.output)

    def _in_text(self, character: str) -> None:
        if character == "<":
            self._write_text()
            self._state = "open"
        elif self._bug == "bare & swallows" and self._held[-1:] == "&" and character == " ":
            self._held = self._held[:-1]
            self._write_text()
            self._state, self._closer = "skip", ";"
        else:
            self._held += character

    def _in_open(self, character: str) -> None:
        if character.isascii() and (character.isalpha() or character in "/!?"):
            self._state, self._held = "tag", character
        else:
            self._state, self._held = "text", "<"
            self._in_text(character)

    def _in_tag(self, character: str) -> None:
        if character == ">" and (not self._quote or self._bug == "> ends a value"):
            self._end_tag()
            return
        if character == self._quote:
            self._quote = ""
        elif not self._quote and character in "\"'" and self._held.rstrip().endswith("="):
            self._quote = character
        self._held += character
        if self._held == "!--":
            closer = ">" if self._bug == "> ends a comment" else "-->"
            self._state, self._held, self._closer = "skip", "", closer

    def _in_skip(self, character: str) -> None:
        self._held = self._held[-12:] + character.lower()
        if self._held.endswith(self._closer):
            self._state, self._held = ("tag", "/-") if "/" in self._closer else ("text", "")

    def _end_tag(self) -> None:
        tag, bug = self._held, self._bug
        self._state, self._held, self._quote = "text", "", ""
        name = re.split(r"(?<=.)[\s/]", tag)[0].lower()
        if bug == "hash trusted":
            name = next((each for each in self._codes if tag_hash(each) == tag_hash(name)), name)
        if name == "a":
            self._write_link(tag)
        elif name in self._codes:
            if not (bug == "repeated codes merged" and self._writer.output[-1:] == b"\x0e"):
                self._writer.write((self._codes[name], 0, 0))
        elif name in SPACING_TAGS:
            self._writer.write(("space", 0, 0))
        elif name in RAW_TEXT_TAGS and not tag.endswith("/") and bug != f"{name} not known":
            self._state, self._closer = "skip", f"</{name}"

    def _write_link(self, tag: str) -> None:
        href = _HREF.search(tag)
        url = "".join(href.groups("")) if href else ""
        if self._bug == "URL buffer":
            url = url[: self._limit]
        elif self._bug == "URL in lower case":
            url = url.lower()
        self._writer.text = url
        self._writer.write((Code.TAG_LINK1, 0, 0))
        self._writer.write(("url", 0, len(url)))
        self._writer.write((Code.TAG_LINK2, 0, 0))

    def _write_text(self) -> None:
        text, self._held = self._held, ""
        if self._bug == "numbers not resolved":
            text = text.replace("&#", "&amp;#")
        elif self._bug == "text trimmed":
            text = text.strip()
        elif self._bug == "text buffer":
            text = text[: self._limit]
        self._writer.text = text
        self._writer.write(("text", 0, len(text)))
