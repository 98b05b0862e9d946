"""Splitting raw text into tokens, in any script. Suggested spans consist of whole tokens."""

import regex

# The scripts that are written without spaces between words.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_KANA_MARKS = (
    r"\u30fc\uff70\uff9e\uff9f"  # they lengthen or voice kana, and belong to no one script
)
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED_SCRIPTS}{_KANA_MARKS}]]"
_INSIDE_WORD = rf"[\p{{M}}\u00ad\u200c\u200d{_LETTER}]"

_TOKEN = regex.compile(
    "|".join(
        (
            r"[A-Za-z]++(?![.0-9\x80-\U0010ffff])",  # most words, found without Unicode tables
            r"(?:[\p{Lu}\p{Ll}]\.){2,}",  # U.S.
            rf"{_LETTER}{_INSIDE_WORD}*+(?:(?<=\d)[.,:]\d{_INSIDE_WORD}*+)*",  # café, 1,000.50
            rf"(?<={_LETTER})['’]s(?!{_INSIDE_WORD})",
            # One character as a reader sees it, such as a flag or a joined emoji.
            r"(?![\s\p{Cc}\p{Cf}])\X",
        )
    ),
    regex.VERSION1,
)


def tokenise(text: str) -> list[tuple[int, int]]:
    """Return each token's start and exclusive end, in code points.

    Hyphens and apostrophes split words, because names end there: "London-based", "Kenya's". White
    space and invisible characters between words belong to no token.
    """
    return [match.span() for match in _TOKEN.finditer(text)]
