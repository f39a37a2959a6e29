import csv
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

from aac.metrics.java import shipped
from aac.text import FUNCTION_WORDS, has_unspaced_script, join, tokenize

# Each is what the reference tokeniser gives, less its punctuation.
LIKE_THE_REFERENCE = {
    "A dog barks,  then stops.": "a dog barks then stops",
    "A man's dog can't bark and cannot sit": "a man 's dog ca n't bark and can not sit",
    "They don’t ‘sing’; we're gonna": "they do n't sing we 're gon na",  # noqa: RUF001
    'The dogs\' bowls clang -- loudly... "Hello!"': "the dogs bowls clang loudly hello",
    "A walkie-talkie and/or a high- pitched hum": "a walkie-talkie and/or a high pitched hum",
    "3.5 kHz, 1,000 times at 10:30 o'clock": "3.5 khz 1,000 times at 10:30 o'clock",
    "R&B on T.V. at 50% & more": "r&b on t.v. at 50 % & more",
    "Café ÉCOLE 개가 짖는다 собака कुत्ता भौंकता": "café école 개가 짖는다 собака कुत्ता भौंकता",
}
PIECES = [*"as1.,'-/& \n", "n't", "'s", "'re", "cannot", "İ", "\u0301", "\xad", "犬", "が"]


@pytest.mark.parametrize(("caption", "tokens"), LIKE_THE_REFERENCE.items())
def test_tokens_are_the_penn_treebank_ones(caption, tokens):
    assert tokenize(caption) == tokens.split()


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\u2028", "\t", "\xa0", "|||", " (", ".", "\0"])
def test_line_breaks_and_stray_marks_only_part_words(gap):
    assert tokenize(f"rain{gap}falls") == ["rain", "falls"]


def test_the_same_word_is_one_token_however_it_is_encoded():
    assert tokenize("cafe\u0301 ca\xadfé \ufeffCAFÉ") == ["café"] * 3


@settings(max_examples=500)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_tokenising_again_changes_nothing(caption):
    tokens = tokenize(caption)
    assert tokenize(" ".join(tokens)) == tokens == " ".join(tokens).split()


@pytest.mark.parametrize(
    ("caption", "tokens"),
    [("3只狗在叫。", "3 只 狗 在 叫"), ("TVの音とブザー", "tv の 音 と ブ ザ ー")],
)
def test_chinese_and_japanese_are_split_by_character_and_joined_without_spaces(caption, tokens):
    assert has_unspaced_script(caption)
    assert tokenize(caption) == tokens.split()
    assert join(tokens.split()) == caption.lower().rstrip("。")


def test_other_scripts_keep_their_spaces():
    for caption, tokens in LIKE_THE_REFERENCE.items():
        assert not has_unspaced_script(caption)
        assert join(tokens.split()) == tokens


def test_function_words_are_tokens():
    assert all(tokenize(word) == [word] for word in FUNCTION_WORDS)


@pytest.mark.slow
def test_all_of_clotho_is_tokenised_as_by_the_reference_program(shared):
    captions = list(LIKE_THE_REFERENCE)
    for path in (shared / "data" / "clotho-csv").glob("clotho_captions_*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            captions += [caption for row in list(csv.reader(file))[1:] for caption in row[1:]]
    jar = shipped("tokenizer/stanford-corenlp-3.4.1.jar")
    program = ["edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    lines = subprocess.check_output(
        ["java", "-cp", jar, *program], input="\n".join(captions), encoding="utf-8"
    ).splitlines()
    expected = [[word for word in line.split() if word not in PUNCTUATIONS] for line in lines]
    assert len(captions) == 29_645 + len(LIKE_THE_REFERENCE)
    assert list(map(tokenize, captions)) == expected
