"""Two-input control tasks that hold the default fuzzy learner to its promise.

A task is stateless. `start(rng)` gives a state, `step(x, y, action, rng)` gives
`(x, y, reward, terminated)`, and `reference(x, y)` is a controller whose two gains
came from a grid search. `limit` is the step at which an episode is truncated; 0
means that it never ends.
"""


class Thermostat:
    """Hold a room at 21 degrees as the weather drifts. Never ends; rewards are costs."""

    inputs = (("room", 10, 30), ("outside", -5, 15))
    actions = (0, 0.5, 1)
    limit = 0

    @staticmethod
    def start(rng):
        return rng.uniform(14, 26), rng.uniform(0, 10)

    @staticmethod
    def step(room, outside, heat, rng):
        room += 0.05 * (outside - room) + 1.6 * heat + rng.uniform(-0.2, 0.2)
        outside += 0.02 * (5 - outside) + rng.uniform(-1, 1)
        return room, outside, -abs(room - 21) - 0.5 * heat, False

    @staticmethod
    def reference(room, outside, target=21.0, gain=0.6):
        heat = (21 - outside) / 32 + gain * (target - room)
        return 0.0 if heat < 0.25 else 0.5 if heat < 0.75 else 1.0


class Servo:
    """Bring a mass to rest at zero. Episodes are truncated; rewards are tiny."""

    inputs = (("position", -2, 2), ("velocity", -2, 2))
    actions = (-1, 0, 1)
    limit = 80

    @staticmethod
    def start(rng):
        return rng.uniform(-1.5, 1.5), rng.uniform(-1, 1)

    @staticmethod
    def step(position, velocity, force, rng):
        velocity = min(max(velocity + 0.1 * force, -2.0), 2.0)
        position += 0.1 * velocity
        if abs(position) > 2:
            position, velocity = min(max(position, -2.0), 2.0), 0.0
        return position, velocity, -1e-4 * (abs(position) + 0.05 * abs(force)), False

    @staticmethod
    def reference(position, velocity, damping=0.6, band=0.06):
        error = position + damping * velocity
        return -1.0 if error > band else 1.0 if error < -band else 0.0


class Autoscaler:
    """Match replicas to a wandering load. Never ends; rewards sit on a large offset."""

    inputs = (("load", 0, 100), ("replicas", 1, 12))
    actions = (-1, 0, 1)
    limit = 0

    @staticmethod
    def start(rng):
        return rng.uniform(30, 70), 6.0

    @staticmethod
    def step(load, replicas, change, rng):
        replicas = min(max(replicas + change, 1.0), 12.0)
        load = min(max(load + 0.03 * (50 - load) + rng.uniform(-8, 8), 0.0), 100.0)
        dropped = max(load - 10 * replicas, 0.0)
        return load, replicas, 5000 - 10 * replicas - 5 * dropped, False

    @staticmethod
    def reference(load, replicas, up=0.0, down=10.0):
        spare = 10 * replicas - load
        return 1.0 if spare < up else -1.0 if spare > down else 0.0


class Ferry:
    """Steer across a current to a jetty. Each step costs 1, and arriving ends the episode."""

    inputs = (("east", 0, 10), ("north", 0, 10))
    actions = (0, 1, 2, 3)  # east, north, west, south
    limit = 100

    @staticmethod
    def start(rng):
        return rng.uniform(0, 3), rng.uniform(0, 10)

    @staticmethod
    def step(east, north, heading, rng):
        current = 0.3 if 3 < east < 7 else 0.0
        east += 0.6 * ((heading == 0) - (heading == 2)) + rng.uniform(-0.1, 0.1)
        north += 0.6 * ((heading == 1) - (heading == 3)) - current + rng.uniform(-0.1, 0.1)
        east, north = min(max(east, 0.0), 10.0), min(max(north, 0.0), 10.0)
        return east, north, -1.0, abs(east - 8.5) < 1 and abs(north - 7) < 1

    @staticmethod
    def reference(east, north, turn=7.5, band=1.0):
        if east < turn or (east < 8.5 and abs(north - 7) < band):
            return 0.0
        return 1.0 if north < 7 else 3.0


class Tank:
    """Hold a level against a varying inflow. Never ends; rewards are a score up to 1."""

    inputs = (("level", 0, 2), ("inflow", 0, 1))
    actions = (0, 0.25, 0.5, 0.75, 1)
    limit = 0

    @staticmethod
    def start(rng):
        return rng.uniform(0.2, 1.8), rng.uniform(0.2, 0.8)

    @staticmethod
    def step(level, inflow, valve, rng):
        level = min(max(level + 0.2 * (inflow - valve * level**0.5), 0.0), 2.0)
        inflow = min(max(inflow + 0.05 * (0.5 - inflow) + rng.uniform(-0.1, 0.1), 0.0), 1.0)
        return level, inflow, 1 / (1 + (5 * (level - 1.3)) ** 2), False

    @staticmethod
    def reference(level, inflow, target=1.3, gain=4.0):
        valve = inflow / 1.14 + gain * (level - target)
        return min(max(round(4 * valve), 0), 4) / 4


class Inventory:
    """Restock against random demand. Never ends; rewards are noisy and of both signs."""

    inputs = (("stock", 0, 60), ("forecast", 0, 20))
    actions = (0, 10, 20)
    limit = 0

    @staticmethod
    def start(rng):
        return rng.uniform(0, 40), rng.uniform(4, 12)

    @staticmethod
    def step(stock, forecast, order, rng):
        sold = min(stock, forecast * rng.uniform(0.5, 1.5))
        stock = min(stock - sold + order, 60.0)
        forecast = min(max(forecast + 0.05 * (8 - forecast) + rng.uniform(-1.5, 1.5), 0.0), 20.0)
        return stock, forecast, 50 * sold - 20 * order - 4 * stock, False

    @staticmethod
    def reference(stock, forecast, cover=2.2, margin=-2.0):
        short = cover * forecast + margin - max(stock, forecast)
        return 0.0 if short < 0 else 10.0 if short < 10 else 20.0


class Balance:
    """Keep a pole up in gusts. Each step pays 10, and a fall ends the episode."""

    inputs = (("angle", -0.5, 0.5), ("spin", -2, 2))
    actions = (-1, 0, 1)
    limit = 200

    @staticmethod
    def start(rng):
        return rng.uniform(-0.1, 0.1), rng.uniform(-0.2, 0.2)

    @staticmethod
    def step(angle, spin, torque, rng):
        spin += 0.05 * (10 * angle + 4 * torque + rng.uniform(-2, 2))
        angle += 0.05 * spin
        return angle, spin, 10.0, abs(angle) > 0.5

    @staticmethod
    def reference(angle, spin, damping=0.3, band=0.02):
        error = angle + damping * spin
        return -1.0 if error > band else 1.0 if error < -band else 0.0


TUNED_ON = (Thermostat, Servo, Autoscaler, Ferry)
HELD_OUT = (Tank, Inventory, Balance)
