// All text reaches the page through these, as text nodes: nothing is ever parsed as HTML.
export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves unchanged text alone, so that a screen reader does not say it again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function showFacts(list, facts) {
  const pair = ([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value));
  list.replaceChildren(...facts.map(pair));
}
