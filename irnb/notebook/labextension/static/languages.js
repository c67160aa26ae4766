// Each language is a list of token kinds and their patterns, tried in order.
// Opcodes are known by their place in the line, so there is no list of them to keep up to date.

const words = (text) => new RegExp(`(?:${text.split(" ").join("|")})(?![\\w.])`);
const STRING = /"(?:[^"\\\n]|\\.)*"/;
const CHARACTER = /'(?:[^'\\\n]|\\.)+'/;
const NUMBER = /\d\w*(?:\.(?!\.)\w*)?(?:(?<=[eE])[-+]\d+)?/;
const SLASHES = /\/\/.*|\/\*[^]*?(?:\*\/|(?![^]))/;
const CALLED = /[A-Za-z_]\w*(?=\()/;
const NAME = /[A-Za-z_]\w*/;
const IR_TYPE = words("[ibf]\\d+ ptr void");
const sigil = (mark) => new RegExp(`${mark}(?:[\\w.]+|${STRING.source})`);

const IR = [
  ["run", /;[; \t]*run[ \t]*:.*/],
  ["comment", /;(?![ \t]*\d+[ \t]*\]).*/],
  ["value", sigil("[%$]")],
  ["symbol", sigil("[@!#]")],
  ["label", /(?<=^[ \t]*)[\w.]+(?=:)/],
  ["string", STRING],
  ["keyword", words("func extern global const struct packed abi layout local inout borrow define declare constant type target")],
  ["keyword", words("internal keep inline noinline noreturn returns_twice pure readonly weak odr common hidden protected available_externally nobuiltin thread_local alias constructor destructor priority section alignstack align frozen nsw nuw to label")],
  ["type", words("[ibf]\\d+ ptr void double float(?![ \\t]*\\{)")],
  ["number", words("true false null poison undef zero inf nan")],
  ["opcode", /(?<=^[ \t]*|[=:][ \t]*)[a-z][\w.]*(?![\w.]*[\]:,}])/],
  ["number", NUMBER],
  ["plain", /[\w.]+/],
];
const SEA = [
  ["run", /(?:\/\/|#|;)[ \t]*run[ \t]*:.*/],
  ["comment", SLASHES],
  ["comment", /#.*/],
  ["string", STRING],
  ["string", CHARACTER],
  ["keyword", words("func extern static var const sym ByVal")],
  ["type", words("u?int(?:\\d+|ptr)_t bool char float double void")],
  ["number", words("null inf nan")],
  ["opcode", /(?<==[ \t]*)[A-Z]\w*/],
  ["symbol", /@[\w.$]+|(?<=func[ \t]+)[\w.$]+/],
  ["label", /l_\w+/],
  ["number", NUMBER],
  ["value", /[\w.$]+/],
];
const BRIL = [
  ["run", /#[ \t]*(?:run|ARGS)[ \t]*:.*/],
  ["comment", /#.*/],
  ["string", CHARACTER],
  ["symbol", /@[\w.%]+/],
  ["label", /\.[A-Za-z_%][\w.%]*/],
  ["type", words("int bool float char ptr")],
  ["number", words("true false")],
  ["opcode", /(?<=^[ \t]*|[=;][ \t]*)[a-z]\w*(?![\w.%]*[ \t]*[:=])/],
  ["number", NUMBER],
  ["value", /[\w.%]+/],
];
const RULE = [
  ["comment", /;.*/],
  ["label", /(?<=^[ \t]*)[\w.]+(?=[ \t]*:)/],
  ["opcode", /[a-z][\w.]*(?=\()/],
  ["keyword", /=>/],
  ["keyword", words("if and or not")],
  ["type", IR_TYPE],
  ["type", /(?<=:[ \t]*)[A-Z]\w*/],
  ["number", words("true false null poison inf nan")],
  ["symbol", /[A-Z]\w*/],
  ["number", NUMBER],
  ["value", NAME],
];
const braces = (keywords, types, ...own) => [
  ["run", /\/\/[/ \t]*run[ \t]*:.*/],
  ["comment", SLASHES],
  ...own,
  ["string", STRING],
  ["keyword", words(keywords)],
  ["type", words(types)],
  ["number", words("true false")],
  ["symbol", CALLED],
  ["number", NUMBER],
  ["plain", NAME],
];
const C = braces(
  "break case const continue default do else enum extern for goto if inline register restrict return sizeof static struct switch typedef union volatile while",
  "void char short int long float double signed unsigned bool _Bool \\w+_t",
  ["magic", /(?<=^[ \t]*)#[ \t]*\w+/],
  ["string", /(?<=include[ \t]*)<[^>\n]*>/],
  ["string", CHARACTER],
);
const PLACE = braces("as borrow break continue else fn for if in inout let loop mut return struct while", "[iuf]\\d+ bool [A-Z]\\w*");
const KERNEL = braces(
  "kernel workgroup barrier let var if else for in out inout const uniform return",
  "[iuf]32 bool vec[234][iuf]",
  ["run", /#[ \t]*run[ \t]*:.*/],
  ["comment", /#.*/],
  ["value", /(?:(?:local|global|workgroup|subgroup_local)_id|(?:workgroup|subgroup)_size)\b/],
);
const IS_SEA = /^[^;\n]*(?:\bu?int(?:\d+|ptr)_t\b|=[ \t]*START\b)/m;
const IS_BRIL = /^[ \t]*@[\w.%]+[\w.%\s:,<>()]*\{/m;
const irRules = (text) => (IS_SEA.test(text) ? SEA : IS_BRIL.test(text) ? BRIL : IR);
const BY_MAGIC = { ir: IR, c: C, place: PLACE, rule: RULE, kernel: KERNEL };

// The tokens of a cell, which cover all of it. There are none if the cell is not one of ours.
export function* tokens(text) {
  const [header, comments, magic] = /^((?:\s*#.*\n)*)\s*%%(\w+).*/.exec(text) ?? [];
  if (!Object.hasOwn(BY_MAGIC, magic)) return;
  const rules = magic === "ir" ? irRules(text) : BY_MAGIC[magic];
  const pattern = new RegExp(rules.map(([, each]) => `(${each.source})`).join("|"), "gm");
  let end = (pattern.lastIndex = header.length);
  if (comments) yield { kind: "comment", from: 0, to: comments.length };
  yield { kind: "magic", from: comments.length, to: end };
  for (const match of text.matchAll(pattern)) {
    const [kind] = rules[match.findIndex((group, n) => n > 0 && group !== undefined) - 1];
    if (kind === "plain") continue;
    if (match.index > end) yield { kind: "plain", from: end, to: match.index };
    end = match.index + match[0].length;
    yield { kind, from: match.index, to: end };
  }
  if (end < text.length) yield { kind: "plain", from: end, to: text.length };
}
