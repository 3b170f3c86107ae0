import copy
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import DummyVecEnv

import slimeneat
from tests.builders import Script, Wrapped, chaser

ID = "slimeneat/SlimeVolley-v1"


def pair(count, mode=AutoresetMode.NEXT_STEP, **settings):
    native = gymnasium.make_vec(ID, count, autoreset_mode=mode, **settings)
    assert type(native).__name__ == "SimVectorEnv"
    return native, gymnasium.make_vec(ID, count, "sync", {"autoreset_mode": mode}, **settings)


def both(envs, method, *arguments, **keywords):
    ours, theirs = (getattr(env, method)(*arguments, **copy.deepcopy(keywords)) for env in envs)
    assert data_equivalence(ours, theirs, exact=True)
    return ours


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("count", "settings"),
    [
        (35, {"max_episode_steps": 600}),
        (33, {"observation": "relative", "actions": "discrete", "max_episode_steps": 560}),
        (3, {"observation": "pixels", "max_episode_steps": 560}),
    ],
    ids=["state", "relative", "pixels"],
)
def test_the_native_env_equals_sync_vector_env(mode, count, settings):
    envs, ends = pair(count, mode, **settings), np.zeros(2)
    both(envs, "reset", seed=7)
    envs[0].action_space.seed(0)
    for step in range(1900 if count == 3 else 1300):
        _, _, terminated, truncated, _ = both(envs, "step", envs[0].action_space.sample())
        ends += terminated.any(), truncated.any()
        if mode is AutoresetMode.DISABLED and (terminated | truncated).any():
            both(envs, "reset", options={"reset_mask": terminated | truncated})
        if step == 50:
            both(envs, "reset", seed=[None, 99, *[None] * (count - 2)], options={"reset_mask": np.arange(count) < 2})
    assert ends.all()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_opponents_change_between_games_as_in_single_envs(mode):
    native, sync = envs = pair(34, mode, opponent="random")
    both(envs, "reset", seed=0, options={"serves": [[15, 10]]})
    changes = {100: chaser(), 700: Wrapped(slimeneat.load_agent("baseline")), 900: "baseline"}
    for step, actions in enumerate(np.random.default_rng(0).integers(2, size=(1500, 34, 3))):
        both(envs, "step", actions)
        if step in changes:
            native.set_opponent(changes[step])
            for env in sync.envs:
                env.unwrapped.set_opponent(copy.deepcopy(changes[step]))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_one_player_sims_native_env_equals_sync_vector_env(mode):
    name = "slimeneat/CartPole-v1"
    envs = (
        gymnasium.make_vec(name, 35, autoreset_mode=mode),
        gymnasium.make_vec(name, 35, "sync", {"autoreset_mode": mode}),
    )
    both(envs, "reset", seed=7)
    ends = sum(both(envs, "step", actions)[2].sum() for actions in np.random.default_rng(0).integers(2, size=(80, 35)))
    assert ends > 35


def test_misuse_is_refused():
    envs = gymnasium.make_vec(ID, 2, actions="discrete", autoreset_mode="Disabled", max_episode_steps=1)
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    envs.reset()
    for actions in ([0], [0, 6], [0, np.nan], [[0, 0, 0]] * 2):
        with pytest.raises(slimeneat.InputError):
            envs.step(actions)
    with pytest.raises(slimeneat.InputError):
        envs.reset(options={"reset_mask": [0, 1]})
    envs.step([0, 0])
    with pytest.raises(ResetNeeded, match="game 0 is over"):
        envs.step([0, 0])
    with pytest.raises(slimeneat.InputError, match="num_envs"):
        gymnasium.make_vec(ID, 10**9)


def test_the_step_limit_can_be_lifted():
    envs = gymnasium.make_vec(ID, 2, max_episode_steps=-1)
    envs.reset()
    assert not envs.step(np.ones((2, 3)))[3].any()


def test_an_opponent_that_cannot_be_copied_is_refused_at_once():
    with pytest.raises(slimeneat.InputError, match="its own copy"):
        gymnasium.make_vec(ID, 2).set_opponent(Script(number for number in range(3)))


def test_unseeded_games_differ():
    assert len(np.unique(gymnasium.make_vec(ID, 50).reset()[0], axis=0)) == 50


def test_any_one_game_renders():
    envs = pair(34, render_mode="rgb_array")
    both(envs, "reset", seed=0)
    for _ in range(40):
        both(envs, "step", np.ones((34, 3)))
    frames = both(envs, "render")
    assert np.array_equal(envs[0].render_game(33), frames[33])
    assert not np.array_equal(frames[0], frames[33])


def test_a_copy_goes_on_from_the_same_moment():
    envs = gymnasium.make_vec(ID, 5, max_episode_steps=50, opponent=Script([(1, 0, 1), (0, 1, 0)]))
    envs.reset(seed=0)
    envs.set_opponent("baseline")
    twins = copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))
    for _ in range(120):
        both(twins, "step", np.ones((5, 3)))


def test_the_tensor_form_plays_the_same_games(torch_backend):
    device, settings = torch_backend.device, {"autoreset_mode": "SameStep", "max_episode_steps": 40}
    tensors, arrays = gymnasium.make_vec(ID, 4, device=device, **settings), gymnasium.make_vec(ID, 4, **settings)
    assert np.array_equal(tensors.reset(seed=1)[0].cpu(), arrays.reset(seed=1)[0])
    for actions in torch.randn(40, 4, 3, device=device, generator=torch.Generator(device).manual_seed(0)).bfloat16():
        *results, info = tensors.step(actions.requires_grad_())
        *wanted, wanted_info = arrays.step(actions.tolist())
        assert all(ours.device.type == device for ours in (*results, info["lives"]))
        assert all(np.array_equal(ours.cpu(), theirs) for ours, theirs in zip(results, wanted, strict=True))
    assert np.array_equal(info["final_obs"].cpu(), np.stack(wanted_info["final_obs"]))
    _, info = tensors.reset(options={"reset_mask": torch.arange(4, device=device) == 2})
    assert info["_lives"].tolist() == [False, False, True, False]


def test_the_sb3_adapter_equals_dummy_vec_env():
    ours = slimeneat.sb3_vec_env(3, max_episode_steps=560, render_mode="rgb_array").venv
    envs = ours, DummyVecEnv([lambda: gymnasium.make(ID, max_episode_steps=560, render_mode="rgb_array")] * 3)
    both(envs, "seed", 4)
    both(envs, "reset")
    cut_short = []
    for actions in np.random.default_rng(0).integers(2, size=(1800, 3, 3)).astype(np.float32):
        *_, done, infos = both(envs, "step", actions)
        cut_short += [info["TimeLimit.truncated"] for info, over in zip(infos, done, strict=True) if over]
    assert set(cut_short) == {False, True}
    both(envs, "render")
    with pytest.raises(slimeneat.InputError, match="all of them"):
        ours.env_method("set_opponent", "random", indices=0)


def test_subprocess_envs_work_after_training_in_the_same_process(python):
    program = f"""
import gymnasium, numpy, slimeneat
from stable_baselines3.common.vec_env import SubprocVecEnv

slimeneat.train(generations=1, out="run")
actions, native = numpy.ones((2, 3), numpy.int8), gymnasium.make_vec("{ID}", 2)
forked = gymnasium.make_vec("{ID}", 2, "async")
spawned = SubprocVecEnv([lambda: gymnasium.make("slimeneat:{ID}")] * 2)
native.reset(seed=3), forked.reset(seed=3), spawned.seed(3), spawned.reset()
for _ in range(60):
    seen = [envs.step(actions)[0] for envs in (native, forked, spawned)]
forked.close(), spawned.close()
print((seen == seen[0]).all())
"""
    assert python(program) == "True"
