"""For reference.py: the random numbers, and the order in which replay takes its transitions."""

SWEEP = 16
FOR_REPLAY, FOR_THE_COIN = 2, 5  # Each purpose has random numbers of its own.


def splitmix64(state, n):
    """Output number n, counting from 0. Steele, Lea and Flood (2014)."""
    z = (state + (n + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def uniform(seed, purpose, count, draw):
    """In [0, 1). The top 53 bits of each output are the state for the next."""
    state = seed
    for n in purpose, count, draw:
        state = splitmix64(state, n) >> 11
    return state / 2**53


class Memory:
    """Transitions are numbered as they come. All but the last `size` are forgotten."""

    def __init__(self, size):
        self.size, self.steps = size, []
        self.previous, self.following = {}, {}  # within an episode, by number

    @property
    def oldest(self):
        return max(len(self.steps) - self.size, 0)

    def bring_back(self, tail):
        """Remember an episode's tail afresh, if other episodes are pushing it out."""
        was_interrupted = tail and tail[-1] != len(self.steps) - 1
        if not was_interrupted or tail[0] > len(self.steps) - self.size:
            return tail
        fresh = []
        for number in tail:
            fresh = self.remember(self.steps[number], fresh)
        return fresh

    def remember(self, step, tail):
        """`tail` has the numbers of its episode's latest transitions. Gives the new tail."""
        number = len(self.steps)
        self.steps.append(step)
        if tail:
            self.previous[number], self.following[tail[-1]] = tail[-1], number
        return [one for one in [*tail, number][1 - SWEEP :] if one >= self.oldest]

    def sweeps(self, count, random):
        """Yields `count` numbers, each with whether it leads to the one yielded just before.

        `random(draw)` is uniform in [0, 1).
        """
        draw, number = 0, len(self.steps) - 1
        while True:
            leads_on = False
            for _ in range(SWEEP):
                if draw == count:
                    return
                if number < self.oldest:
                    break
                if not leads_on:
                    number = self._entry(number)
                yield number, leads_on
                draw += 1
                leads_on = number in self.previous
                number = self.previous.get(number, number - 1)
            number = self.oldest + int(random(draw) * (len(self.steps) - self.oldest))

    def _entry(self, number):
        """A sweep enters an interleaved episode further on, by less than a sweep's length."""
        for _ in range(SWEEP - 1):
            if self.following.get(number, number + 1) != number + 1:
                number = self.following[number]
        return number
