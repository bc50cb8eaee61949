"""The declarations that the Arduino IDE adds, so that a sketch may call what it defines later."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z)
    | \bR"(?P<delimiter>[^\s()\\]{0,16})\(.*?\)(?P=delimiter)"
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n]){1,4}'""",
    re.X | re.S,
)
_C = 'extern "C" '
_TOKEN = re.compile(
    r'^[ \t]*#[ \t]*(?P<directive>\w*)(?:\\\n|[^\n])*|(?P<c_block>extern\s*"C"\s*\{)|\w+|\S', re.M
)
_NAME = re.compile(r"[A-Za-z_]\w*")
_ATTRIBUTE = re.compile(r"__attribute__ ?\(\((?:[^()]|\([^()]*\))*\)\)")
# No `=` (a default argument may be given once only), and no `Class::` before the name.
_FUNCTION = re.compile(
    rf"(?:{_C})?(?:template ?<[^()=]*> ?)?[\w:<>,*& ]*?[\w>*&](?: ?[*&] ?| )"
    r"(?P<name>\w+) ?\((?P<parameters>[^=#]*)\)(?: ?(?:noexcept|->[^()]+))? ?"
)
_NEW_TYPE = re.compile(
    r"\b(?:struct|class|enum|union|using|namespace)\s+(?:class\s+)?(\w+)\s*[{:=]"
)

# For each open `#if`, its directives up to the current branch.
_Conditions = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class _Declaration:
    """A declaration or definition at file scope."""

    start: int
    text: str
    conditions: _Conditions
    in_c_block: bool

    @property
    def signature(self) -> str:
        signature = re.split("[{;]", self.text, maxsplit=1)[0]
        return " ".join(re.sub(r"(#\s*endif\s*)+$", "", signature).split())

    def function(self) -> tuple[str, int] | None:
        """The name and the number of commas, which tells most overloads apart."""
        signature = _ATTRIBUTE.sub("", self.signature).strip()
        match = _FUNCTION.fullmatch(signature) if "(" in signature else None
        return (match["name"], match["parameters"].count(",")) if match else None

    def new_types(self) -> list[str]:
        if self.text.startswith("typedef"):
            return (
                re.findall(r"\(\s*\*\s*(\w+)", self.signature)[:1] or _NAME.findall(self.text)[-1:]
            )
        return _NEW_TYPE.findall(self.text)[:1]


def prototypes(source: str) -> dict[int, list[tuple[int, str]]]:
    """For offsets in `source`, the prototypes to insert there, each with its function's offset."""
    code = _COMMENT_OR_LITERAL.sub(_blanked, source)
    declarations = list(_declarations(code))
    macros = {m[1]: m.start() for m in re.finditer(r"#[ \t]*define[ \t]+(\w+)", code)}
    types: dict[str, int] = {}
    first_mention: dict[str, int] = {}
    declared = set()
    first_function = len(declarations)
    insertions = defaultdict(list)
    for index, declaration in enumerate(declarations):
        function, has_body = declaration.function(), "{" in declaration.text
        if function and not has_body:
            declared.add(function)
        elif function and function not in declared:
            first_function = min(first_function, index)
            earliest = max(
                min(first_function, first_mention.get(function[0], index)),
                *(types.get(name, -1) + 1 for name in _NAME.findall(declaration.signature)),
            )
            for place in _places(declarations, earliest, index):
                text = _guarded(declaration, place, macros)
                insertions[place.start].append((declaration.start, text))
        for name in () if function else declaration.new_types():
            types.setdefault(name, index)
        for name in _NAME.findall(declaration.text):
            first_mention.setdefault(name, index)
    return insertions


def _blanked(match: re.Match[str]) -> str:
    return match[0] if match[0] == '"C"' else re.sub(r"[^\n]", " ", match[0])


def _places(declarations: list[_Declaration], first: int, own: int) -> Iterator[_Declaration]:
    """One place in each `#if` branch, until one is compiled whenever the function is."""
    seen = set()
    for index in range(first, own):
        place = declarations[index]
        if place.conditions not in seen:
            seen.add(place.conditions)
            yield place
        if place.conditions == declarations[own].conditions[: len(place.conditions)]:
            return


def _guarded(function: _Declaration, place: _Declaration, macros: dict[str, int]) -> str:
    """The prototype, under those of its function's conditions that can be told at `place`."""
    guards = [
        branch
        for branch in function.conditions
        if branch not in place.conditions
        and all(macros.get(name, -1) < place.start for name in _NAME.findall(" ".join(branch)))
    ]
    opening = [directive for branch in guards for directive in branch]
    prototype = f"{function.signature};"
    if function.in_c_block != place.in_c_block:
        prototype = f'extern "{"C" if function.in_c_block else "C++"}" {{ {prototype} }}'
    return "\n".join([*opening, prototype, *["#endif"] * len(guards)])


def _declarations(code: str) -> Iterator[_Declaration]:
    conditions: _Conditions = ()
    depth_at_if: list[int] = []
    depth = 0
    start: int | None = None
    opened_under = conditions
    in_c_block = False
    for token in _TOKEN.finditer(code):
        directive = token["directive"]
        if start is None and (token["c_block"] or token[0] == "}"):
            in_c_block = token[0] != "}"
        elif directive is None:
            if start is None:
                start, opened_under = token.start(), conditions
            depth += token[0].endswith("{") - (token[0] == "}")
            if depth == 0 and token[0] in ";}":
                declaration = _Declaration(
                    start, code[start : token.end()], opened_under, in_c_block
                )
                if token[0] == ";" or _ends_at_brace(declaration.signature):
                    yield declaration
                    start = None
        elif directive.startswith("if"):
            conditions += ((token[0].strip(),),)
            depth_at_if.append(depth)
        elif directive.startswith("el") and conditions:
            if start is not None and opened_under == conditions:
                # Each branch has a signature of its own for one body.
                yield _Declaration(
                    start, code[start : token.start()] + "{}", conditions, in_c_block
                )
                start = None
            conditions = (*conditions[:-1], (*conditions[-1], token[0].strip()))
            # Each branch may open the same brace.
            depth = depth_at_if[-1]
        elif directive == "endif" and conditions:
            conditions = conditions[:-1]
            depth_at_if.pop()


def _ends_at_brace(signature: str) -> bool:
    """Functions and namespaces do; types and initialisers run on to `;`."""
    outside_parentheses = re.sub(r"\(.*\)|operator ?\W+", "()", _ATTRIBUTE.sub("", signature))
    if "=" in outside_parentheses and not signature.startswith("template"):
        return False
    return "(" in outside_parentheses or signature.startswith("namespace")
