import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from aac.errors import InputError
from aac.metrics import EXTRAS, METRICS, Scorer, caption_statistics, floor, metric, unavailable
from aac.metrics.ngrams import NGrams
from aac.text import tokenize

BLEU = ["bleu_1", "bleu_2", "bleu_3", "bleu_4"]
WITHOUT_JAVA = [*BLEU, "rouge_l", "cider_d"]


def captions(shortest):
    words = st.sampled_from(["a", "dog", "barks", "rain", "falls"])
    return st.lists(words, min_size=shortest, max_size=9).map(" ".join)


references = st.lists(captions(1), min_size=1, max_size=4)
systems = st.lists(st.tuples(captions(0), references), min_size=2, max_size=6)


def peer(metric, system, **options):
    candidates = {index: [candidate] for index, (candidate, _) in enumerate(system)}
    theirs = {index: clip for index, (_, clip) in enumerate(system)}
    return metric.compute_score(theirs, candidates, **options)


def score(system, names):
    candidates, theirs = zip(*system, strict=True)
    return Scorer(theirs).score(candidates, names)


def test_six_metrics_reproduce_published_scores_without_java(published, no_java):
    with Scorer(published.references) as scorer:
        scorer.score(published.candidates[::-1], WITHOUT_JAVA)  # leaves no trace on the next
        scores = scorer.score(published.candidates, WITHOUT_JAVA)
    assert list(scores) == WITHOUT_JAVA
    for name, found in scores.items():
        assert found.corpus == pytest.approx(published.corpus[name], abs=1e-6)
        assert found.clips == pytest.approx(published.clips[name], abs=1e-6)
        assert np.mean(found.terms) == pytest.approx(found.corpus, abs=1e-9)


@given(systems)
def test_uneven_references_and_empty_candidates_score_as_in_pycocoevalcap(system):
    corpus, clips = peer(Bleu(4), system, verbose=0)
    expected = [*zip(corpus, clips, strict=True), peer(Rouge(), system), peer(Cider(), system)]
    for found, (corpus, clips) in zip(score(system, WITHOUT_JAVA).values(), expected, strict=True):
        assert found.corpus == pytest.approx(corpus)
        assert found.clips == pytest.approx(list(clips))


@pytest.mark.slow
@given(systems)
def test_scores_equal_those_of_aac_metrics(system):
    assert_as_in_aac_metrics(*map(list, zip(*system, strict=True)))


@pytest.mark.slow
def test_scores_of_real_captions_equal_those_of_aac_metrics(published):
    def tokens(captions):
        return [" ".join(tokenize(caption)) for caption in captions]

    assert_as_in_aac_metrics(tokens(published.candidates), list(map(tokens, published.references)))


def assert_as_in_aac_metrics(candidates, theirs):
    from aac_metrics import functional

    for name, found in Scorer(theirs).score(candidates, WITHOUT_JAVA).items():
        corpus, clips = getattr(functional, name)(candidates, theirs)
        assert found.corpus == pytest.approx(corpus[name].item(), abs=1e-12)
        assert found.clips == pytest.approx(clips[name].tolist(), abs=1e-12)


@given(systems, captions(0))
def test_a_clips_score_is_exactly_the_same_whatever_the_other_clips_get(system, other):
    changed = [(f"new {other} words", system[0][1]), *system[1:]]
    after = score(changed, WITHOUT_JAVA)
    for name, before in score(system, WITHOUT_JAVA).items():
        assert before.clips[1:] == after[name].clips[1:]


def test_caption_statistics_count_tokens():
    found = caption_statistics(["A dog barks.", "a DOG", "", "Rain, rain, rain"])
    assert found == {"vocabulary_size": 4, "mean_length": 2}


def test_caption_statistics_reproduce_the_published_ones(published):
    expected = {"vocabulary_size": 636, "mean_length": 10.6478}
    assert caption_statistics(published.candidates) == pytest.approx(expected, abs=5e-5)


@given(systems)
def test_bleu_terms_are_the_jackknife_of_rescoring_without_each_clip(system):
    def bleu(clips):
        return np.array(peer(Bleu(4), clips, verbose=0)[0])

    count = len(system)
    without = np.array([bleu(system[:i] + system[i + 1 :]) for i in range(count)])
    pseudo = count * bleu(system) - (count - 1) * without
    expected = pseudo - pseudo.mean(0) + bleu(system)
    found = np.array([each.terms for each in score(system, BLEU).values()]).T
    assert found == pytest.approx(expected, abs=1e-9)


@given(st.lists(references, min_size=1, max_size=6), st.lists(captions(0), min_size=1, max_size=8))
def test_the_floor_is_the_best_caption_by_brute_force(theirs, pool):
    scorer = Scorer(theirs)
    scores = [scorer.score([c] * len(theirs), ["cider_d"])["cider_d"].corpus for c in pool]
    assert NGrams(pool, theirs).constant_cider() == pytest.approx(scores)
    assert scores[pool.index(floor(theirs, pool))] == pytest.approx(max(scores))


def test_the_floor_is_returned_as_it_was_written():
    theirs = [["A dog barks."], ["Rain falls."], ["Wind blows hard."]]
    assert floor(theirs, ["A car.", "Wind blows, HARD!", "..."]) == "Wind blows, HARD!"


def test_case_punctuation_and_wordless_references_change_no_score():
    raw = [("A dog\nbarks!", ["A dog, barking.", "..."]), ("RAIN", ["Rain ||| falls", ""])]
    clean = [("a dog barks", ["a dog barking"]), ("rain", ["rain falls"])]
    assert score(raw, WITHOUT_JAVA) == score(clean, WITHOUT_JAVA)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Scorer([]), "no clips"),
        (lambda: Scorer([["rain"], ["?"]]), "clip 2 hold no words"),
        (lambda: Scorer([["rain"]]).score(["a", "b"], BLEU), "2 captions for 1 clips"),
        (lambda: Scorer([["rain"]]).score(["a"], ["cider"]), "Did you mean 'cider_d'"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_a_reference_too_long_for_spice_is_named_before_any_scoring():
    reasons = Scorer([["rain " * 101]]).prepare_all(["spider"])
    assert re.search(r"up to 100 words.*has 101", reasons["spider"])


def test_without_java_its_metrics_are_unavailable_and_refused(no_java):
    reasons = unavailable(METRICS + EXTRAS)
    assert list(reasons) == ["meteor", "spice", "spider", "spider_fl"]
    for name in reasons:
        assert "Java was not found" in Scorer([["rain"]]).prepare_all([name])[name]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
@pytest.mark.parametrize(
    ("report", "reason"),
    [
        ("Unable to locate a Java Runtime.", "does not start"),
        ("  java.home = /jre\n  java.specification.version = 1.8", "is version 1.8"),
    ],
)
def test_a_java_that_will_not_do_is_named(no_java, tmp_path, report, reason):
    (tmp_path / "java").write_text(f"#!/bin/sh\necho '{report}' >&2")
    (tmp_path / "java").chmod(0o755)
    assert reason in unavailable(["meteor"])["meteor"]


def test_versions_name_each_program_behind_a_metric():
    assert {name: metric(name).computed_by() for name in ("meteor", "spider")} == {
        "meteor": "METEOR 1.5",
        "spider": "aac-ablations (tested against aac-metrics 0.5.4) "
        "and SPICE 1.0 with CoreNLP 3.6.0",
    }


def test_heavy_libraries_load_only_when_needed():
    script = """
import sys
from aac.metrics import EXTRAS, METRICS, Scorer, metric, unavailable
unavailable(METRICS + EXTRAS), [metric(name).computed_by() for name in METRICS + EXTRAS]
assert not {"numpy", "scipy", "torch"} & sys.modules.keys()
Scorer([["rain"], ["wind"]]).score(["rain", ""], ["bleu_4", "rouge_l", "cider_d"])
assert not {"aac_metrics", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
