"""Tables that are stored as JSON, JSON Lines or YAML, in their usual shapes."""

import io
import json
import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from aac.data.columns import roles_named
from aac.data.names import split_word
from aac.data.raw import MAX_DEPTH, Table, check_size, key, listing
from aac.errors import InputError

Item = dict[str, Any]


def read_json(path: Path, text: str) -> Table:
    """Numbers are kept as they are written, because they may be names."""
    decoder = json.JSONDecoder(
        object_pairs_hook=partial(_object, path),
        parse_int=str,
        parse_float=str,
        parse_constant=lambda _: None,
    )
    text = io.StringIO(text, newline=None).read()
    values, lines, line, start, end = [], [], 1, 0, 0
    try:
        while found := re.compile(r"\S").search(text, end):
            line += text.count("\n", start, start := found.start())
            value, end = decoder.raw_decode(text, start)
            values.append(value)
            lines.append(line)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except RecursionError:
        _check_depth(path, MAX_DEPTH + 1)
    level, depth = values, 0
    while level := [value for value in level if isinstance(value, list | dict)]:
        _check_depth(path, depth := depth + 1)
        level = [inner for v in level for inner in (v.values() if isinstance(v, dict) else v)]
    if len(values) == 1:
        return _table(path, values[0])
    return Table.of(path, zip(lines, _items(path, values), strict=True))


def read_yaml(path: Path, text: str) -> Table:
    import yaml

    class Loader(yaml.CSafeLoader):
        """Reads every value except null as text, so that `007` and `no` stay names."""

        yaml_implicit_resolvers: ClassVar[dict] = {}

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            return _object(path, [(str(k), v) for k, v in self.construct_pairs(node, deep)])

    Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"(~|null|\.nan|)$"), None)
    try:
        # Check the limits first. An alias counts as the whole value that it repeats.
        size = 0
        sizes: dict[str | None, int] = {}
        opened: list[tuple[str | None, int]] = []
        for event in yaml.parse(text, Loader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, size))
                _check_depth(path, len(opened))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = size - before + 8
            elif isinstance(event, yaml.ScalarEvent):
                sizes[event.anchor] = len(event.value) + 8
                size += sizes[event.anchor]
            elif isinstance(event, yaml.AliasEvent):
                check_size(path, size := size + sizes.get(event.anchor, 0))
        return _table(path, yaml.load(text, Loader))
    except yaml.YAMLError as error:
        if "nesting depth" in str(error):  # The scanner reads ahead, and has a limit of its own.
            _check_depth(path, MAX_DEPTH + 1)
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{path} is not plain YAML: {reason[:200]}.") from error


def _check_depth(path: Path, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{path} is nested more than {MAX_DEPTH} levels deep, which is the limit.")


def _object(path: Path, pairs: list[tuple[str, Any]]) -> Item:
    """The libraries would silently keep the last value of a repeated key."""
    if len(item := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"{path}: the key {listing([name])} is repeated. Keep one of each.")
    return item


def _table(path: Path, document: Any) -> Table:
    return Table.of(path, enumerate(_items(path, document), 1), "item")


def _items(path: Path, document: Any) -> list[Item]:
    """One object for each row, whatever the shape of the document."""
    if isinstance(document, dict):
        return _unwrapped(path, document)
    if _all(dict, document):
        if len(document) > 1 and all(len(item) == 1 for item in document):  # [{name: caption}]
            return [row for item in document for row in _unwrapped(path, item)]
        return document
    if _all(list, document) and all(len(pair) == 2 for pair in document):
        return [{"file_name": name, "caption": caption} for name, caption in document]
    raise InputError(
        f'{path} does not name its clips. Expected objects such as {{"file_name": "a.wav", '
        '"caption": "a dog barks"}, or one object that maps each name to its captions.'
    )


def _unwrapped(path: Path, document: Item) -> list[Item]:
    values = list(document.values())
    lists = {name: value for name, value in document.items() if _all(dict, value)}
    if _all(list, document.get("data")) and isinstance(document.get("columns"), list):  # pandas
        titles = list(map(str, document["columns"]))
        return [dict(zip(titles, row, strict=False)) for row in document["data"]]
    if roles_named(list(document)[:1000], {}) == 2:
        if _all(dict, values):  # {column: {row: value}}
            return [{title: cells.get(n) for title, cells in document.items()} for n in values[0]]
        if _all(list, values) and len(set(map(len, values))) == 1:  # {column: [values]}
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        if not any(roles_named(list(items[0]), {}) == 2 for items in lists.values()):
            return [document]
    if values and _all(list, values) | _all(dict, values) and all(map(split_word, document)):
        parts = {split: _items(path, part) for split, part in document.items() if part}
        return [{"part": split} | item for split, items in parts.items() for item in items]
    wrapped = [name for name, value in document.items() if _is_wrapper(name, value)]
    if "annotations" in lists and (clips := lists.get("audios") or lists.get("images")):  # COCO
        by_id = {str(clip.get("id")): clip for clip in clips}
        return [
            by_id.get(str(item.get("audio_id", item.get("image_id"))), {}) | item
            for item in lists["annotations"]
        ]
    if not wrapped and len(lists) == 1 and roles_named(list(next(iter(lists.values()))[0]), {}):
        wrapped = list(lists)
    if len(wrapped) == 1:
        return _items(path, document[wrapped[0]])
    if wrapped:
        raise InputError(f"{path} holds several tables ({listing(wrapped)}). Keep one of them.")
    return [
        {"key": name} | value if isinstance(value, dict) else {"key": name, "caption": value}
        for name, value in document.items()
    ]


def _is_wrapper(name: str, value: Any) -> bool:
    """Whether this key holds the whole table, and not the captions of one clip."""
    usual = "data|files|audios|clips|items|rows|records|annotations|predictions|results|captions"
    return bool(re.fullmatch(usual, key(name))) and (isinstance(value, dict) or _all(dict, value))


def _all(kind: type, values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)
