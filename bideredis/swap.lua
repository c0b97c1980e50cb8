-- Sets KEYS[1] to ARGV[2] for ARGV[3] milliseconds, if its version is ARGV[1].
-- With an empty ARGV[2] it only reads. A version is the SHA-1 of a value.
-- Returns: matched; the version afterwards; the value, if not matched and no
-- longer than ARGV[4]; the time, in seconds and microseconds.
local held, version = redis.pcall('GET', KEYS[1]), ''
if type(held) == 'table' then
  if not string.find(held.err, 'WRONGTYPE') then
    return held
  end
  held, version = '', 'not a string'
elseif held then
  version = redis.sha1hex(held)
end

local now = redis.call('TIME')
if version ~= ARGV[1] then
  if not held or #held > tonumber(ARGV[4]) then
    held = ''
  end
  return {'0', version, held, now[1], now[2]}
end

if ARGV[2] ~= '' then
  redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
  version = redis.sha1hex(ARGV[2])
end
return {'1', version, '', now[1], now[2]}
