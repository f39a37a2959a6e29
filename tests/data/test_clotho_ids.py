"""Clotho's Freesound ids, which tell what it shares with other corpora."""

import hashlib
import shutil

from aac.data import clotho
from aac.data.corpora import load_all
from aac.data.load import load
from aac.settings import Settings
from tests.data.test_clotho import NAMES, publish, small  # noqa: F401


def test_freesound_ids_are_fetched_once_a_study_needs_them(small, server, monkeypatch):  # noqa: F811
    for base, name in enumerate(clotho.METADATA, 1):
        rows = "".join(f'"{clip}",café,{base}{index}\n' for index, clip in enumerate(NAMES))
        server.files[name] = f"file_name,keywords,sound_id\n{rows}".encode("latin-1")
    sums = {name: hashlib.md5(server.files[name]).hexdigest() for name in clotho.METADATA}
    monkeypatch.setattr(clotho, "METADATA", sums)

    def sources(changes):
        return [c.source for c in load_all("clotho", [Settings(changes)]).splits["evaluation"]]

    assert sources({}) == [""] * 3
    assert sources({"data.fraction": 0.5}) == ["freesound:30", "freesound:31", "freesound:32"]


def test_the_official_metadata_gives_real_clips_their_ids(shared, tmp_path):
    folder = shutil.copytree(shared / "data/clotho-sample", tmp_path / "clotho")
    folder.chmod(0o755)
    for name, checksum in clotho.METADATA.items():
        path = shutil.copyfile(shared / "data/clotho-csv" / name, folder / name)
        assert hashlib.md5(path.read_bytes()).hexdigest() == checksum
    assert all(clip.source.startswith("freesound:") for clip in load(folder).splits["evaluation"])
