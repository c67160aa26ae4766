/* Run a script on Duktape, the JavaScript engine of Debian's duktape-dev. */
#include "/usr/share/duktape/duktape.c"

static const char script[] =
    "function counter(step) { var n = 0; return function () { return n += step; }; }\n"
    "var odd = counter(3); odd(); odd(); print('closure', odd(), counter(0.1)() * 3);\n"
    "var date = /(\\d{4})-(\\d\\d)-(\\d\\d)/g;\n"
    "print('from 1999-12-31 to 2038-01-19'.replace(date, function (all, y, m, d) { return d + '.' + m + '.' + y; }));\n"
    "try { null.field; } catch (e) { print('caught', e.name); } finally { print('finally'); }\n"
    "try { (function deep(n) { if (!n) throw new RangeError('bottom'); deep(n - 1); })(50); }\n"
    "catch (e) { print('caught', e); }\n"
    "var primes = [];\n"
    "for (var n = 2; n < 200; n++) if (primes.every(function (p) { return n % p; })) primes.push(n);\n"
    "print(JSON.stringify({count: primes.length, last: primes.slice(-3), root: Math.sqrt(2).toFixed(9)}));\n"
    "print(JSON.parse('[3, 10, 2.5e3]').sort(function (a, b) { return b - a; }), (255).toString(2), 1 / 3);\n";

/* Something to time: calls, arithmetic, objects, strings, sorting, regular expressions and JSON. */
static const char work[] =
    "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
    "function once(seed) {\n"
    "  var counts = {}, words = [], sum = fib(17);\n"
    "  for (var i = 0; i < 1500; i++) {\n"
    "    seed = (seed * 1103 + 12345) % 65536;\n"
    "    var word = 'w' + (seed >> 6).toString(16);\n"
    "    counts[word] = (counts[word] || 0) + 1;\n"
    "    words.push(word);\n"
    "  }\n"
    "  for (var j = 0; j < 20000; j++) sum = (sum ^ j * 3) + 1 & 0xffff;\n"
    "  var text = words.sort().join(' ').replace(/w([a-f]+)\\b/g, '$1');\n"
    "  return sum + text.length + Object.keys(JSON.parse(JSON.stringify(counts))).length;\n"
    "}\n"
    "for (var round = 0, total = 0; round < rounds; round++) total += once(round);\n"
    "print('after', rounds, 'rounds:', total);\n";

/* Other work, from which to take a profile. */
static const char training[] =
    "function Node(key) { this.key = key; this.left = this.right = null; }\n"
    "function insert(node, key) {\n"
    "  if (!node) return new Node(key);\n"
    "  if (key < node.key) node.left = insert(node.left, key); else node.right = insert(node.right, key);\n"
    "  return node;\n"
    "}\n"
    "function keys(node, out) { if (node) { keys(node.left, out).push(node.key); keys(node.right, out); } return out; }\n"
    "for (var round = 0, total = 0; round < rounds; round++) {\n"
    "  for (var i = 0, root = null; i < 200; i++) root = insert(root, (i * 7919 + round) % 1009 | 0);\n"
    "  var lines = keys(root, []).map(function (key) { return 'k' + key + '=' + key % 7; });\n"
    "  total += JSON.stringify(lines.reverse().sort()).split(/=[0-3]/).length;\n"
    "}\n"
    "print('after', rounds, 'rounds:', total);\n";

static duk_ret_t print(duk_context *context) {
    duk_push_string(context, " ");
    duk_insert(context, 0);
    duk_join(context, duk_get_top(context) - 1);
    puts(duk_to_string(context, -1));
    return 0;
}

int main(int argc, char **argv) {
    duk_context *context = duk_create_heap_default();
    duk_push_c_function(context, print, DUK_VARARGS);
    duk_put_global_string(context, "print");
    int failed = duk_peval_string(context, script);
    if (!failed && argc > 1) {
        duk_push_int(context, atoi(argv[1]));
        duk_put_global_string(context, "rounds");
        failed = duk_peval_string(context, argc > 2 ? training : work);
    }
    if (failed) puts(duk_safe_to_string(context, -1));
    duk_destroy_heap(context);
    return failed;
}
