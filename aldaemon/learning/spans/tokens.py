"""Raw text to tokens, in any script. A suggested span starts and ends at a token's edge."""

import regex

# Scripts without spaces, and the marks that lengthen or voice Japanese kana.
_UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u30fc\uff70\uff9e\uff9f"
)
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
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
    """Each token's start and end in code points, end excluded.

    Hyphens and apostrophes part words, since names end there: "London-based", "Kenya's".
    White space and invisible characters between words belong to no token.
    """
    return [match.span() for match in _TOKEN.finditer(text)]
