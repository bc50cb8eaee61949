"""The rig's own page, named `sample:SIZE`: of any size, and with no stretch that repeats."""

import itertools
import re

from rig.errors import UsageError
from rig.pages import MAX_PAGE_SIZE, SavedPage, served_page

SAMPLE_SIZE = 3000
_START = b"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Readings 17</title>
<style>body { margin: 2em; font-family: serif }</style>
</head>
<body>Station 4
<h1>Readings</h1>
"""
_END = b"</body>\n</html>\n"
_ROWS = (
    "<p>Sensor {0} reads <b>{1}.{2}</b> &amp; holds.</p>\n",
    '<p>See <a href="/log/{1}">entry {0}</a> of day {2}.</p>\n',
    "<ul><li>Level {1}</li><li>Step {0} &lt; {1}{2}</li></ul>\n",
)


def sample_page(size: int = SAMPLE_SIZE) -> SavedPage:
    if not (smallest := len(_START + _END)) <= size <= MAX_PAGE_SIZE:
        raise UsageError(f"the sample page has {smallest} to {MAX_PAGE_SIZE} bytes, not {size}")
    body = bytearray(_START)
    for number, form in enumerate(itertools.cycle(_ROWS), 1):
        row = form.format(number, 100 + number * 37 % 900, number % 10).encode()
        if len(body) + len(row) + len(_END) > size:
            break
        body += row
    body = body.ljust(size - len(_END), b"x") + _END
    return served_page(bytes(body), "utf-8", f"sample:{size}")


def sample_named(name: str) -> SavedPage | None:
    match = re.fullmatch(r"sample:(\d{1,12})", name, re.ASCII)
    return sample_page(int(match[1])) if match else None
