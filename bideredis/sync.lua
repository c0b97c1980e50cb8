-- Applies one request to the cells in KEYS[1], by the rules of internal/store/cells.go.
--
-- ARGV[1] is the request, as JSON. If the key has no value, ARGV[2] says what to do: '' is to
-- start with no cells, '?' is to return nothing, and anything else is the value to start with.
--
-- Returns: 1 if the value was damaged; each earlier fact's name, data and age; and for each turn and
-- draw what was granted, the wait and the sum drawn. Times are in nanoseconds.
local request = cjson.decode(ARGV[1])
local most = request.most
local clock = redis.call('TIME')
local sec, usec = tonumber(clock[1]), tonumber(clock[2])

local function within(n, high)
  assert(type(n) == 'number' and n >= 0 and n <= high)
  return n
end

local function empty()
  return {sec = sec, usec = usec, keep = 0, facts = {}, turns = {}, logs = {}, receipts = {}}
end

-- load returns the cells with their times counted from now, and how far the clock has moved.
-- It raises an error if no gate wrote them.
local function load(value)
  assert(#value <= most.value)
  local held, cells = cjson.decode(value), empty()
  local moved = (sec - within(held.sec, 2 ^ 40)) * 1e9 + (usec - within(held.usec, 1e6)) * 1e3
  local passed = math.max(moved, 0)
  local function aged(cell)
    cell.age = within(cell.age, most.time) + passed
    return cell.age < within(cell.keep, most.time) and cell or nil
  end

  cells.keep = math.max(within(held.keep, most.time) - passed, 0)
  for name, fact in pairs(held.facts) do
    assert(type(name) == 'string' and type(fact.data) == 'string')
    cells.facts[name] = aged(fact)
  end
  for name, free in pairs(held.turns) do
    assert(type(name) == 'string')
    cells.turns[name] = within(free, most.time) > passed and free - passed or nil
  end
  for name, entries in pairs(held.logs) do
    assert(type(name) == 'string')
    local log = {}
    for _, entry in ipairs(entries) do
      within(entry.amount, most.amount)
      log[#log + 1] = aged(entry)
    end
    cells.logs[name] = log
  end
  for _, receipt in ipairs(held.receipts) do
    for _, n in ipairs(receipt.results) do
      within(n, most.time)
    end
    cells.receipts[#cells.receipts + 1] = aged(receipt)
  end
  return cells, moved
end

local function put(facts, fact)
  local held = facts[fact.name]
  if not held or held.age >= fact.age then
    facts[fact.name] = {data = fact.data, age = fact.age, keep = fact.keep}
  end
end

local function reserve(turns, turn)
  -- An older format did not say which rate its slot was of, so the first to come takes it.
  if turn.heir and turns[turn.heir] then
    turns[turn.name], turns[turn.heir] = math.min(turns[turn.heir], turn.gap), nil
  end
  local wait = turns[turn.name] or 0
  if wait > turn.within or turn.count == 0 then
    return 0, wait, 0
  end
  turns[turn.name] = math.min(wait + turn.count * turn.gap, most.time)
  return turn.count, wait, 0
end

local function merge(log)
  local best, least = 2, math.huge
  for i = 2, #log - 1 do
    local span = log[i - 1].age - log[i + 1].age
    if span < least then
      best, least = i, span
    end
  end
  local gone = table.remove(log, best)
  log[best].amount = math.min(log[best].amount + gone.amount, most.amount)
  log[best].keep = math.max(log[best].keep, gone.keep)
end

local function untilSumIs(log, target, drawn, window)
  for _, entry in ipairs(log) do
    if entry.age < window then
      drawn = drawn - entry.amount
      if drawn <= target then
        return window - entry.age
      end
    end
  end
  return window
end

local function take(logs, draw)
  local log, drawn = logs[draw.name] or {}, 0
  for _, entry in ipairs(log) do
    if entry.age < draw.window then
      drawn = drawn + entry.amount
    end
  end
  local granted = math.max(math.min(draw.most, draw.room - drawn), 0)
  if granted < draw.least then
    return 0, untilSumIs(log, draw.room - draw.least, drawn, draw.window), drawn
  end
  if granted > 0 then
    log[#log + 1] = {amount = granted, age = 0, keep = math.max(draw.keep, draw.window)}
    logs[draw.name] = log
  end
  while #log > most.entries do
    merge(log)
  end
  return granted, 0, drawn + granted
end

local function apply(cells)
  local results = {}
  local function add(granted, wait, drawn)
    local n = #results
    results[n + 1], results[n + 2], results[n + 3] = granted, wait, drawn
  end
  for _, fact in ipairs(request.puts or {}) do
    put(cells.facts, fact)
  end
  for _, turn in ipairs(request.turns or {}) do
    add(reserve(cells.turns, turn))
  end
  for _, draw in ipairs(request.draws or {}) do
    add(take(cells.logs, draw))
  end
  return results
end

-- A client that has lost a reply sends its request again, and gets the first results.
local function applyOnce(cells)
  for _, receipt in ipairs(cells.receipts) do
    if receipt.id == request.id then
      local results = {unpack(receipt.results)}
      for wait = 2, #results, 3 do
        results[wait] = math.max(results[wait] - receipt.age, 0)
      end
      return results
    end
  end
  local results = apply(cells)
  table.insert(cells.receipts, {id = request.id, results = results, age = 0, keep = most.resend})
  if #cells.receipts > most.receipts then
    table.remove(cells.receipts, 1)
  end
  return results
end

local function lifeOf(cell) return cell.keep - cell.age end

local function turnLife(free) return free end

local function logLife(log)
  local longest = 0
  for _, entry in ipairs(log) do
    longest = math.max(longest, lifeOf(entry))
  end
  return longest
end

-- trim drops the cells whose time is over, and then those with the least left until count
-- remain. It returns the longest life.
local function trim(cells, count, life)
  local names, longest = {}, 0
  for name, cell in pairs(cells) do
    if life(cell) > 0 then
      names[#names + 1], longest = name, math.max(longest, life(cell))
    else
      cells[name] = nil
    end
  end
  if #names > count then
    table.sort(names, function(a, b) return life(cells[a]) > life(cells[b]) end)
    for i = count + 1, #names do
      cells[names[i]] = nil
    end
  end
  return longest
end

local value, seeded = redis.pcall('GET', KEYS[1]), false
if type(value) == 'table' and not string.find(value.err, 'WRONGTYPE') then
  return value
elseif not value and ARGV[2] == '?' then
  return {}
elseif not value and ARGV[2] ~= '' then
  value, seeded = ARGV[2], true
end

local sound, cells, moved = true, empty(), 0
if value then
  sound, cells, moved = pcall(load, value)
end
if not sound then
  cells, moved = empty(), 0
end

local facts = {}
for name, fact in pairs(cells.facts) do
  facts[#facts + 1] = {name, fact.data, fact.age}
end
local results = request.id and applyOnce(cells) or {}
-- After the clock has gone back, a value that was not written again would not age.
if request.id or seeded or not sound or moved < 0 then
  local life = math.max(cells.keep, trim(cells.facts, most.facts, lifeOf),
    trim(cells.turns, most.turns, turnLife), trim(cells.logs, most.logs, logLife))
  redis.call('SET', KEYS[1], cjson.encode(cells), 'PX', string.format('%.0f', math.ceil(life / 1e6) + 1))
end

return {sound and 0 or 1, facts, results}
