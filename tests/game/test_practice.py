import numba
import numpy as np
import pytest

from slimeneat.compute.lanes import PARTIAL_SUMS, WIDTH, to_blocks, zeroed_rows
from slimeneat.game import practice
from slimeneat.game.baseline import baseline
from slimeneat.game.blocks import BALL, FEATURE_ROWS, RIGHT, VIEW, joined, line_up
from slimeneat.game.features import OBSERVATIONS
from slimeneat.game.players import NEVER, Controls, Players
from slimeneat.game.serves import serve_table
from slimeneat.networks.compiler import compile_genomes
from slimeneat.networks.numba_backward import backpropagate
from slimeneat.networks.numba_step import step_network
from tests.builders import population_of
from tests.references import random_graph

torch = pytest.importorskip("torch")
FEATURES = OBSERVATIONS["relative"]


def feed_forward(rng, inputs, outputs):
    graph = random_graph(rng, inputs, outputs, 10, ("tanh", "relu", "identity"))
    graph["edges"] = [edge for edge in graph["edges"] if not edge["delayed"]]
    graph["nodes"] = [node | {"leak": 0} for node in graph["nodes"]]
    return population_of([graph])


def autograd(networks, rows, objective):
    """The gradient of `objective(outputs)`, for the biases and then the weights, and those (outputs, rows) outputs."""
    from slimeneat.networks.torch_step import TorchNetworks

    model = TorchNetworks(networks)
    parameters = model.bias.requires_grad_(), model.weight.requires_grad_()
    outputs = model.respond(torch.tensor(rows, dtype=torch.float32)[None], 1)[0]
    return torch.hstack(torch.autograd.grad(objective(outputs), parameters))[0].numpy(), outputs.detach().numpy()


@numba.njit
def there_and_back(values, slopes, inputs, node_count, nodes, edges, sums):
    step_network(values, inputs, node_count, nodes, edges)
    backpropagate(values, slopes, inputs, node_count, nodes, edges, sums)


@pytest.mark.parametrize("seed", range(10))
def test_backpropagation_equals_autograd(seed):
    rng = np.random.default_rng(seed)
    networks = compile_genomes(feed_forward(rng, 4, 3))
    rows, wanted = rng.normal(size=(WIDTH, 4)), rng.normal(size=(3, WIDTH))
    expected, _ = autograd(networks, rows, lambda outputs: (outputs * torch.tensor(wanted)).sum())
    values, slopes = zeroed_rows(2, networks.slots)
    values[:4], slopes[networks.outputs[0]] = rows.T, wanted
    sums = np.zeros((len(expected), PARTIAL_SUMS), np.float32)
    there_and_back(values, slopes, 4, networks.node_count[0], networks.nodes[0], networks.edges[0], sums)
    np.testing.assert_allclose(sums.sum(axis=1), expected, rtol=1e-3, atol=1e-3)
    assert not slopes.any()


def test_a_stretch_gives_the_gradient_of_log_probability_times_advantage():
    rng, rewards = np.random.default_rng(1), practice.Rewards(loss_weight=0.5, discount=0.9, trace=0.8)
    player = Players(feed_forward(rng, 14, 3), Controls(FEATURES))
    critic = Players(feed_forward(rng, 14, 1), Controls(FEATURES, (NEVER,) * 3))
    session = practice.Practice(joined([line_up(baseline())]), np.zeros((1, 2), np.int64), "v1", rng)
    serves = to_blocks(serve_table(0, np.arange(WIDTH)).reshape(WIDTH, -1))
    for _ in range(3):
        (gradient,), _ = session.stretch(line_up(player), line_up(critic), serves, rewards, 1)
    thoughts, _, notes, *_ = session._spare[0]

    seen = thoughts[:, :FEATURE_ROWS][:, practice.blocks.feature_columns(FEATURES)].transpose(0, 2, 1)
    worth = autograd(critic.networks, seen.reshape(-1, 14), torch.sum)[1].reshape(-1, WIDTH)
    advantage = notes[:, 3]
    following = np.vstack((advantage[1:], np.zeros(WIDTH)))
    reward = advantage - 0.9 * (worth[1:] + 0.8 * following) + worth[:-1]
    assert set(np.round(reward, 2).ravel()) <= {0, 1, -0.5}
    assert np.round(reward, 2).min() == -0.5
    assert reward.min(axis=0).sum() == pytest.approx(-0.5 * session._games[0, practice.TALLY + 1].sum(), abs=0.01)

    def objective(logits):
        pressed = (torch.tensor(notes[:, :3].transpose(1, 0, 2).reshape(3, -1)) + logits.sigmoid()).round().detach()
        log_probability = torch.distributions.Bernoulli(logits=logits).log_prob(pressed).sum(dim=0)
        return (log_probability * torch.tensor(advantage.ravel())).sum()

    expected, _ = autograd(player.networks, seen[:-1].reshape(-1, 14), objective)
    np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=1e-3 * np.abs(expected).max())


def test_a_drill_starts_near_the_net_and_is_seen_at_once():
    session = practice.Practice(line_up(baseline()), np.zeros((20, 2), np.int64), "v1", np.random.default_rng(0))
    session.drill(0.25)
    rows = session._games.transpose(1, 0, 2).reshape(-1, 20 * WIDTH)
    rows = rows[:, rows[RIGHT] > 0]
    assert 120 < rows.shape[1] < 200
    assert ((rows[RIGHT] <= 4) & (rows[BALL] > 1) & (rows[BALL + 1] > 2)).all()
    np.testing.assert_allclose(rows[VIEW : VIEW + 8] * 10, rows[np.r_[RIGHT : RIGHT + 4, BALL : BALL + 4]], atol=1e-5)
