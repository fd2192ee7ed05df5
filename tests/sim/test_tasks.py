import numpy as np
import pytest

from stairwise.errors import InputError
from stairwise.sim import ROOMS, Expert, TabletopEnv, classes_of, draw_factors, group_of

NAMED = ("dispose", "fetch", "pour", "press")
HAND = "observation.images.hand"


def every_class(task):
    return [name for names in classes_of(task).values() for name in names]


def bodies(env):
    return {env.world.model.body(number).name for number in range(env.world.model.nbody)}


def play(env, rng=None):
    """The stages after each of the expert's steps."""
    expert, history, over = Expert(env), [], False
    while not over:
        over = any(env.advance(expert.pushed_action(rng) if rng else expert.action()))
        history.append(env.stages)
    return np.array(history)


@pytest.mark.parametrize("task", [*NAMED, "stack", "scoop"])
def test_pushed_experts_succeed_soon_and_pass_the_stages_in_order(task):
    env, lengths = TabletopEnv(task, cameras=()), []
    setups = draw_factors(task, 3, seed=11, names=["all"]).sample(48, 0)
    if task in NAMED:
        setups = [{**setup, "target_object": name} for setup, name in zip(setups, every_class(task), strict=True)]
    for seed, setup in enumerate(setups, 7000):
        assert not any(env.reset(seed=seed, options={"setup": setup})[1]["stages"])
        history = play(env, np.random.default_rng(seed))
        if history[-1, -1]:
            lengths.append(len(history))
            assert (history[:, :-1] >= history[:, 1:]).all()
    assert len(lengths) > 0.95 * len(setups) and np.median(lengths) < 40


@pytest.mark.parametrize("control", ["end-effector", "joints", "pose"])
def test_pouring_tips_the_vessel_in_every_control(control):
    env = TabletopEnv("pour", cameras=(), control=control)
    assert Expert(env).solves({"target_object": "red bottle"}, 0)
    w, x, y, z = env.world.data.body("red bottle").xquat
    assert w**2 - x**2 - y**2 + z**2 < np.cos(np.radians(70))


def test_an_upright_vessel_over_the_cup_is_not_poured():
    env = TabletopEnv("pour", cameras=())
    env.reset(seed=0)
    while not any(env.advance(Expert(env).action() * [1, 1, 1, 0, 1])):
        pass
    assert env.stages == (True, True, False)
    assert np.hypot(*(env.world.tool - env.world.position("cup"))[:2]) < 0.02


@pytest.mark.parametrize("task", NAMED)
def test_doing_the_job_to_a_look_alike_spoils_the_trial(task):
    env = TabletopEnv(task, cameras=())
    env.reset(seed=1, options={"setup": {"look_alikes": "shape"}})
    named, other, *_ = env.task.places
    for _ in range(40):
        env.task.target = other
        action = Expert(env).action()
        env.task.target = named
        env.advance(action)
    assert not env.stages[-1] and not env.task.finished({named})
    env.reset(seed=1, options={"setup": {"look_alikes": "shape"}})
    assert env.task.finished({named})


@pytest.mark.parametrize("task", NAMED)
def test_look_alikes_share_a_shape_or_a_paint_and_come_from_the_targets_set(task):
    env, sets = TabletopEnv(task, cameras=()), classes_of(task)
    assert len(set(every_class(task))) == 48
    for names in sets.values():
        assert np.unique([group_of(name) for name in names], return_counts=True)[1].tolist() == [4] * 4
        for seed, name in enumerate(names):
            kind, of_shape = [("shape", [3]), ("texture", [0]), ("mixed", [1, 2])][seed % 3]
            env.reset(seed=seed, options={"setup": {"target_object": name, "look_alikes": kind}})
            others = bodies(env) & set(every_class(task)) - {name}
            same_shape = {other for other in others if group_of(other) == group_of(name)}
            assert len(others) == 3 and others < set(names) and len(same_shape) in of_shape
            assert all(other.startswith(name.removesuffix(group_of(name))) for other in others - same_shape)


def test_drawn_factors_hold_nothing_held_out():
    drawn = {factor.name: set(factor.values) for factor in draw_factors("pour", 100).factors}
    assert drawn == {
        "target_object": set(classes_of("pour")["training"]),
        "room": set(ROOMS["training"]),
        "look_alikes": {"shape", "texture", "mixed"},
    }
    env = TabletopEnv("dispose", cameras=())
    assert {env.reset(seed=seed)[1]["target"] for seed in range(20)} < set(classes_of("dispose")["training"])


def test_the_target_option_wins_and_other_tasks_classes_are_refused():
    env = TabletopEnv("press", cameras=())
    options = {"setup": {"target_object": "red round button"}, "target": "pink cross button"}
    assert env.reset(options=options)[1]["task"] == "press the pink cross button"
    with pytest.raises(InputError, match=r"no target_object 'red can'.*red round button"):
        env.reset(options={"setup": {"target_object": "red can"}})


@pytest.mark.parametrize("task", NAMED)
def test_the_hand_camera_starts_with_everything_in_view(task):
    env = TabletopEnv(task, 96, ("hand",), labels=True)
    for seed, name in enumerate(every_class(task)[::5]):
        info = env.reset(seed=seed, options={"setup": {"target_object": name}})[1]
        assert info["masks"][HAND].sum((1, 2)).min() > 35
        rows, columns = np.nonzero(info["masks"][HAND][env.task.objects.index(name)])
        assert env.target_boxes() == {HAND: (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)}
    for _ in range(12):
        env.advance(np.append([0, 1], env.action_space.sample()[2:] * 0))
    assert env.target_boxes() == {HAND: None}


def test_a_setups_own_table_and_light_win_over_its_rooms():
    env = TabletopEnv("stack", cameras=("wrist",))
    own = {"table_texture": "tile-9", "lighting": "light-9"}
    setups = (own, own | {"room": "room-1"}, {"room": "room-1"})
    plain, kept, replaced = (env.reset(seed=0, options={"setup": s})[0]["observation.images.wrist"] for s in setups)
    assert (plain == kept).all(-1).mean() > 0.7 > 0.1 > (plain == replaced).all(-1).mean()


def test_counted_distractors_move_at_each_start_and_uncounted_ones_stay():
    env = TabletopEnv("stack", cameras=())

    def places(value, seed):
        env.reset(seed=seed, options={"setup": {"distractors": value}})
        return np.array([env.world.position(name) for name in sorted(bodies(env)) if name.startswith("distractor")])

    assert np.linalg.norm(places("clutter-7x4", 0) - places("clutter-7x4", 1), axis=1).min() > 0.01
    assert np.median(np.linalg.norm(places("clutter-7", 0) - places("clutter-7", 1), axis=1)) == 0
    assert (len(places("clutter-7x4", 0)), len(places("clutter-7", 0))) == (4, 3)


def test_the_ball_rides_on_the_scoop_by_contact_alone():
    env = TabletopEnv("scoop", cameras=())
    assert Expert(env).solves({}, 0) and env.world.model.neq == 0
    env.world.model.geom_conaffinity[env.world.model.body("ball").geomadr] = 0
    for _ in range(3):
        env.advance(np.zeros(4))
    assert env.world.position("ball")[2] < 0.03
