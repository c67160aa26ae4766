// A line of code as coloured tokens. In "ir", each mention of a value or block is an item too.

import { classes } from "./dom.js";
import { link } from "./links.js";

const QUOTED = /"(?:[^"\\]|\\.)*"/.source;
const NUMBER = /(?<![\w.])#?-?\d[\w.]*/.source;
const pattern = (comment, rest, word = "[A-Za-z_.][\\w.]*") =>
  new RegExp(`(?<comment>${comment}.*)|${rest}|(?<string>${QUOTED})|(?<number>${NUMBER})|(?<word>${word})`, "g");
const PATTERNS = {
  ir: pattern(";(?!\\s*\\d+\\])", `(?<value>%(?:[\\w.]+|${QUOTED})|\\$(?:\\w+|${QUOTED}))|(?<symbol>@(?:[\\w.]+|${QUOTED}))`),
  asm: pattern(";", "(?<symbol>\\.L[\\w.]+)"),
  source: pattern("(?://|/\\*)", "(?<symbol>^\\s*#\\s*\\w+)", "[A-Za-z_]\\w*"),
};
const TYPE = /^(?:[ibuf]\d+|ptr|void|bool|char|short|int|long|float|double|signed|unsigned)$/;
const KEYWORD = /^(?:if|else|for|while|do|switch|case|break|continue|goto|return|struct|static|const|fn|let|mut|in|inout)$/;
const ASSIGNED = new RegExp(`^\\s*%(?:[\\w.]+|${QUOTED})[^=]*=`);
const MAX_LENGTH = 400;
const MEMBER = /(?:(?<!\.)\.|->)\s*$/;

// `make` creates a token's element, and `isKey` says whether the view knows a key.
// A `row` may have `names`, which gives the keys of the variables that it mentions.
export function tokens(text, language, make, isKey = () => false, row = {}) {
  if (!PATTERNS[language] || text.length > MAX_LENGTH) return [text];
  const parts = [];
  let end = 0;
  const assigned = (language === "ir" && text.match(ASSIGNED)?.[0].length) || 0;
  let hasOpcode = language === "source";
  for (const match of text.matchAll(PATTERNS[language])) {
    const [word] = match;
    let kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    let key = kind === "value" ? word : null;
    if (language === "ir" && hasOpcode && isKey(`${word}:`)) [kind, key] = ["target", `${word}:`];
    else if (kind === "word" && (match.index < assigned || TYPE.test(word))) kind = "type";
    else if (kind === "word" && language === "source" && KEYWORD.test(word)) kind = "opcode";
    else if (kind === "word" && !hasOpcode && text[match.index + word.length] !== ":") [kind, hasOpcode] = ["opcode", true];
    const variable = Object.hasOwn(row.names ?? {}, word) && row.names[word];
    if (variable && language === "source" && match.groups.word && !MEMBER.test(text.slice(0, match.index))) [kind, key] = ["variable", variable];
    if (kind === "word") continue;
    const token = make({ class: classes(`token-${kind}`) }, word);
    parts.push(text.slice(end, match.index), key ? link(token, { key, isMention: true, exact: kind === "target", ...(variable && { links: [variable], set: row.set }) }) : token);
    end = match.index + word.length;
  }
  return [...parts, text.slice(end)];
}
