"""The ways in which one clip, or one split, is spelled in tables and on disk."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection

AUDIO_SUFFIXES = frozenset(
    {".aac", ".aif", ".aifc", ".aiff", ".au", ".caf", ".flac", ".m4a", ".mka", ".mp3", ".mp4"}
    | {".oga", ".ogg", ".opus", ".w64", ".wav", ".wave", ".webm", ".wma", ".wv"}
)
EXTENSIONS = AUDIO_SUFFIXES | {".npy", ".npz", ".pt", ".pkl", ".h5", ".mkv", ".avi", ".mov"}
"""Of audio, and of the features or videos that other toolkits list in its place."""
WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development"), "dev"),
    **dict.fromkeys(("val", "valid", "validate", "validation"), "val"),
    **dict.fromkeys(("eval", "evaluate", "evaluation"), "eval"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_VIDEO = re.compile(
    r"\[?Y?([\w-]{11})\]?(?:[_-]\[?(\d{1,9})(?:\.\d+)?(?:[_-][\d.]+\]?)?)?", re.ASCII
)


def readable(name: str) -> str:
    """A file's name as text. Bytes that are not UTF-8 are read as Windows-1252, as in tables."""
    return name if name.isascii() else re.sub("[\udc80-\udcff]", _as_windows, name)


def _as_windows(byte: re.Match[str]) -> str:
    return bytes([ord(byte[0]) - 0xDC00]).decode("cp1252", "backslashreplace")


def spellings(name: str) -> list[str]:
    """A table's name for a clip in one Unicode form and with forward slashes, then its aliases.

    AudioCaps' clip `<youtube_id>_<start_time>` is `Y<youtube_id>` in many copies.
    """
    plain = unicodedata.normalize("NFC", readable(name)).replace("\N{NO-BREAK SPACE}", " ")
    plain = plain.replace("\\", "/").removeprefix("./")
    video = re.fullmatch(r"(.+)_\d+", plain)
    return [plain, f"Y{video[1]}"] if video else [plain]


def stem(name: str) -> str:
    """A name without anything that looks like an extension."""
    return re.sub(r"\.[A-Za-z]\w{1,3}$", "", spellings(name)[0])


def is_file_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in EXTENSIONS


def bare(name: str) -> str:
    """A name without a known extension."""
    plain = spellings(name)[0]
    return plain.rpartition(".")[0] if is_file_name(plain) else plain


def base(name: str) -> str:
    """A name without its folders and a known extension."""
    return bare(name).rpartition("/")[2]


def video(name: str) -> tuple[str, int | None] | None:
    """The YouTube id and start time in a name, if it has the form of one."""
    found = _VIDEO.fullmatch(base(name))
    return (found[1], int(found[2]) if found[2] else None) if found else None


def split_word(text: str) -> str | None:
    """The one split that a text such as `test`, `train_audio` or `valSet` names."""
    parts = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    words = {WORDS.get(re.sub(r"(set|data|audio|files|split)$", "", part)) for part in parts}
    words.discard(None)
    if len(words) > 1:  # `dev_test` is the test part of a development set.
        words.discard("dev")
    return words.pop() if len(words) == 1 else None


def near(names: Collection[str], targets: Collection[str], loose: bool) -> dict[str, list[str]]:
    """For each name, the targets that differ from it only in how they are written.

    They may differ in their extension, in leading folders that one of the two leaves out, and in
    the form of a YouTube id. If no name fits any target and `loose` is true, they may also have
    different folders, and the target may have a second extension, as in `5011.2min.mp3`.
    """
    whole, endings, videos, cores = (defaultdict[str, list[str]](list) for _ in range(4))
    for target in targets:
        whole[bare(target)].append(target)
        for ending in _endings(target):
            endings[ending].append(target)
        if found := video(target):
            videos[found[0]].append(target)
        for core in {base(target), base(target).rpartition(".")[0]}:
            cores[core].append(target)

    def fitting(name: str) -> list[str]:
        shorter = next((whole[ending] for ending in _endings(name) if ending in whole), [])
        if found := whole.get(bare(name)) or endings.get(bare(name)) or shorter:
            return found
        clip = video(name)
        return [t for t in videos.get(clip[0], [])[:100] if _same_clip(name, t)] if clip else []

    fits = {name: fitting(name) for name in names}
    if loose and not any(fits.values()):
        return {name: cores.get(base(name) or "/", []) for name in names}
    return fits


def _endings(name: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = bare(name).split("/")[-20:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _same_clip(one: str, other: str) -> bool:
    """Whether two names with one YouTube id agree on the start, in seconds or milliseconds."""
    starts = sorted(clip[1] for clip in map(video, (one, other)) if clip and clip[1] is not None)
    if base(one) == base(other):  # They are in different folders.
        return False
    return len(starts) < 2 or starts[1] in (starts[0], 1000 * starts[0])
