"""`ablations caption`."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from aac.errors import InputError


def caption(
    model: Annotated[Path, Argument(help="A model's folder. results.csv lists them.")],
    audio: Annotated[list[Path], Argument(help="Audio files and folders.")],
    timed: Annotated[
        bool, Option("--timed", help="Give a caption for each window of time.")
    ] = False,
    vtt: Annotated[
        bool, Option("--vtt", help="Write one file's captions as WebVTT subtitles.")
    ] = False,
    window: Annotated[float | None, Option(help="The length of a window, in seconds.")] = None,
    device: Annotated[
        str | None, Option(help="cpu or cuda:N. The default is a GPU, if there is one.")
    ] = None,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Let the model import the Python code that it names.")
    ] = False,
) -> None:
    """Caption audio with a trained model. It prints a CSV in the DCASE submission format."""
    from aac.data.audio import find
    from aac.data.names import readable
    from aac.inference.captioner import Captioner
    from aac.inference.subtitles import webvtt

    files = {path: _name(path, given) for given in audio for path in find([given])}
    if len(set(files.values())) < len(files):
        files = {path: path.as_posix() for path in files}
    files = {path: readable(name) for path, name in files.items()}
    if vtt and len(files) > 1:
        raise InputError(f"A WebVTT file describes one recording, but {len(files)} were given.")
    sys.path += [str(Path.cwd())] if trust_code else []
    captioner = Captioner.load(model, device, trust_code)
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)  # type: ignore[union-attr]
    if vtt:
        for line in webvtt(captioner.timed(next(iter(files)), window)):
            print(line)
        return

    timed = timed or window is not None or any(map(captioner.too_long, files))
    rows = csv.writer(sys.stdout, lineterminator="\n")
    rows.writerow(["file_name", *(["start", "end"] if timed else []), "caption_predicted"])
    failed = False
    for path, name in files.items():
        try:
            if not timed:
                rows.writerow([name, captioner.caption(path)])
            for cue in captioner.timed(path, window) if timed else ():
                rows.writerow([name, f"{cue.start:.2f}", f"{cue.end:.2f}", cue.caption])
        except InputError as error:
            print(f"Skipped {error}", file=sys.stderr)
            failed = True
    if failed:
        raise typer.Exit(1)


def _name(path: Path, given: Path) -> str:
    return path.name if path == given else path.relative_to(given).as_posix()
