"""The pieces of markup that a parser is tried with, on the host and on the board."""

TAG_NAMES = (
    b"a p br ul ol li hr h1 h2 h3 h4 h5 h6 b strong pre article aside blockquote dd div dt footer "
    b"header nav option section table td th tr script style title textarea iframe noembed "
    b"i h7 span noscript xmp plaintext blockquotes blockquot scripts a\0 b\xc3\xa9"
).split()
REFERENCE_NAMES = (
    b"amp lt gt quot nbsp apos lsquo rsquo ldquo rdquo ndash mdash AMP Lt copy a a1 1a hp ltx "
    b"abcdefgh abcdefghi # #x #X #0 #9 #10 #13 #32 #38 #60 #104 #127 #128 #129 #146 #159 #160 "
    b"#8217 #x7FF #x800 #xD7FF #xd800 #xDFFF #xE000 #xFEFF #xFFFF #x10000 #x12019 #X10FFFF "
    b"#x110000 #4294967361 #x100000041 #00000000065 #1f"
).split()
WHITESPACE = [b" ", b"\t", b"\n", b"\f", b"\r", b"\r\n"]
CHARACTERS = [
    *WHITESPACE,
    *(bytes([byte]) for byte in b"ax1;=&<>/'\"-!\0\x0b\x0f\x1f\x7f"),
    *(each.encode() for each in "\x80\xa0\xe9\u0416\u07ff\u0800\u2013\u2019\u201c\u65e5"),
    *(each.encode() for each in "\ud7ff\ufeff\uffff\U00010000\U00012019\U0010ffff"),
    *map(bytes.fromhex, ["80", "92", "bf", "c0af", "c2", "d0", "e09f80", "e0a0", "e280", "e6"]),
    *map(bytes.fromhex, ["e697", "eda080", "efbb", "f08f8080", "f09f98", "f4908080", "f5", "ff"]),
]
REFERENCES = [b"&" + name + end for name in REFERENCE_NAMES for end in (b"", b";")]
TAGS = [start + name + b">" for name in TAG_NAMES for start in (b"<", b"</")]

# Random bytes would hardly ever spell these, so each construct has its own alphabet.
TEXT_PIECES = [*CHARACTERS, *REFERENCES, b"<pre>", b"</pre>", b"<b>", b"<p>", b"<td>"]
URL_PIECES = [b"http://", b"HtTp:/", b"ht", b"tp://", b"https://", b"/", b" ", b"\n", b"&#104;"]
ATTRIBUTE_PIECES = [*WHITESPACE, *b"href HREF href= hre hrefs h x = / > ' \" &amp <a".split()]
COMMENT_PIECES = b"<!-- <! <? </ - -- --> --!> ! > < x <![CDATA[ ]]> <!DOCTYPE".split()
RAW_PIECES = [
    *b"<!-- <!- --> - > < </ / x <script <script> </script </script> </SCRIPT> </scrip".split(),
    *(b" ", b"</style>", b"</title", b" a='>'"),
]
CONSTRUCTS = [
    ([b"", b"<pre>"], TEXT_PIECES),
    ([b""], [*TAGS, *(tag.upper() for tag in TAGS), *[b"x", b" "] * 40]),
    ([b"<a href=", b'<a href="', b"<A HREF = '"], URL_PIECES * 12 + TEXT_PIECES),
    ([b"<a ", b"<a", b"</a ", b"<p ", b"<title "], ATTRIBUTE_PIECES),
    ([b"<!--", b"<!", b"<"], COMMENT_PIECES),
    ([b"<script>", b"<script><!--", b"<style>", b"<title>"], RAW_PIECES),
]
ENDINGS = [b"", b">", b"x>y", b'">', b"'>", b"-->", b"</script>"]

# Each outlasts a counter of 8 bits.
LONG = {
    "URL": b"<a href='" + b"long/" * 2000 + b"'>x",
    "name": b"<" + b"b" * 257 + b">x",
    "comment": b"<!--" + b"-" * 256 + b">x",
    "script comment": b"<script><!--" + b"-" * 254 + b"><script></script>x",
    "reference": b"&" + b"a" * 258 + b";",
}

_PRAGMA = b"http-equiv=Content-Type"
# How a page begins, and whether that declares Windows-1252, by the HTML standard.
DECLARATIONS = [
    *(
        (start, True)
        for start in (
            b"<meta charset=windows-1252>",
            b'<META\nCHARSET = " ISO_8859-1:1987 "/>',
            b"<meta/charset='latin1'>",
            b"<meta charset=x-user-defined>",
            b"<meta charset=latin1 charset=utf-8>",
            b"<meta charset=latin1><meta charset=utf-8>",
            b"<meta charset=''><meta name=a content='>'><meta charset=l1>",
            b"<title>\xe9</title><!--" + b" " * 2000 + b"--><meta charset=l1>",
            b"<meta %s content='text/html; charset=iso-8859-1'>" % _PRAGMA,
            b"<meta content=\"chacharset charset = 'l1' x\" %s>" % _PRAGMA,
            b"<meta content=charset=l1;x %s>" % _PRAGMA,
            b"<meta content=charset=utf-8 charset=l1 %s>" % _PRAGMA,
        )
    ),
    *(
        (start, False)
        for start in (
            b"",
            b"\xef\xbb\xbf<meta charset=latin1>",
            b"<meta charset=utf-8><meta charset=latin1>",
            b"<meta charset=utf-16><meta charset=latin1>",
            b"<meta charset=latin1/>",
            b"<meta charset='latin 1'>",
            b"<meta charset='latin1\0'>",
            b"<meta charset=iso_8859-1:19870>",
            b"<meta charset/=latin1>",
            b"<meta content='charset=latin1'>",
            b"<meta content='charset=latin1' http-equiv=refresh %s>" % _PRAGMA,
            b"<meta content='charset=latin1' http-equiv=' content-type'>",
            b"<meta content='charset=\"latin1' %s>" % _PRAGMA,
            b"<meta charset content=charset=l1 %s>" % _PRAGMA,
            b"<meta %s><meta content=charset=l1>" % _PRAGMA,
            b"<!-- <meta charset=l1> --><script>'<meta charset=l1>'</script>",
            b"<i title='<meta charset=l1>'></meta charset=l1><metal charset=l1>",
        )
    ),
]
