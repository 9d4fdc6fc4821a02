"""d3rlpy's discrete CQL and FQE on logs of one-hot states. It runs in an environment of its own.

The arguments are a log to learn from, a second log to evaluate on, and a file for the results.
"""

import sys
import time

import d3rlpy
import numpy as np
from d3rlpy.models import VectorEncoderFactory

ALPHAS = (1.0, 0.05)  # CQL's conservatism: the default, and less
STEPS = 4_000
# The default rates are meant for millions of steps.
SETTINGS = {"learning_rate": 1e-3, "batch_size": 128, "target_update_interval": 40}


def dataset(log):
    order = np.argsort(log["episode"], kind="stable")
    return d3rlpy.dataset.MDPDataset(
        np.eye(log["states"], dtype=np.float32)[log["state"][order]],
        log["action"][order].astype(np.int64),
        log["reward"][order] / log["reward"].std(),
        log["terminated"][order],
        log["truncated"][order],
        action_space=d3rlpy.ActionSpace.DISCRETE,
        action_size=int(log["actions"]),
    )


def train(algorithm, data):
    """The CPU seconds that it took."""
    began = time.process_time()
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    algorithm.fit(data, n_steps=STEPS, n_steps_per_epoch=STEPS, **quiet)
    return time.process_time() - began


def main():
    first, second = (dict(np.load(path)) for path in sys.argv[1:3])
    d3rlpy.seed(0)
    states = np.eye(first["states"], dtype=np.float32)
    settings = {"gamma": float(first["gamma"]), "encoder_factory": VectorEncoderFactory([64, 64])}
    data, policies = dataset(first), []
    for alpha in ALPHAS:
        cql = d3rlpy.algos.DiscreteCQLConfig(alpha=alpha, **settings, **SETTINGS).create()
        fit_seconds = train(cql, data)
        policies.append(cql.predict(states))

    fqe = d3rlpy.ope.DiscreteFQE(cql, d3rlpy.ope.FQEConfig(**settings, **SETTINGS))
    estimate_seconds = train(fqe, dataset(second))
    values = fqe.predict_value(states, policies[-1]) * second["reward"].std()
    seconds = [fit_seconds, estimate_seconds]
    np.savez(sys.argv[3], policies=policies, values=values, seconds=seconds)


if __name__ == "__main__":
    main()
