"""A typed client for a qstead server. It takes numpy values, but does not import numpy."""

from service.client.agent import Agent
from service.client.connection import Unreachable
from service.client.server import Client
from service.errors import (
    Conflict,
    Forbidden,
    Gone,
    Invalid,
    NotFound,
    QsteadError,
    TooLarge,
    Unauthorized,
    Unavailable,
)

__all__ = [
    "Agent",
    "Client",
    "Conflict",
    "Forbidden",
    "Gone",
    "Invalid",
    "NotFound",
    "QsteadError",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
]
