-- For wrk: posts the files given as arguments in turn, and prints the totals as JSON.
local requests, turn = {}, 0

function init(files)
  for place, name in ipairs(files) do
    local file = io.open(name, "rb")
    requests[place] = wrk.format("POST", nil, nil, file:read("*a"))
    file:close()
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '{"requests": %d, "seconds": %f, "p99": %f, "failures": %d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
