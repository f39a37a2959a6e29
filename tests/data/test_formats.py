"""One table gives the same scores however it is written, and oversized input is refused."""

import csv
import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow.parquet import write_table

from aac.data import raw
from aac.data.tables import read_matched, read_predictions, read_references
from aac.errors import InputError
from aac.metrics import Scorer


def delimited(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def long(clips, name="file_name", caption="caption"):
    return [{name: clip, caption: text} for clip, texts in clips.items() for text in texts]


def wide(clips):
    return [
        {"audio": clip} | {f"caption_{n}": text for n, text in enumerate(texts, 1)}
        for clip, texts in clips.items()
    ]


def listed(clips, printed):
    return delimited([("fname", "captions"), *((clip, printed(clips[clip])) for clip in clips)])


def excel(clips):
    pd.DataFrame(wide(clips)).to_excel(stream := io.BytesIO(), startrow=2, engine="openpyxl")
    return stream.getvalue()


def annotated(clips):
    files = [
        {"filename": clip, "annotations": [{"id": 1, "sentence": text} for text in texts]}
        for clip, texts in clips.items()
    ]
    return yaml.safe_dump({"files": files})


def coco(clips):
    ids = {clip: number for number, clip in enumerate(clips)}
    notes = [
        {"id": number, "audio_id": ids[row["file_name"]], "caption": row["caption"]}
        for number, row in enumerate(long(clips))
    ]
    audios = [{"id": number, "file_name": clip} for clip, number in ids.items()]
    return json.dumps({"audios": audios, "annotations": notes})


def keyed(clips):
    rows = enumerate(long(clips, "source", "target"))
    return "\n".join(json.dumps({"key": f"utt{number}"} | row) for number, row in rows)


WRITERS = {
    "long.csv": lambda clips: pd.DataFrame(long(clips)).to_csv(),
    "wide.tsv": lambda clips: pd.DataFrame(wide(clips)).to_csv(sep="\t").encode("utf-16"),
    "python-lists.csv": lambda clips: listed(clips, repr),
    "json-lists.csv": lambda clips: listed(clips, json.dumps),
    "numpy-lists.csv": lambda clips: listed(clips, lambda texts: str(np.array(texts))),
    "no-header": lambda clips: "".join("\t".join(row.values()) + "\n" for row in long(clips)),
    "no-header.csv": lambda clips: delimited(row.values() for row in long(clips)),
    "array.json": lambda clips: json.dumps(long(clips, "audio_id", "text"), indent=1),
    "wrapped.json": lambda clips: json.dumps({"count": 3, "data": wide(clips)}),
    "mapping.json": json.dumps,
    "objects.json": lambda clips: json.dumps({c: {"captions": t} for c, t in clips.items()}),
    "columns.json": lambda clips: pd.DataFrame(long(clips)).to_json(),
    "lists.json": lambda clips: json.dumps(pd.DataFrame(long(clips)).to_dict("list")),
    "split.json": lambda clips: pd.DataFrame(long(clips)).to_json(orient="split"),
    "by-split.json": lambda clips: json.dumps({"test": long(clips)}),
    "coco.json": coco,
    "keys.jsonl": keyed,
    "annotated.yaml": annotated,
    "mapping.yml": yaml.safe_dump,
    "book.xlsx": excel,
    "rows.parquet": lambda clips: pd.DataFrame(long(clips)).to_parquet(),
    "lists.parquet": lambda clips: pd.DataFrame(
        clips.items(), columns=["path", "captions"]
    ).to_parquet(),
}
RENAMED = [str, "audio/{}".format, "C:\\data\\{}".format, lambda name: name.removesuffix(".wav")]
WORD = st.sampled_from(["dog", "rain,", "café", "man's", '"loud"', "a;b", "7", "null", "犬", "[x]"])
CAPTION = st.lists(WORD, min_size=1, max_size=5).map(lambda words: " ".join(["a", *words]))
NAME = st.text("aB07é, _", min_size=1, max_size=5).map("c{}.wav".format)


def save(folder, form, clips, zipped=False):
    data = WRITERS[form](clips)
    data = data.encode() if isinstance(data, str) else data
    zipped = zipped and not form.endswith(("xlsx", "parquet"))
    path = folder / (form + ".gz" * zipped)
    folder.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(data) if zipped else data)
    return path


def scores(references, predictions):
    with Scorer(references) as scorer:
        found = scorer.score(predictions, ["bleu_2", "rouge_l", "cider_d"])
    return [score.corpus for score in found.values()]


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=10)
@given(
    clips=st.dictionaries(
        NAME, st.tuples(CAPTION, st.lists(CAPTION, min_size=1, max_size=3)), min_size=2, max_size=4
    ),
    other_form=st.sampled_from(list(WRITERS)),
    renamed=st.sampled_from(RENAMED),
    zipped=st.booleans(),
)
def test_no_way_of_writing_a_table_changes_its_scores(
    tmp_path_factory, form, clips, other_form, renamed, zipped
):
    folder = tmp_path_factory.getbasetemp()
    truth = {name: texts for name, (_, texts) in clips.items()}
    if other_form in ("no-header.csv", "keys.jsonl"):  # Only the extension shows their names.
        renamed = str
    guesses = {renamed(name): [clips[name][0]] for name in reversed(clips)}
    references = save(folder / "references", form, truth, zipped)
    predictions = save(folder / "predictions", other_form, guesses, not zipped)

    found = read_matched(references, [predictions], {})

    assert {name: list(texts) for name, texts in found.references.items()} == truth
    expected = scores(list(truth.values()), [guess for guess, _ in clips.values()])
    read = scores(list(found.references.values()), found.predictions[predictions])
    assert read == pytest.approx(expected)


@pytest.fixture
def saved(tmp_path):
    def write(data, name="table.csv"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return write


@pytest.mark.parametrize("ids", ["[4, 18, 2]", "4 18 2", "tensor([4, 18, 2])", "[[4, 2], [5, 2]]"])
def test_token_ids_are_never_scored(saved, ids):
    both = delimited([("preds", "cands", "fname"), (ids, "a cow moos", "a.wav")])
    assert read_predictions(saved(both)) == {"a.wav": "a cow moos"}
    only = delimited([("preds", "caption", "fname"), (ids, "the true caption", "a.wav")])
    with pytest.raises(InputError, match="'preds' holds numbers"):
        read_predictions(saved(only))


@pytest.mark.parametrize("titles", ["prediction,candidate", "pred,pred_beam", "caption,my_model"])
def test_two_columns_that_could_be_the_prediction_need_the_users_choice(saved, titles):
    path = saved(
        f"file,{titles}\na.wav,a cow moos,a calf calls\nb.wav,it is hailing,ice is falling"
    )
    with pytest.raises(InputError, match=r"predictions could be in .*--columns prediction="):
        read_predictions(path)
    assert read_predictions(path, {"prediction": titles.split(",")[1]})["a.wav"] == "a calf calls"


def test_the_user_can_name_any_columns(saved):
    path = saved("My export\nTon;Text A;Text B;Notiz\nx;eine Kuh;ein Kalb;gut\n")
    for caption in ("text*", "Text A+text_b"):
        found = read_references(path, {"name": "ton", "caption": caption})
        assert found == {"x": ("eine Kuh", "ein Kalb")}


def test_a_named_column_that_no_file_has_is_refused(saved):
    path = saved("file_name,caption\na.wav,a cow moos\n")
    with pytest.raises(InputError, match=r"no column 'beam'.*'file_name', 'caption'"):
        read_matched(path, [path], {"prediction": "beam"})


def test_the_prediction_column_may_have_the_title_of_the_references(saved):
    references = saved("file,caption,description\na.wav,a calf,my field notes\n", "truth.csv")
    predictions = saved("file,caption,prompt\na.wav,a cow,describe it\n")
    found = read_matched(references, [predictions], {"prediction": "caption"})
    assert (found.references, found.predictions) == (
        {"a.wav": ("a calf",)},
        {predictions: ["a cow"]},
    )


def test_an_id_that_changes_within_one_file_may_not_name_the_clips(saved):
    rows = "\n1,a.wav,hail\n2,a.wav,wind"
    assert list(read_references(saved("id,source_file,caption" + rows))) == ["1", "2"]
    with pytest.raises(InputError, match="--columns name=location"):
        read_references(saved("id,location,caption" + rows))


def test_a_placeholder_does_not_name_the_clips(saved):
    rows = [{"id": number, "audio": "wav_path", "caption": "hail"} for number in (7, 8)]
    assert list(read_references(saved(json.dumps({"data": rows})))) == ["7", "8"]


def test_one_file_may_hold_both_sides_without_names(saved):
    path = saved(json.dumps([{"prediction": "a cow", "ground_truth": "a calf"}] * 2))
    found = read_matched(path, [path], {})
    assert list(found.references.values()) == [("a calf",)] * 2
    assert found.predictions[path] == ["a cow"] * 2


def test_a_line_break_in_an_audiocaps_caption_is_part_of_it(saved):
    text = "audiocap_id,youtube_id,start_time,caption\n1,ab,0,hail\rfalls, then stops\n2,cd,0,wind"
    assert read_references(saved(text)) == {"ab_0": ("hail falls, then stops",), "cd_0": ("wind",)}


def test_yaml_names_stay_text_and_yaml_runs_no_code(saved):
    assert list(read_references(saved("007: a cow\nno: a calf\n", "a.yaml"))) == ["007", "no"]
    with pytest.raises(InputError, match="not plain YAML"):
        read_references(saved("a.wav: !!python/name:os.getcwd\n", "a.yaml"))


@pytest.mark.parametrize("name", ["deep.json", "deep.yaml"])
@pytest.mark.parametrize("depth", [21, 100_000])
def test_deep_nesting_is_refused(saved, name, depth):
    with pytest.raises(InputError, match="more than 20 levels"):
        read_references(saved("[" * depth + "]" * depth, name))


def test_yaml_aliases_count_at_their_full_size(saved):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="more than 256 MB"):
        read_references(saved("\n".join(["a0: &a0 hail", *lines]), "a.yaml"))


def test_compressed_files_are_refused_past_the_limit(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(raw, "MAX_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2**21)
    write_table(pa.table({"caption": ["hail " * 200] * 2000}), tmp_path / "big.parquet")
    saved(gzip.compress(b" " * 2**21), "big.csv.gz")
    for path in tmp_path.glob("big.*"):
        with pytest.raises(InputError, match="unpacks to more than 1 MB"):
            read_references(path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(b"file_name,caption\n" * 50, mtime=0)[:-12], "incomplete gzip"),
        (b"PAR1 and no more", "incomplete parquet"),
        (b"\xd0\xcf\x11\xe0\x00\x81", "Save it as CSV"),
    ],
)
def test_a_damaged_or_unknown_file_gets_one_message(saved, caplog, data, cause):
    with pytest.raises(InputError, match=cause):
        read_references(saved(data))
    assert not caplog.records


VIDEOS = {"Yk3-Tq_x9Zw_30": ("hail",), "p0Lm2Nb7_4A_0": ("wind",)}


@pytest.mark.parametrize("form", ["{0}", "Y{0}.wav", "a/Y{0}_{1}.flac", "{0}_{1}000_99000.mp3"])
def test_youtube_names_match_in_each_form(saved, form):
    rows = [(form.format(*name.rsplit("_", 1)), name) for name in VIDEOS]
    predictions = saved(delimited([("id", "prediction"), *rows]))
    found = read_matched(saved(json.dumps(VIDEOS), "truth.json"), [predictions], {})
    assert found.predictions[predictions] == list(VIDEOS)


@pytest.mark.parametrize(
    ("truth", "guesses", "cause"),
    [
        (["a/1.wav", "b/1.wav"], ["1.wav"], "fits several clips"),
        (["a/1.wav", "a/2.wav"], ["a/1.wav", "b/2.wav"], "No reference for .*b/2.wav"),
        (["p0Lm2Nb7_4A_0", "p0Lm2Nb7_4A_10"], ["Yp0Lm2Nb7_4A.wav"], "fits several clips"),
        (["p0Lm2Nb7_4A_0"], ["p0Lm2Nb7_4A_10"], "No name is in both"),
    ],
)
def test_a_name_is_never_matched_by_a_guess(saved, truth, guesses, cause):
    references = saved(json.dumps(dict.fromkeys(truth, "hail")), "truth.json")
    with pytest.raises(InputError, match=cause):
        read_matched(references, [saved(json.dumps(dict.fromkeys(guesses, "hail")))], {})
