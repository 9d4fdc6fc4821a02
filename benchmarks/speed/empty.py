"""The reference: FastAPI routes that do nothing, on the same server stack."""

import gc
import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Transition(BaseModel):
    state: int
    action: int
    reward: float
    next_state: int


class Batch(BaseModel):
    transitions: list[Transition]


@app.get("/")
async def get() -> dict[str, bool]:
    return {"ok": True}


@app.post("/")
async def post(batch: Batch) -> dict[str, bool]:
    """FastAPI parses the one transition that it is sent."""
    return {"ok": True}


if __name__ == "__main__":
    gc.freeze()
    uvicorn.run(app, port=int(sys.argv[1]), access_log=False, log_level="warning")
