"""Small changes to a text, word by word, so that much of what comes out gets past the lexer."""

import re

_WORD = re.compile(r'"[^"\n]*"|[%@$]?\w+|\s+|.', re.DOTALL)
_NUMBERS = (
    *(
        "0",
        "1",
        "-1",
        "2",
        "3",
        "7",
        "63",
        "64",
        "65",
        "128",
        "255",
        "65536",
        "0x",
        "08",
        "1_",
        "1.5",
        "-0.0",
    ),
    *("2147483648", "4294967296", "9223372036854775808", "18446744073709551616", "1e999", "nan", "9" * 5000),
)
_ODD = (
    *"\0\t\n\r\x0c\x1b\x85\u00a0\u00b2\u0663\u200b\u2028\u201c\u2013\ufeff\udcff\ud800\U0001f600",
    *"\"'\\()[]{}<>,;:.*-=%@$#!",
    *("/*", "//", "...", '""', "i0", "i65", "b64", "void", "null", "poison", "true", "__class__"),
)


def mutate(text, random, donor=""):
    """One to three changes. `donor` is another text to take words and lines from."""
    for _ in range(random.choice((1, 1, 1, 2, 3))):
        change = _change_lines if random.random() < 0.2 else _change_words
        text = change(text, random, donor or text)
    return text


def _change_lines(text, random, donor):
    lines = text.split("\n")
    a, b = random.randrange(len(lines)), random.randrange(len(lines))
    match random.randrange(4):
        case 0:
            del lines[a]
        case 1:
            lines.insert(a, lines[b])
        case 2:
            lines[a], lines[b] = lines[b], lines[a]
        case _:
            lines.insert(a, random.choice(donor.split("\n")))
    return "\n".join(lines)


def _change_words(text, random, donor):
    words = _WORD.findall(text) or [""]
    at = random.choice([n for n, word in enumerate(words) if word.strip()] or [0])
    word, others = words[at], words + _WORD.findall(donor)
    match random.randrange(10):
        case 0:
            del words[at : at + random.choice((1, 1, 2, 5))]
        case 1:
            words.insert(at, random.choice(others))
        case 2:
            words[at : at + random.randrange(2)] = [random.choice(_ODD)]
        case 3:
            words[at:at] = words[at : at + random.randint(1, 4)] * random.choice((1, 1, 2, 300))
        case 4 if random.random() < 0.2:
            del words[at:]
        case 5 | 6 if word[-1:].isdigit():
            words[at] = word.rstrip("0123456789") + random.choice(_NUMBERS)
        case _:
            words[at] = random.choice([other for other in others if _kind(other) == _kind(word)])
    return "".join(words)


def _kind(word):
    first = word[:1]
    if first.isalnum():
        return first.isdigit(), first.isupper(), word[-1].isdigit()
    return first if first in '%@$"' or first.isspace() else "mark"
