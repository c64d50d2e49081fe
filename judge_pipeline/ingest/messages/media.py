"""Images and other files inside a text. People and judges are shown a mark such as `[image]` in their place."""

import re

MEDIA = ("image", "audio", "video")
# How the usual files start once they are in base64: PNG, JPEG, GIF and PDF.
SIGNATURES = {"iVBORw0KGgo": "image", "/9j/": "image", "R0lGOD": "image", "JVBERi0": "file"}
# Python and DuckDB both read this. A text that it does not match holds no file.
MAY_HOLD_A_FILE = "|".join((";base64,", "@@@langfuseMedia:", *SIGNATURES))

BASE64 = r"[A-Za-z0-9+/]"
DATA_URL = rf"data:(?:image|audio|video|application)/[\w.+;=-]{{1,100}};base64,{BASE64}+={{0,2}}"
# Langfuse stores a file apart, and leaves this where its data was.
LANGFUSE_FILE = r"@@@langfuseMedia:type=[^@\s]{1,300}@@@"
ADDRESS = f"(?:{DATA_URL}|{LANGFUSE_FILE})"
IN_MARKDOWN = rf'!\[[^\[\]\n]{{0,300}}\]\({ADDRESS}(?: "[^"\n]{{0,300}}")?\)'
BARE = rf"(?<!{BASE64})({'|'.join(SIGNATURES)}){BASE64}{{60,}}={{0,2}}"
FILE = re.compile(f"{IN_MARKDOWN}|{ADDRESS}|{BARE}")
MIME_TYPE = re.compile(r"(?:data:|langfuseMedia:type=)(\w+)/")
# Looking for these first is many times faster than the pattern.
HINTS = MAY_HOLD_A_FILE.split("|")


def medium_of(mime_type: str) -> str:
    kind = mime_type.partition("/")[0]
    return kind if kind in MEDIA else "file"


def without_files(text: str) -> str:
    for hint in HINTS:
        if hint in text:
            return FILE.sub(_mark, text)
    return text


def _mark(found: re.Match[str]) -> str:
    if signature := found[1]:
        return f"[{SIGNATURES[signature]}]"
    return f"[{medium_of(MIME_TYPE.findall(found[0])[-1])}]"
