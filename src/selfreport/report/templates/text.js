// Cells are set through textContent only, so text from a model can never become markup.
const add = (parent, tag, text = "", properties = {}) =>
  parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }, properties));
const textOf = (cell) => String(cell?.text ?? cell ?? "");

// A search ignores case, the amount of space, and whether quotation marks are curly.
const patternOf = (query) => {
  const literal = query.trim().replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const loose = literal.replace(/['‘’ʼ]/g, "['‘’ʼ]").replace(/["“”]/g, '["“”]').replace(/\s+/g, "\\s+");
  return loose ? new RegExp(loose, "gi") : null;
};

// Marks the passage that decided a stance, and what the search found, even where they overlap.
const write = (box, cell, pattern) => {
  const text = textOf(cell), at = cell?.mark ? text.indexOf(cell.mark) : -1;
  const hits = pattern ? [...text.matchAll(pattern)].map((hit) => [hit.index, hit.index + hit[0].length]) : [];
  const decided = at < 0 ? [] : [[at, at + cell.mark.length]];
  const cuts = [...new Set([0, text.length, ...hits.flat(), ...decided.flat()])].sort((a, b) => a - b);
  const covers = (spans, place) => spans.some(([from, to]) => from <= place && place < to);
  cuts.slice(0, -1).forEach((from, index) => {
    const piece = text.slice(from, cuts[index + 1]);
    if (covers(hits, from)) add(box, "mark", piece, { className: "hit" });
    else if (covers(decided, from)) add(box, "mark", piece);
    else box.append(piece);
  });
};
