"""Workers that die, and GPUs that are full or broken."""

import pytest
import torch

from ablations import Study
from ablations.execution import launch, pool
from ablations.execution.devices import Slot
from ablations.execution.job import Job
from ablations.execution.plan import Plan
from ablations.execution.worker import DeviceFaultError, ProcessSpoiltError, Worker
from tests.commands import wait_for, write_study
from tests.stages import Bench
from tests.tiny import tiny

WORKER = '''
"""The real worker process, with stages that take no time. TROUBLE says what happens to them."""
import os, signal, sys, time, types
from ablations.api import worker_process
from ablations.execution import queue, worker

def build(self, stage, opened, on_epoch):
    self.store.update_status(stage, host=worker.platform.node(), pid=os.getpid())
    trouble = os.environ["TROUBLE"]
    (self.store.root / f"built {stage.kind} {self.device} {os.getpid()}").touch()
    if self.device in trouble or (trouble == "crowded" and is_among_first(self, 2)):
        (self.store.root / "tried").touch()
        raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
    count = self.store.root / "signals"
    if trouble.startswith("SIG") and stage.kind == "words" and len([*count.glob("*")]) < 3:
        (count / str(os.getpid())).mkdir(parents=True)
        signal.raise_signal(signal.Signals[trouble])
    return {}

def is_among_first(self, count):
    names = [path.name.split() for path in self.store.root.glob("built * cuda*")]
    return self.device != "cpu" and len({name[-1] for name in names}) <= count

queue.PATIENCE = 60
worker.Worker._build, worker.Worker._refill = build, lambda *_: None
sys.modules["torch"] = types.SimpleNamespace(OutOfMemoryError=MemoryError, Tensor=type("T", (), {}))
sys.modules["aac.runtime.cpu"] = types.SimpleNamespace(tune_memory=lambda: None)
sys.modules["aac.runtime.spinning"] = types.SimpleNamespace(spin_only_on_free_cores=lambda: None)
sys.modules["aac.runtime.device"] = types.SimpleNamespace(release_gpu_memory=lambda: None)
while sys.argv[1] == "cuda:1" and not os.path.exists(os.environ["TRIED"]):
    time.sleep(0.05)
worker_process.main(*sys.argv[1:])
'''


@pytest.fixture
def run(tones, tmp_path, monkeypatch, user_code):
    user_code("quick_worker.py", WORKER)
    monkeypatch.setattr(pool, "ENTRY_POINT", "quick_worker")
    plan = Plan.of(Study.load(write_study(tmp_path / "s.toml", seeds=1), data=tones, out=tmp_path))
    plan.store.create()
    monkeypatch.setenv("TRIED", str(plan.store.root / "tried"))

    def run(trouble, *devices):
        monkeypatch.setenv("TROUBLE", trouble)
        job = Job(plan.study, plan.corpus, plan.precision, plan.work.goals, {})
        with pool.local_pool(job, [Slot(device, 1) for device in devices]) as busy:
            wait_for(lambda: not busy(), 120)
        return [plan.store.error(goal) or plan.store.done(goal) for goal in plan.work.goals]

    run.plan = plan
    return run


def test_a_broken_gpu_is_retired_and_the_others_finish_the_study(run, capsys):
    assert run("cuda:0", "cuda:0", "cuda:1") == [True, True]
    assert capsys.readouterr().err.count("cuda:0 cannot be used") == 1


def test_many_workers_on_a_broken_gpu_count_as_one_fault(run):
    with pytest.raises(pool.WorkerError, match="cuda:0 cannot be used"):
        run("cuda:0", *["cuda:0"] * 3)
    assert not any(run.plan.store.error(goal) for goal in run.plan.work.goals)


def test_workers_that_crowd_each_other_out_give_way_to_one(run, capsys):
    assert run("crowded", "cuda:0", "cuda:0") == [True, True]
    assert "cuda:0 goes on with one worker fewer" in capsys.readouterr().err


def test_work_that_needs_no_gpu_does_not_hold_one(run):
    assert run("", "cuda:0") == [True, True]
    built = [path.name.split()[1:3] for path in run.plan.store.root.glob("built *")]
    assert {kind for kind, device in built if device == "cpu"} == {"features", "words"}
    assert not {kind for kind, device in built if device != "cpu"} & {"features", "words"}


def test_the_only_gpu_stops_the_study_with_its_cause_and_fails_no_cell(run):
    with pytest.raises(pool.WorkerError, match=r"cuda:0 cannot be used: .*ECC error"):
        run("cuda:0", "cuda:0")
    assert not any(run.plan.store.error(goal) for goal in run.plan.work.goals)


def test_three_pre_emptions_are_not_lack_of_memory(run):
    assert run("SIGTERM", "cpu") == [True, True]


def test_workers_are_replaced_and_progress_is_shown_while_the_launcher_scores(run, monkeypatch):
    monkeypatch.setenv("TROUBLE", "SIGTERM")
    monkeypatch.setattr(launch, "_pool", lambda job, *_: pool.local_pool(job, [Slot("cpu", 1)]))
    plan, shown = run.plan, []
    launch.supervise(
        Job(plan.study, plan.corpus, plan.precision, plan.work.goals, {}),
        len(plan.cells),
        lambda: True,
        show=lambda: shown.append(len(plan.missing())),
        track=lambda: wait_for(lambda: 0 in shown, 120),
    )
    assert shown[0] > 0 == shown[-1]


def test_a_stage_that_keeps_killing_its_workers_fails(run):
    assert all("3 workers died in it (SIGKILL)" in error for error in run("SIGKILL", "cpu"))


@pytest.mark.parametrize(
    ("error", "held_by_others", "blamed"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), 70, DeviceFaultError),
        (torch.OutOfMemoryError("CUDA out of memory"), 1, ProcessSpoiltError),
        (RuntimeError("CUDA error: unspecified launch failure"), 0, DeviceFaultError),
        (RuntimeError("CUDA error: device-side assert triggered"), 0, ProcessSpoiltError),
        (FloatingPointError("the loss is nan"), 0, ProcessSpoiltError),
    ],
)
def test_only_a_stages_own_error_fails_it(
    error, held_by_others, blamed, tones, tmp_path, monkeypatch
):
    def fail(*_):
        raise error

    monkeypatch.setattr(Worker, "_build", fail)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (0, 80))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 80 - held_by_others)
    bench = Bench(tones, tmp_path, device="cuda:0")
    stage = bench.plan(tiny()).ancestry()[0]
    with pytest.raises(blamed):
        bench.worker.build(stage)
    assert bool(bench.store.error(stage)) == (blamed is ProcessSpoiltError)
    assert str(error) in bench.store.log(stage).read_text()
