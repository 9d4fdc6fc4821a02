"""The server's learner, without the server."""

from service.agents import defaults
from service.runtime.loaded_agent import LoadedAgent
from service.schemas.agents import AgentOptions
from service.spec import batches
from service.spec.agent_spec import AgentSpec
from service.spec.batches import SentColumns


def spec_of(**options):
    return AgentSpec(defaults.resolve(AgentOptions(**options), None))


def new_agent(**options):
    spec = spec_of(**options)
    return LoadedAgent(spec, spec.blank_checkpoint())


def teach(agent, *transitions):
    """Gives each transition's δ."""
    return agent.learn(batches.checked(agent.spec, SentColumns.of_rows(transitions))).tolist()
