-- The wrk script behind load.py. Each line of its file is PATH, or PATH and a JSON body.
local requests, at = {}, 0

function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("^(%S+) ?(.*)$")
    if body == "" then
      table.insert(requests, wrk.format("GET", path))
    else
      local headers = { ["Content-Type"] = "application/json" }
      table.insert(requests, wrk.format("POST", path, headers, body))
    end
  end
end

function request()
  at = at % #requests + 1
  return requests[at]
end

function done(summary, latency)
  local e = summary.errors
  print(string.format("%d %d %d %d %d", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99),
    e.connect + e.read + e.write + e.status + e.timeout))
end
