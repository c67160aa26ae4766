/* Run a script on Lua 5.4, whose sources benchmarks/projects.py fetches. */
#define MAKE_LIB
#include "onelua.c"

/* Something to time: calls, tables, methods, strings, patterns, sorting and floats. */
static const char work[] =
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end\n"
    "local Point = {}; Point.__index = Point\n"
    "function Point.new(x, y) return setmetatable({x = x, y = y}, Point) end\n"
    "function Point:plus(other) return Point.new(self.x + other.x, self.y + other.y) end\n"
    "local function once(seed)\n"
    "  local counts, words, sum, at = {}, {}, fib(18), Point.new(0, 0)\n"
    "  for i = 1, 1000 do\n"
    "    seed = (seed * 1103 + 12345) % 65536\n"
    "    local word = 'w' .. (seed >> 6)\n"
    "    counts[word] = (counts[word] or 0) + 1\n"
    "    words[#words + 1] = word\n"
    "    at = at:plus(Point.new(seed / 7, 0.5))\n"
    "  end\n"
    "  local composite = {}\n"
    "  for n = 2, 8000 do\n"
    "    if not composite[n] then sum = sum + 1; for m = n * n, 8000, n do composite[m] = true end end\n"
    "  end\n"
    "  table.sort(words)\n"
    "  local text, changed = table.concat(words, ' '):gsub('w(%d)(%d+)', '%2%1')\n"
    "  for _, count in pairs(counts) do sum = sum + count * count end\n"
    "  return sum + #text + changed + math.floor(at.x)\n"
    "end\n"
    "local total = 0\n"
    "for round = 1, rounds do total = total + once(round) end\n"
    "print('after', rounds, 'rounds:', total)\n";

/* Other work, from which to take a profile. */
static const char training[] =
    "local function tree(depth) return depth == 0 and {} or {left = tree(depth - 1), right = tree(depth - 1)} end\n"
    "local function size(node) return node.left and 1 + size(node.left) + size(node.right) or 1 end\n"
    "local total = 0\n"
    "for round = 1, rounds do\n"
    "  local row, lines = {1}, {}\n"
    "  for n = 1, 40 do\n"
    "    for k = n + 1, 2, -1 do row[k] = (row[k] or 0) + row[k - 1] end\n"
    "    lines[n] = string.format('%d: %.2f', n, row[n // 2 + 1] / 2 ^ n * round)\n"
    "  end\n"
    "  table.sort(lines, function (a, b) return a > b end)\n"
    "  for _, line in ipairs(lines) do total = total + #(line:match('%.(%d+)') .. line:upper()) end\n"
    "  total = total + size(tree(8))\n"
    "end\n"
    "print('after', rounds, 'rounds:', total)\n";

int main(int argc, char **argv) {
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_pushinteger(state, argc > 1 ? atoi(argv[1]) : 1);
    lua_setglobal(state, "rounds");
    int failed = luaL_dostring(state, argc > 2 ? training : work);
    if (failed) puts(lua_tostring(state, -1));
    lua_close(state);
    return failed;
}
