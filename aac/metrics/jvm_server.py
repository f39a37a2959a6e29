"""The child process in which METEOR or SPICE runs: `jvm_server.py PARENT HEAP PROGRAM JAR...`.

Each line of input is a JSON list of a method and its arguments, and gets one line of JSON back.
It calls the programs' classes directly, so that they stay loaded between calls. This also avoids
the two parts of SPICE that fail on recent Java: its JavaScript printer and its native cache.
"""

import json
import os
import signal
import sys
import tempfile
import threading
from typing import Any

import jpype
import psutil
from jpype import JClass

OPTIONS = (
    "-XX:MaxRAMPercentage=50",  # unlike -Xmx, this lets Java shrink the heap to fit `ulimit -v`
    "-XX:CompressedClassSpaceSize=64m",  # the default reserves 1 GB of address space
    "-Xmn400m",  # without this, the heap grows to hold the parser's temporary objects
    "-Xrs",  # the parent process handles signals
    "-XX:+UseParallelGC",
    "-XX:+ExitOnOutOfMemoryError",  # CoreNLP would otherwise continue with a wrong parse
    f"-XX:ErrorFile={tempfile.gettempdir()}/hs_err_pid%p.log",  # not in the working folder
    "-Duser.language=en",  # both programs change letter case by the locale's rules
    "-Duser.country=US",
    "-Dfile.encoding=UTF-8",
)
MOST_THREADS = 8

Parse = list[list[str]]
"""A caption's objects, (object, attribute) pairs and (subject, object, relation) triples."""


class Java:
    def version(self) -> tuple[int, ...]:
        return jpype.getJVMVersion()


class Meteor:
    def __init__(self) -> None:
        options = JClass("java.util.Properties")()
        options.putAll({"language": "en", "norm": "true"})
        configuration = JClass("edu.cmu.meteor.scorer.MeteorConfiguration")(options)
        self._scorer = JClass("edu.cmu.meteor.scorer.MeteorScorer")(configuration)

    def score(self, candidates: list[str], references: list[list[str]]) -> tuple[float, list]:
        """The corpus score, and each clip's."""
        total = JClass("edu.cmu.meteor.scorer.MeteorStats")()
        clips = []
        for candidate, captions in zip(candidates, references, strict=True):
            stats = self._scorer.getMeteorStats(candidate, _list(captions))
            clips.append(stats.score)
            total.addStats(stats)
        self._scorer.computeMetrics(total)
        return total.score, clips


class Spice:
    def __init__(self) -> None:
        threads = min(MOST_THREADS, JClass("java.lang.Runtime").getRuntime().availableProcessors())
        self._parser = JClass("edu.anu.spice.SpiceParser")(None, threads, True)
        self._synonyms = _field(self._parser, "synonyms").get(self._parser)
        # This is SPICE's own pipeline without its last step, named entities, which it never reads.
        options = JClass("java.util.Properties")()
        options.putAll({"annotators": "tokenize,ssplit,parse,lemma", "threads": str(threads)})
        pipeline = JClass("edu.stanford.nlp.pipeline.StanfordCoreNLP")(options)
        annotator = _field(self._parser, "annotator").get(self._parser)
        _field(annotator, "pipeline").set(annotator, pipeline)
        self._references: list[Parse] = []
        self._scenes: list[Any] = []

    def parse(self, captions: list[str]) -> list[Parse]:
        method = self._parser.getClass().getDeclaredMethod(
            "generateTuples", JClass("java.util.List")
        )
        method.setAccessible(True)
        parses = method.invoke(self._parser, _list(captions))
        return [[list(map(str, fact)) for fact in parses[caption]] for caption in captions]

    def score(self, candidates: list[Parse], references: list[Parse]) -> list[float]:
        if references != self._references:
            self._references, self._scenes = references, list(map(self._scene, references))
        evaluation = JClass("edu.anu.spice.Evaluation")
        return [
            evaluation(self._scene(candidate), scene, False, True).f
            for candidate, scene in zip(candidates, self._scenes, strict=True)
        ]

    def _scene(self, parse: Parse) -> Any:
        graph = JClass("edu.anu.spice.SceneGraph")(self._synonyms, True)
        for fact in parse:
            graph.addTuple(_list(fact))
        return JClass("edu.anu.spice.TupleSet")(graph)


def _list(items: list[str]) -> Any:
    return JClass("java.util.ArrayList")(items)


def _field(owner: Any, name: str) -> Any:
    field = owner.getClass().getDeclaredField(name)
    field.setAccessible(True)
    return field


def _end_with(parent: psutil.Process) -> None:
    """Ends a long call when the parent is killed.

    It must not watch stdin: on Windows, imports hang while another thread waits for a pipe.
    """
    parent.wait()
    os._exit(0)


def main(parent: str, heap: str, name: str, *jars: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever Java prints goes to the log
    threading.Thread(target=_end_with, args=[psutil.Process(int(parent))], daemon=True).start()
    jpype.startJVM(*OPTIONS, f"-XX:ErgoHeapSizeLimit={heap}", classpath=jars, interrupt=False)
    program = {"java": Java, "meteor": Meteor, "spice": Spice}[name]()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(program, method)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    os._exit(1)  # an orderly exit would wait for Java's threads
