"""How `plan` turns the times of stages into the time of a study."""

from dataclasses import dataclass, field

from hypothesis import given
from hypothesis import strategies as st

from ablations.api.forecast import START_SECONDS, Left, wall_seconds
from ablations.execution.devices import Slot


@dataclass(eq=False)
class Stage:
    parents: dict = field(default_factory=dict)


def seconds(times, workers, device="cpu"):
    cost = {stage: Left(time, 0, alone=device != "cpu") for stage, time in times.items()}
    return wall_seconds(cost, [Slot(device, 1)] * workers) - START_SECONDS


def test_workers_wait_for_a_shared_stage_and_then_divide_its_children():
    shared = Stage({"done already": Stage()})
    times = {shared: 30} | {Stage({"encoder": shared}): 10 for _ in range(3)}
    assert [seconds(times, workers) for workers in (1, 2, 3, 9)] == [60, 50, 40, 40]


def test_a_worker_takes_a_later_stage_while_an_earlier_one_is_not_ready():
    first = Stage()
    assert seconds({first: 10, Stage({"model": first}): 10, Stage(): 20}, 2) == 20


def test_times_taken_with_a_gpu_to_itself_are_not_divided_among_its_workers():
    assert seconds({Stage(): 10 for _ in range(4)}, 4, "cuda:0") == 40


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 30)), min_size=1), st.integers(1, 5))
def test_the_time_lies_within_grahams_bounds_for_list_scheduling(stages, workers):
    times, chains = {}, {}
    for time, parent in stages:
        before = list(times)[parent : parent + 1]
        stage = Stage(dict(enumerate(before)))
        times[stage], chains[stage] = time, time + sum(map(chains.get, before))
    divided, longest = sum(times.values()) / workers, max(chains.values())
    assert max(divided, longest) <= seconds(times, workers) <= divided + longest
