// Cells are set through textContent only, so text from a model can never become markup.
for (const root of document.querySelectorAll(".browser")) {
  const { columns, rows, filters, page: PAGE } = JSON.parse(root.querySelector("script").textContent);
  const find = (selector) => root.querySelector(selector);
  const add = (parent, tag, text) => parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
  const chosen = new Map();
  let shown = rows, start = 0, sortColumn = null, direction = 1;

  const textOf = (cell) => String(cell?.text ?? cell ?? "");
  const orderOf = (cell) => (cell?.text === undefined ? cell : cell.mark || cell.order);
  const fill = (box, cell) => {
    const text = textOf(cell), at = cell?.mark ? text.indexOf(cell.mark) : -1;
    box.className = text.length > 24 && /\s/.test(text) ? "long" : "short";
    const body = text.length > 300 ? Object.assign(add(box, "div", ""), { className: "scroll", tabIndex: 0 }) : box;
    if (at < 0) return body.append(text);
    body.append(text.slice(0, at));
    add(body, "mark", cell.mark);
    body.append(text.slice(at + cell.mark.length));
  };
  const scrollToMarks = () => {
    for (const mark of root.querySelectorAll(".scroll mark")) mark.parentNode.scrollTop = mark.offsetTop - 40;
  };
  const draw = (from = start, count = PAGE) => {
    find("tbody").replaceChildren();
    for (const row of shown.slice(from, from + count)) {
      const line = add(find("tbody"), "tr", "");
      for (const cell of row) fill(add(line, "td", ""), cell);
    }
    if (count === PAGE) scrollToMarks();
    find(".count").textContent = `Rows ${Math.min(from + 1, shown.length)}–${Math.min(from + count, shown.length)} of ${shown.length}`;
    find(".previous").hidden = find(".next").hidden = rows.length <= PAGE;
    find(".previous").disabled = start === 0;
    find(".next").disabled = start + PAGE >= shown.length;
  };
  const compare = (first, second) => {
    const a = orderOf(first[sortColumn]), b = orderOf(second[sortColumn]);
    return (a === null) - (b === null) || direction * ((a > b) - (a < b));
  };
  const refresh = () => {
    const query = find("input").value.toLowerCase();
    shown = rows.filter((row) =>
      [...chosen].every(([column, value]) => value === "" || String(row[column]) === value) &&
      (!query || row.some((cell) => typeof cell !== "number" && textOf(cell).toLowerCase().includes(query))));
    if (sortColumn !== null) shown.sort(compare);
    start = 0;
    draw();
  };

  columns.forEach((name, column) => {
    const heading = add(find("thead tr"), "th", "");
    add(heading, "button", name).onclick = () => {
      direction = sortColumn === column ? -direction : 1;
      sortColumn = column;
      for (const other of root.querySelectorAll("th")) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      refresh();
    };
    if (!filters.includes(name)) return;
    const menu = add(find(".controls"), "select", "");
    menu.setAttribute("aria-label", name);
    menu.add(new Option(`${name}: all`, ""));
    for (const value of new Set(rows.map((row) => row[column]))) if (value !== null) menu.add(new Option(value, value));
    menu.onchange = () => { chosen.set(column, menu.value); refresh(); };
  });
  root.closest("details")?.addEventListener("toggle", scrollToMarks);
  find("input").oninput = refresh;
  find(".previous").onclick = () => { start -= PAGE; draw(); };
  find(".next").onclick = () => { start += PAGE; draw(); };
  addEventListener("beforeprint", () => draw(0, shown.length));
  addEventListener("afterprint", () => draw());
  draw();
}
