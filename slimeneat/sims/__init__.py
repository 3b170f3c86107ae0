"""Games written once, as Sims, and the policies that play them. This file registers them without importing any."""

from typing import Any

import gymnasium

ENTRY_POINT = "slimeneat.envs.single:SimEnv"
DEFAULT_SIM = "slimeneat.sims.volleyball.sim:Volleyball"


def register(env_id: str, sim: str, max_steps: int, reward_threshold: float | None = None, **keywords: Any) -> None:
    """Register the Sim "module:Class" with Gymnasium, as a single env and as a native vector env.

    An episode is cut at `max_steps`, and training stops at a mean score of `reward_threshold`. `keywords` are defaults
    for the env's keywords and the Sim's parameters.
    """
    gymnasium.register(
        env_id,
        entry_point=ENTRY_POINT,
        vector_entry_point="slimeneat.envs.vector:make_vector_env",
        max_episode_steps=max_steps,
        reward_threshold=reward_threshold,
        order_enforce=False,  # the env checks these two things itself, and each wrapper costs time per step
        disable_env_checker=True,
        kwargs={"sim": sim, **keywords},
    )


register("slimeneat/CartPole-v1", "slimeneat.sims.cartpole:CartPole", 500, reward_threshold=475)

_VOLLEYBALL_FORMS: dict[str, dict[str, Any]] = {
    "": {},
    "Dx": {"observation": "dx"},
    "Pixel": {"observation": "pixels"},
    "NoFrameskip": {"observation": "pixels", "actions": "discrete"},
}
for _form, _keywords in _VOLLEYBALL_FORMS.items():
    for _rules in ("v0", "v1"):
        register(f"slimeneat/SlimeVolley{_form}-{_rules}", DEFAULT_SIM, 3000, rules=_rules, **_keywords)
