"""The dashboard, in headless Chromium, against a real server."""

import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import missing
from tests.samples import COMMUTE, PLAIN, SQUARE
from tests.servers import PATIENCE, Agent, Server, eventually, ok

CHROMIUMS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic"]
SECONDS = PATIENCE // 4  # for a page to show something
HOSTILE = ["<img src=x onerror=alert(1)>", '<a href="/x">&amp;</a><br>', "__proto__", "%{x} $y$"]

expect.set_options(timeout=SECONDS * 1000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, CHROMIUMS)), None)):
        missing("The dashboard was skipped: put chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(f"sqlite:///{tmp_path_factory.mktemp('dashboard')}/site.db") as server:
        yield server
        assert "A request failed" not in server.log()


class Tab:
    """A browser tab that accepts every confirmation, and notes all that goes wrong."""

    def __init__(self, page):
        self.page, self.faults, self.refusals = page, [], []
        page.set_default_timeout(SECONDS * 1000)
        page.on("console", self._note)  # A violation of the security policy is logged too.
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", self._answer)

    def _note(self, message):
        if message.type in ("error", "warning"):
            refused = (
                message.text.startswith("Failed to load") and "/v1/" in message.location["url"]
            )
            (self.refusals if refused else self.faults).append(message.text)

    def _answer(self, dialog):
        if dialog.type != "confirm":
            self.faults.append(dialog.message)
        dialog.accept()

    def reset(self):
        self.page.evaluate("location.hash = '/nowhere'")
        self.page.set_viewport_size({"width": 1280, "height": 720})
        self.page.emulate_media(color_scheme="light")
        self.faults, self.refusals = [], []

    def open(self, server, path="/"):
        self.page.goto(f"{server.url}/#{path}")

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def click(self, name):
        self.page.get_by_role("button", name=name).click()

    def shows(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def has_rows(self, title, *rows):
        cells = [text for row in rows for text in row]
        expect(self.panel(title).locator("td")).to_have_text(cells)

    def traces(self, label, until=bool):
        """What a plot draws, once `until` holds of it."""
        plot = self.page.get_by_role("img", name=label)

        def probe():
            found = plot.evaluate("plot => plot.data")
            return found and until(found) and found

        return eventually(probe, SECONDS)

    def query(self, values):
        for label, value in values.items():
            self.panel("Query a state").get_by_label(label, exact=True).fill(value)
        self.click("Query")
        return self.panel("Query a state").locator("dd")

    def tab_to(self, target):
        target.wait_for()
        for _ in range(60):
            self.page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    def fits(self):
        return self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def only_tab(browser):
    """The tests take turns in it, as Plotly is slow to load."""
    return Tab(browser.new_page())


@pytest.fixture
def lenient_tab(only_tab):
    """For tests in which the server refuses a request."""
    only_tab.reset()
    yield only_tab
    assert only_tab.faults == []


@pytest.fixture
def tab(lenient_tab):
    yield lenient_tab
    assert lenient_tab.refusals == []


def test_a_new_server_with_keys_and_no_worker(lenient_tab, tmp_path):
    tab, page = lenient_tab, lenient_tab.page

    def enter(key):
        expect(page.get_by_label("Key")).to_be_focused()
        page.keyboard.type(f"{key}\n")

    settings = {"api_key": "may-write", "read_key": "may-läsa", "no_worker": True}
    with Server(f"sqlite:///{tmp_path}/new.db", **settings) as server:
        tab.open(server, "/experiments")
        enter("wrong")
        tab.shows("The server refused that key.")
        enter("may-läsa")
        tab.shows("No experiments yet.")
        page.get_by_role("link", name="Agents").click()
        tab.shows("No agents yet.")
        tab.click("Cliff walking")
        tab.shows("this key may only read")

        tab.click("Forget key")
        enter("may-write")
        tab.click("Cliff walking")
        tab.shows("0 of 100 episodes · waiting for a worker")
        page.reload()
        tab.shows("No episodes yet.")
        expect(tab.panel("Grid").locator("td.unvisited")).to_have_count(37)
    tab.shows("The server does not answer.")
    page.goto("about:blank")


def test_files_carry_a_strict_policy_and_stay_out_of_the_document(site):
    with httpx.Client(base_url=site.url, trust_env=False) as client:
        for path in ("/", "/static/main.js", "/static/plotly.min.js"):
            headers = client.get(path).raise_for_status().headers
            policy = headers["content-security-policy"].split("; ")
            assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= {
                *policy
            }
            assert headers["x-content-type-options"] == "nosniff"
            assert client.get(path, headers={"If-None-Match": headers["etag"]}).status_code == 304
        for path in ("/static/nothing.js", "/static/%2e%2e/routes.py", "/static/%00"):
            assert client.get(path).status_code == 404
        paths = client.get("/openapi.json").json()["paths"]
        assert not [path for path in paths if path == "/" or path.startswith("/static")]


def start_example(tab, site, title, page="/"):
    tab.open(site, page)
    tab.click(title)
    tab.shows("succeeded")
    return tab.page.get_by_role("heading", level=1).inner_text()


def test_the_commute_example_nears_its_exact_values(tab, site):
    start_example(tab, site, "The commute")
    learned, exact = tab.traces("values of the states", lambda traces: traces[0]["x"][0])
    assert exact["x"][:2] == pytest.approx([3, 5])
    assert learned["x"][:2] == pytest.approx([3, 5], abs=0.2)


def test_the_cliff_example_finds_the_shortest_path(tab, site):
    start_example(tab, site, "Cliff walking")
    returns = tab.traces("Return by episode", lambda traces: len(traces[0]["y"]) == 100)[0]["y"]
    opening = tab.panel("Learning curve").locator(".annotation")
    expect(opening).to_have_text(f"starts at −{-returns[0]:,}")
    assert returns[-1] == -13
    arrows = tab.panel("Grid").locator("tr:nth-child(n+3) b")
    expect(arrows).to_have_text(list("→" * 11 + "↓↑" + "✕" * 10 + "★"))
    tab.click("Evaluate")
    tab.shows("−13 ± 0 over 20 episodes")
    tab.shows("its policy is worth −12.25, and the best is worth −12.25")


@pytest.mark.parametrize("title", ["CartPole", "MountainCar"])
def test_a_fuzzy_example_has_a_rising_curve(tab, site, title):
    agent = Agent(site.api, start_example(tab, site, title))
    played = agent.get("/curve", points=300)["mean"]
    tab.traces("Return by episode", lambda traces: traces[0]["y"] == played)
    assert min(played[:3]) + 50 < max(played[-3:])
    for item in agent.get()["inputs"]:
        assert len(tab.traces(re.compile(f"sets of {item['name']}$"))) == len(item["sets"])


def test_an_example_leaves_an_agent_of_its_name_alone(lenient_tab, site):
    site.api.post("/agents", json={"name": "example-commute", "algorithm": "td0"})
    before = Agent(site.api, "example-commute").get()
    assert start_example(lenient_tab, site, "The commute") == "example-commute-2"
    assert Agent(site.api, "example-commute").get() == before


def test_a_page_follows_what_clients_feed(tab, site):
    agent = site.api.agent("td0", alpha=0.5, gamma=1)
    tab.open(site, agent.path)
    tab.shows("No TD errors yet")
    tab.shows("No states yet.")
    answer = tab.query({"State": "highway"})
    expect(answer).to_have_text(["not visited", "0"])

    agent.learn(*COMMUTE[:2])
    tab.has_rows("Values", ["side_road", "−2.5", "1"], ["highway", "3", "1"])
    expect(answer).to_have_text(["3", "1"])
    assert tab.traces("values of the states")[0]["x"] == [-2.5, 3]
    assert tab.traces("TD error")[0]["y"] == [5, 6]
    expect(tab.panel("Settings")).to_contain_text("Step size α0.5Discount γ1")


def test_unvisited_states_differ_from_zeros(tab, site):
    agent = site.api.agent("q_learning", actions=["a", 1e-7])
    agent.learn({"state": "seen", "action": 1e-7, "reward": 0, "next_state": "ahead"})
    tab.open(site, agent.path)
    seen = ["seen", "0", "1e-7", "untried", "0", "1"]
    tab.has_rows("Values", seen, ["ahead", "not visited", "", "untried", "untried", "0"])
    assert tab.traces("values of the states")[0]["x"] == [0, None]
    tab.page.get_by_label("Visited only").check()
    tab.has_rows("Values", seen)


def test_a_run_starts_and_is_cancelled_by_keyboard(tab, site):
    lake = {"id": "FrozenLake-v1", "options": {"map_name": "8x8"}}
    agent = site.api.agent("q_learning", name="a-lake", environment=lake)
    page = tab.page
    tab.open(site)
    tab.tab_to(page.get_by_role("link", name="a-lake"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="a-lake")).to_be_focused()
    expect(tab.panel("Grid").locator("td")).to_have_count(64)

    tab.tab_to(page.get_by_label("Episodes", exact=True))
    page.keyboard.type("10000000\n")
    tab.traces("Return by episode")
    expect(page.get_by_role("progressbar")).to_have_attribute("max", "10000000")
    expect(page.get_by_role("button", name="Cancel run")).to_be_focused()
    page.keyboard.press("Enter")
    tab.shows("cancelled")
    [run] = agent.get("/runs")["items"]
    assert run["status"] == "cancelled"
    tab.shows(f"{run['episodes_done']:,} of 10,000,000 episodes")


def test_relearning_is_not_shown_as_training(tab, site):
    agent = site.api.agent("td0", environment="Commute-v0")
    agent.learn(*COMMUTE)
    site.api.ended(f"/runs/{agent.post('/relearn')['id']}")
    tab.open(site, f"/agents/{agent.name}")
    tab.shows("Relearning from the journal · 8 of 8 transitions")
    expect(tab.panel("Learning curve")).not_to_contain_text("0 episodes")


def test_a_fit_has_errors_and_no_number_for_an_untried_action(tab, site):
    agent = site.api.agent("q_learning", actions=["stay", "go"])
    log = "state,action,reward,terminated\na,stay,-1,1\na,stay,-3,1\n"
    ok(site.api.post(f"/agents/{agent.name}/imports", content=log))
    tab.open(site, f"/agents/{agent.name}")
    tab.has_rows("Values", ["a", "−2", "stay", "−2", "untried", "2"])
    expect(tab.query({"State": "a"}).last).to_have_text("untried")
    tab.shows("Standard error")


def test_snapshots_freezing_and_deleting(lenient_tab, site):
    tab = lenient_tab  # The page may look once more as the agent goes.
    agent = site.api.agent("td0", alpha=1)
    agent.learn({"state": "s", "reward": 1, "terminated": True})
    tab.open(site, agent.path)
    tab.page.get_by_label("Name").fill("early")
    tab.click("Take snapshot")
    tab.shows("version 1 · 1 update")
    agent.learn({"state": "s", "reward": 7, "terminated": True})
    tab.has_rows("Values", ["s", "7", "2"])
    tab.click("Restore early")
    tab.has_rows("Values", ["s", "1", "1"])
    tab.click("Delete early")
    tab.shows("None yet.")

    tab.click("Freeze")
    tab.shows("Unfreeze")
    assert agent.get()["frozen"]
    tab.click("Delete agent")
    tab.shows("Try an example")
    assert site.api.get(agent.path).status_code == 404


def test_a_map_over_any_two_inputs(tab, site):
    inputs = [item | {"bins": 2} for item in [*SQUARE, {"name": "z", "low": 0, "high": 1}]]
    agent = site.api.agent("q_learning", actions=["a", "b"], inputs=inputs, alpha=1)
    agent.learn({"state": [0.9, 0.1, 0.9], "action": "b", "reward": 4, "terminated": True})

    def shows(values):
        tab.traces("Value map", lambda traces: traces[0]["z"] == values)

    tab.open(site, agent.path)
    shows([[None, None], [4, None]])  # y across and z up, with x held in its upper bin
    assert tab.traces("Policy map")[0]["z"] == [[None, None], [1, None]]
    tab.page.get_by_label("Across").select_option(label="z")
    shows([[None, 4], [None, None]])
    tab.page.get_by_role("slider", name="x").press("Home")
    shows([[None, None], [None, None]])


def test_fuzzy_sets_rules_and_query(tab, site):
    sets = [{"name": "cold", "points": [0, 2, 8]}, {"name": "hot", "points": [2, 8, 9, 10]}]
    settings = {"inputs": [{"name": "heat", "sets": sets}], "actions": ["rest", "fan"]}
    agent = site.api.agent("fql", **settings, **PLAIN)
    agent.learn({"state": [9], "action": "fan", "reward": 2, "terminated": True})
    tab.open(site, agent.path)
    tab.has_rows(
        "Rules",
        ["IF heat is cold THEN undecided", "not visited", "0"],
        ["IF heat is hot THEN fan", "1", "1"],
    )
    assert [one["x"] for one in tab.traces("sets of heat")] == [[0, 0, 2, 8], [2, 8, 10, 10]]
    fan = tab.traces("Value by heat")[1]["y"]
    assert (fan[0], fan[-1]) == (None, 1)
    expect(tab.query({"heat": "6.5"})).to_have_text(["0.75", "fan", "0.75", "0", "0.75"])
    tab.shows("75%heat is hot25%heat is cold")


def assert_no_markup(tab):
    expect(tab.page.locator("main img, .plot a")).to_have_count(0)


def test_hostile_states_and_actions_stay_text(tab, site):
    agent = site.api.agent("q_learning", actions=HOSTILE, alpha=1)
    agent.learn(*({"state": t, "action": t, "reward": 2, "terminated": True} for t in HOSTILE))
    tab.open(site, agent.path)
    values = tab.panel("Values")
    expect(values.locator("td:first-child")).to_have_text(HOSTILE)
    expect(values.locator("td:nth-child(3)")).to_have_text(HOSTILE)
    expect(values.locator(".ytick")).to_have_text(HOSTILE)
    values.locator(".bars .point").nth(1).hover(force=True)
    expect(values.locator(".hovertext")).to_have_text(f"{HOSTILE[1]}: 2")
    answer = tab.query({"State": "__proto__"})
    expect(answer).to_have_text(["2", "__proto__", "1", "0", "0", "2", "0"])
    assert_no_markup(tab)


@pytest.mark.parametrize("names", [HOSTILE[:1], HOSTILE[:2]], ids=["line", "map"])
def test_hostile_inputs_and_sets_stay_text(tab, site, names):
    sets = [{"name": text, "points": [i - 1, i, i + 1]} for i, text in enumerate(HOSTILE)]
    inputs = [{"name": name, "sets": sets} for name in names]
    agent = site.api.agent("fql", actions=HOSTILE, inputs=inputs)
    agent.learn(
        {"state": [1.5] * len(names), "action": HOSTILE[1], "reward": 1, "terminated": True}
    )
    tab.open(site, agent.path)
    tab.shows(f"IF {HOSTILE[0]} is {HOSTILE[1]}")
    picture = tab.panel("Map").locator(".plot").first
    expect(picture.locator(".xtitle")).to_have_text(HOSTILE[0])
    picture.hover()
    for text in HOSTILE if len(names) == 1 else names:
        expect(picture.locator(".hoverlayer")).to_contain_text(text)
    membership = tab.panel("Membership functions").locator("figure").first
    expect(membership.locator("li")).to_have_text(HOSTILE)
    membership.locator(".js-fill").nth(1).hover(force=True)
    expect(membership.locator(".hovertext")).to_have_text(HOSTILE[1])
    assert_no_markup(tab)


def test_a_table_of_100_000_states_is_read_a_page_at_a_time(tab, site):
    agent, count = site.api.agent("td0", alpha=1), 100_000
    states = [f"s{i}" for i in range(count)]
    columns = {"state": states, "reward": list(range(count)), "terminated": [True] * count}
    agent.post("/transitions", columns=columns)
    replies = []
    tab.page.on("response", lambda reply: agent.path in reply.url and replies.append(reply))
    tab.open(site, agent.path)
    listed = tab.panel("Values").locator("td:first-child")
    expect(listed).to_have_text(states[:15])
    tab.click("Next")
    expect(listed).to_have_text(states[15:30])
    tab.shows("16–30")
    tab.click("Previous")
    expect(listed).to_have_text(states[:15])
    tab.click("Next")
    tab.page.get_by_label("Search states").fill("s99999")
    tab.has_rows("Values", ["s99999", "99,999", "1"])
    tab.page.get_by_label("Search states").fill("%")
    tab.shows("No states match.")
    assert max(int(reply.headers["content-length"]) for reply in replies) < 20_000


def test_an_experiment_shows_its_spread(tab, site):
    name = start_example(tab, site, "Q-learning against SARSA", "/experiments")
    variants = ok(site.api.get(f"/experiments/{name}", params={"points": 50}))["variants"]
    drawn = [one[edge] for one in variants for edge in ("low", "high")]
    drawn += [one["mean"] for one in variants]
    tab.traces("each variant", lambda traces: [trace["y"] for trace in traces] == drawn)

    tab.page.get_by_label("Band").select_option(label="One standard deviation")
    tab.page.get_by_label("Hide the first fifth").check()
    lower = tab.traces("each variant", lambda traces: len(traces[0]["y"]) == 40)[0]["y"]
    assert lower[-1] == variants[0]["mean"][-1] - variants[0]["std"][-1]
    expect(tab.panel("Results").get_by_role("link")).to_have_text(list("01234" * 2))


def test_an_experiment_is_cancelled_and_deleted(tab, site):
    base = {"algorithm": "q_learning", "environment": "MountainCar-v0"}
    body = {"name": "long", "variants": {"q": base}, "seeds": [0], "episodes": 10**7}
    ok(site.api.post("/experiments", json=body))
    tab.open(site, "/experiments/long")
    tab.click("Cancel experiment")
    tab.shows("cancelled")
    tab.click("Delete experiment")
    tab.shows("Try an example")
    assert site.api.get("/agents/long.q.0").status_code == 404


def test_errors_are_told_and_clear_when_mended(lenient_tab, site):
    tab = lenient_tab
    tab.open(site, "/agents/../metrics")
    tab.shows("No such page")
    tab.open(site, "/agents/late")
    alert = tab.page.get_by_role("alert")
    expect(alert).to_contain_text("there is no agent 'late'")
    site.api.agent("td0", name="late", environment="Commute-v0", frozen=True)
    expect(alert).to_have_count(0)
    tab.click("Start run")
    expect(alert).to_contain_text("frozen")
    tab.query({"State": "[1,"})
    tab.shows("starts like JSON but is not")


@pytest.mark.parametrize(
    ("algorithm", "cut", "name", "row"),
    [
        ("td0", "sets", "TD(0)", ["IF x is low THEN the value is 2", "1"]),
        ("sarsa", "sets", "SARSA", ["IF x is low THEN go", "2", "1"]),
        ("double_q", "sets", "Double Q-learning", ["IF x is low THEN go", "1", "1"]),
        ("fql", "bins", "Fuzzy Q-learning", ["[0]", "2", "go", "untried", "2", "1"]),
    ],
)
def test_the_inputs_decide_between_rules_and_states(tab, site, algorithm, cut, name, row):
    actions = None if algorithm == "td0" else ["stay", "go"]
    inputs = [{"name": "x", "low": 0, "high": 1, cut: 2}]
    settings = PLAIN | {"initial_value": "auto"} if algorithm == "fql" else PLAIN
    agent = site.api.agent(algorithm, actions=actions, inputs=inputs, **settings)
    agent.learn({"state": [0], "action": "go", "reward": 4, "terminated": True})
    tab.open(site, agent.path)
    tab.shows(name)

    has_sets = cut == "sets"
    title = "Rules" if has_sets else "Values"
    tab.panel(title).get_by_label("Visited only").check()
    tab.has_rows(title, row)
    expect(tab.panel("Membership functions")).to_have_count(int(has_sets))
    expect(tab.query({"x": "0"}).first).to_be_visible()
    expect(tab.page.get_by_text("Strongest rules")).to_have_count(int(has_sets))


@pytest.mark.parametrize(
    ("algorithm", "environment"), [("sarsa", "CliffWalking-v1"), ("fql", "CartPole-v1")]
)
def test_pages_follow_a_narrow_dark_screen(tab, site, algorithm, environment):
    agent = site.api.agent(algorithm, name=f"0{algorithm:W<99}", environment=environment)
    agent.post("/step", steps=2_000)
    tab.open(site, agent.path)
    light = tab.traces("Return by episode")[1]["line"]
    tab.page.set_viewport_size({"width": 375, "height": 700})
    tab.page.emulate_media(color_scheme="dark")
    tab.traces("Return by episode", lambda traces: traces[1]["line"] != light)
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(15, 19, 26)")
    eventually(tab.fits, SECONDS)
    tab.open(site)
    tab.shows(agent.name)
    assert tab.fits()
