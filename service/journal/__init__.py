"""The journal: every transition that clients have sent to an agent, in the order learned."""
