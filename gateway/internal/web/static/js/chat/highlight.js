// Colours comments, strings, numbers and keywords, by rules that most languages share.

import { h } from "../lib/dom.js";

const maxLength = 20_000;

const keywords =
  "as async await break case catch chan class const continue def default defer do done elif else end enum esac " +
  "except export extends false False fi finally fn for from func function go if impl import in interface let match " +
  "mut new nil None null package private pub public raise range return select self static struct switch then this " +
  "throw true True try type use var void while with yield";

/** Each pattern takes an unclosed token as far as it goes, so none backtracks. @param {string} comment */
const tokens = (comment) =>
  new RegExp(
    String.raw`(?<comment>${comment})|(?<string>"(?:[^"\\\n]|\\.)*"?|(?<![\w&<])'(?:[^'\\\n]|\\.)*'?)` +
      String.raw`|(?<number>(?<!\w-?)\d[\w.]*)|(?<keyword>\b(?:${keywords.replaceAll(" ", "|")})\b)`,
    "g",
  );

/** @type {[RegExp, RegExp][]} */
const families = [
  [
    /^(c|cpp|c\+\+|cs|csharp|dart|go|java|javascript|jsonc?|jsx?|kotlin|php|rust|scala|swift|tsx?|typescript)$/i,
    tokens(String.raw`//.*|/\*[^]*?(?:\*/|$)`),
  ],
  [/^(bash|dockerfile|make|perl|py|python|r|rb|ruby|sh|shell|toml|ya?ml|zsh)$/i, tokens(String.raw`(?<!\S)#.*`)],
  [/^(haskell|lua|sql)$/i, tokens("--.*")],
];

/** @param {Element} code @param {string} language */
export function highlight(code, language) {
  const text = code.textContent;
  const pattern = families.find(([names]) => names.test(language))?.[1];
  if (!pattern || text.length > maxLength) return;
  let end = 0;
  code.replaceChildren();
  for (const { 0: token, index, groups = {} } of text.matchAll(pattern)) {
    const kind = Object.keys(groups).find((name) => groups[name]);
    code.append(text.slice(end, index), h("span", kind, token));
    end = index + token.length;
  }
  code.append(text.slice(end));
}
