-- wrk's requests. Arguments: the kind, then how many states there are and how many agents.
-- In the URL's path, AGENT stands for an agent's number.
local kind, states, agents, run
local json = { ["Content-Type"] = "application/json" }
local decided, sent = {}, 0

function init(args)
  kind, states, agents = args[1], tonumber(args[2]), tonumber(args[3])
  math.randomseed(os.time())
  run = math.random(1e9)
end

local function state() return math.random(states) - 1 end

function request()
  local path = wrk.path:gsub("AGENT", math.random(agents) - 1)
  if kind == "get" then
    return wrk.format("GET", path)
  elseif kind == "read" then
    return wrk.format("GET", path .. "?state=" .. state())
  elseif kind == "decide" then
    local id = table.remove(decided)
    if not id then
      return wrk.format("POST", path, json, ('{"state":%d}'):format(state()))
    end
    local outcome = ('{"reward":%.3f,"next_state":%d}'):format(math.random(), state())
    return wrk.format("POST", path .. "/" .. id .. "/outcome", json, outcome)
  end
  if kind == "keyed" then
    sent = sent + 1
    json["Idempotency-Key"] = run .. "-" .. sent
  end
  local body = '{"transitions":[{"state":%d,"action":%d,"reward":%.3f,"next_state":%d}]}'
  return wrk.format("POST", path, json, body:format(state(), math.random(6) - 1, math.random(), state()))
end

function response(status, headers, body)
  if status == 201 then table.insert(decided, body:match('"id":"([^"]+)"')) end
end

function done(summary, latency)
  local errors = summary.errors
  print(("%f %f %d"):format(
    summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1e3,
    errors.status + errors.read + errors.write + errors.timeout + errors.connect))
end
