"""Captions as words, the same for training and for every metric."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

FUNCTION_WORDS = frozenset(
    """
    a an the this that these those some any each every another other both all several few many much
    it its itself he him his she her they them their there someone somebody something
    who which what where when while whilst as and or but so if because than then also not n't 's
    am is are was were be been being has have had do does did can could will would may might
    of to in on at by for from with without into onto about after before during until through
    over under up down out off around along across against between near very just again
    """.split()  # noqa: SIM905
)

_UNSPACED = re.compile(
    r"[\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
    r"\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\uff66-\uff9f]"  # kana
)
_SYMBOLS = "&%$#+="
_MARKS = "'_/.,:-"
_LETTER = rf"[^\s{_SYMBOLS}{_MARKS}]"
_CLITIC = rf"(?:n't|'(?:s|m|d|re|ve|ll))(?=n't|(?!{_LETTER}))"
_TOKEN = re.compile(
    rf"""
      {_CLITIC}
    | (?:[a-z]\.){{2,4}}(?!{_LETTER})                                  # t.v.
    | {_LETTER}+ (?:(?:['_/&-] | (?<=\d)[.,:](?=\d)) {_LETTER}+)*      # walkie-talkie, 3.5
    | [{_SYMBOLS}]
    """,
    re.VERBOSE,
)
_FUSED = {
    word: (word[:3], word[3:]) for word in ("cannot", "gimme", "gonna", "gotta", "lemme", "wanna")
}


def tokenize(caption: str) -> list[str]:
    """Lower-case Penn Treebank tokens without punctuation, as caption metrics expect them.

    Each Chinese or Japanese character is one token, as in sacreBLEU.
    """
    text = unicodedata.normalize("NFC", "".join(map(_plain, caption.lower())))
    text = _UNSPACED.sub(r" \g<0> ", text)
    tokens = _TOKEN.findall(re.sub(_CLITIC, r" \g<0> ", text))
    return [part for token in tokens for part in _FUSED.get(token, (token,))]


def join(tokens: Iterable[str]) -> str:
    """Tokens as a caption, with no spaces beside Chinese or Japanese characters."""
    return re.sub(f"(?<={_UNSPACED.pattern}) | (?={_UNSPACED.pattern})", "", " ".join(tokens))


def has_unspaced_script(text: str) -> bool:
    """Whether the text has Chinese or Japanese characters, which are tokenised one by one."""
    return bool(_UNSPACED.search(text))


@cache
def _plain(character: str) -> str:
    """Letters, accents and digits of any script stay, as does what `_TOKEN` looks at."""
    category = unicodedata.category(character)
    if category == "Cf" or character == "\ufe0f":  # invisible: a soft hyphen, an emoji's tail
        return ""
    if category[0] in "LMN" or character in _SYMBOLS + _MARKS:
        return character
    return "'" if character == "’" else " "
