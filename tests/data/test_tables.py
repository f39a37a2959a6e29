import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aac.data.tables import match, read_predictions, read_references
from aac.errors import InputError

EXPECTED = {
    "007": ("A dog barks in a café", "Rain, then thunder"),
    "NA": ("A naïve man's voice",),
    " a.wav": ('He says "hello"; she waves', "Birds sing"),
}
HEADER = ["file_name", "caption_1", "caption_2"]
ROWS = [[name, *captions, ""][:3] for name, captions in EXPECTED.items()]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


CLEAN = table([HEADER, *ROWS])
FORMS = {
    "semicolons": table([HEADER, *ROWS], delimiter=";"),
    "tabs": table([HEADER, *ROWS], delimiter="\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "all quoted": table([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "header case": table([["File Name", "CAPTION 1", "Caption-2"], *ROWS]),
    "title": 'Captions of 5" tapes, by file\n\n' + CLEAN,
    "excel's hint": "sep=;\n" + table([HEADER, *ROWS], delimiter=";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "index and notes": table([["", *HEADER, "notes"], *([7, *row, "ok"] for row in ROWS)]),
    "line break": CLEAN.replace("Rain, then", "Rain,\r\nthen "),
    "autocorrect": CLEAN.replace("'", "’"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "joined files": table([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "spaces after commas": "".join(
        ", ".join(table([[cell]]).rstrip("\n") for cell in row) + "\n" for row in [HEADER, *ROWS]
    ),
    "row per caption": table(
        [["caption", "fname"], *([text, name] for name in EXPECTED for text in EXPECTED[name])]
    ),
    "json lines": "\n".join(json.dumps({"file": n, "captions": c}) for n, c in EXPECTED.items()),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_excels_encodings_read_alike(saved, encoding):
    assert read_references(saved(CLEAN, encoding)) == EXPECTED


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_reads_alike(saved, form):
    assert read_references(saved(FORMS[form])) == EXPECTED


WORD = st.text("abcNA07éüñç,;|\"'=<>€", min_size=1, max_size=8)
CAPTION = st.lists(WORD, min_size=1, max_size=6).map(" ".join)


@given(
    clips=st.dictionaries(st.builds(str.__add__, st.sampled_from(["", " "]), WORD), CAPTION),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, clips, delimiter, encoding):
    clips = {"first.wav": "a dog barks", **clips}
    path = tmp_path_factory.getbasetemp() / "round.csv"
    rows = [("file_name", "caption_predicted"), *clips.items()]
    path.write_bytes(table(rows, delimiter=delimiter).encode(encoding))
    assert read_predictions(path) == clips


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("\ufeff\ufeff", "is empty"),
        ("utt,words\na,a dog barks\n", "'utt', 'words'.*--columns caption="),
        ("file_name,caption\na.wav,\"['rain', 'win\"\n", "line 2: .*complete list"),
        ("file_name,caption,reference\na.wav,rain,wind\n", "could be in 'caption', 'reference'"),
        ('{"a.wav": "rain", "a.wav": "wind"}', "'a.wav' is repeated"),
        ('{"a.wav": ["a", "dog", "barks", "at", "a", "cat"]}', "hold single words"),
        ("file_name,caption\n", "no clips"),
        ("title\nfile_name,caption\na.wav,rain, then thunder\n", "line 3: more cells"),
        ('file_name,caption\na.wav,"rain\nb.wav,wind\n', "line 2: a double quote"),
        ('file_name,caption\na.wav,"rain\nb.wav,"wind"\n', "line 2: a double quote"),
        ('file_name,caption\na.wav,"rain\nfalls"\n,wind\n', "line 4: file_name is empty"),
        ("file_name,caption\na.wav,\n", "no caption for 1 clip .'a.wav'"),
        ("file_name,caption_1,caption_2\na.wav,x,y\na.wav,x,y\n", "more than one row"),
        ('[{"file_name": "a.wav",\n"caption": "rain"', "line 2: not valid JSON"),
        ('["rain", "wind"]', "does not name its clips"),
        ('{"file_name": "a.wav", "caption": {"en": "rain"}}', "item 1: .* must be text"),
        ("PK\x03\x04\x00\x00", "Save it as CSV"),
    ],
)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read_references(saved(text))


def test_a_short_utf8_file_is_not_taken_for_a_code_page(saved):
    assert read_predictions(saved("file_name,caption\n0,0€\n")) == {"0": "0€"}


def test_numbers_in_json_are_names_as_written(saved):
    assert list(read_references(saved('{"id": 1.50, "caption": "rain"}'))) == ["1.50"]


def test_the_prediction_column_wins_over_references_beside_it_and_may_be_empty(saved):
    text = "file_name,caption,caption_predicted\na.wav,truth,guess\nb.wav,truth,\n"
    assert read_predictions(saved(text)) == {"a.wav": "guess", "b.wav": ""}


def test_references_given_as_predictions_are_refused(saved):
    with pytest.raises(InputError, match="Are these the references"):
        read_predictions(saved(CLEAN))


def test_a_doubled_prediction_is_refused(saved):
    with pytest.raises(InputError, match=r"more than one row for 1 clip \('a.wav'\)"):
        read_predictions(saved("file_name,caption_predicted\na.wav,x\nb.wav,y\na.wav,x\n"))


def test_predictions_are_put_in_the_order_of_the_references():
    assert match({" a.wav": "3", "NA": "2", "007": "1"}, EXPECTED) == ["1", "2", "3"]


def test_missing_and_extra_predictions_are_both_named():
    with pytest.raises(InputError, match=r"No prediction .*' a.wav'.* No reference .*'a.wav'"):
        match({"a.wav": "3", "NA": "2", "007": "1"}, EXPECTED)


def test_audiocaps_references_match_the_names_of_its_audio_files(saved):
    text = "audiocap_id,youtube_id,start_time,caption\n1,-ab_1,30,rain\n2,cd,0,wind\n3,cd,0,gale\n"
    references = read_references(saved(text))
    assert references == {"-ab_1_30": ("rain",), "cd_0": ("wind", "gale")}
    assert match({"cd_0.flac": "2", "Y-ab_1.wav": "1"}, references) == ["1", "2"]
    with pytest.raises(InputError, match="more than one row"):
        match({"cd_0.flac": "2", "Ycd.wav": "2", "Y-ab_1.wav": "1"}, references)


def test_all_of_clotho_loads_with_its_names_intact(shared):
    total = 0
    for path in (shared / "data/clotho-csv").glob("clotho_captions_*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file))[1:]
        references = read_references(path)
        assert list(references) == [row[0] for row in rows]
        assert [[c.split() for c in captions] for captions in references.values()] == [
            [c.split() for c in row[1:]] for row in rows
        ]
        total += len(references)
    assert total == 5929
