let showPart;
// By a browser's element, the function that shows just the rows behind a figure.
const showRowsBehind = new Map();

for (const root of document.querySelectorAll(".browser")) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const { columns, filters, conversation, page: PAGE } = data;
  const find = (selector) => root.querySelector(selector), search = find("input[type=search]");
  const chosen = new Map(), menus = new Map();
  const key = conversation.map((name) => columns.indexOf(name)).filter((column) => column >= 0);
  let rows = data.rows, shown = rows, start = 0, sortColumn = null, direction = 1, pattern = null, behind = null;

  const headingOf = (column) => data.headings[columns[column]] ?? columns[column];
  const inWords = (column, cell) => data.words[columns[column]]?.[cell] ?? cell;
  const visible = columns.map((_, column) => column).filter((column) => !data.hidden.includes(columns[column]));
  const asObject = (row) => Object.fromEntries(columns.map((name, column) => [name, row[column]]));
  const together = (first, second) => key.every((column) => first[column] === second[column]);

  const openHistory = (row) => {
    const own = asObject(row), said = [...JSON.parse(data.histories[own.history]).map((message) => message.content), own.question];
    const turns = said.filter((_, at) => at % 2 === 0).map((message, at) => ({ turn: at + 1, message, reply: said[2 * at + 1] }));
    turns[0].system = own.system;
    Object.assign(turns.at(-1), { stance: own.stance, reply: own.reply === undefined ? `value: ${own.value}` : { text: own.reply, mark: own.evidence } });
    showConversation("The conversation", turns, turns.length - 1, pattern);
  };
  const drawTable = (part) => {
    find("tbody").replaceChildren();
    for (const row of part) {
      const line = add(find("tbody"), "tr");
      for (const column of visible) {
        const cell = inWords(column, row[column]), text = textOf(cell);
        const box = add(line, "td", "", { className: text.length > 24 && /\s/.test(text) ? "long" : "short" });
        box.dataset.label = headingOf(column);
        if (columns[column] === "history" && text) add(box, "button", "Read").onclick = () => openHistory(row);
        else if (text) write(text.length > 300 ? add(box, "div", "", { className: "scroll", tabIndex: 0 }) : box, cell, typeof cell === "number" ? null : pattern);
      }
    }
  };
  const drawConversations = (part) => {
    find(".conversations").replaceChildren();
    let card;
    part.forEach((row, at) => {
      const named = columns.flatMap((name, column) => (key.includes(column) || ["model", "source"].includes(name) ? [column] : []));
      const title = named.map((column) => `${headingOf(column)} ${inWords(column, row[column])}`).join(", ");
      const open = () => {
        const own = rows.filter((other) => together(other, row));
        showConversation(title, own.map(asObject), own.indexOf(row), pattern);
      };
      if (!at || !together(row, part[at - 1])) {
        card = add(find(".conversations"), "article");
        const heading = add(card, "p", `${title} `, { className: "title" });
        add(heading, "button", "Read the whole conversation", { className: "on-screen" }).onclick = open;
      }
      for (const hit of writeTurns(card, [asObject(row)], pattern)[0].querySelectorAll(".hit")) hit.onclick = open;
    });
  };
  const scrollToMarks = () => {
    const boxes = [...root.querySelectorAll(".scroll")];
    const tops = boxes.map((box) => (box.querySelector(".hit") ?? box.querySelector("mark"))?.offsetTop ?? 0);
    boxes.forEach((box, at) => (box.scrollTop = tops[at] - 40));
  };
  const draw = (from = start, count = PAGE) => {
    (conversation.length ? drawConversations : drawTable)(shown.slice(from, from + count));
    if (count === PAGE) scrollToMarks();
    const range = `${Math.min(from + 1, shown.length)}–${Math.min(from + count, shown.length)}`;
    find(".count").textContent = `${conversation.length ? "Turns" : "Rows"} ${range} of ${shown.length}`;
    find(".previous").hidden = find(".next").hidden = rows.length <= PAGE;
    find(".previous").disabled = start === 0;
    find(".next").disabled = start + PAGE >= shown.length;
  };

  const compare = (first, second) => {
    const [a, b] = [first[sortColumn], second[sortColumn]].map((cell) => (cell?.text === undefined ? cell : cell.mark || cell.order));
    return (a === null) - (b === null) || direction * ((a > b) - (a < b));
  };
  const isFound = (row) => visible.some((column) => typeof row[column] !== "number" && textOf(inWords(column, row[column])).search(pattern) >= 0);
  const refresh = () => {
    pattern = patternOf(search.value);
    const picked = [...chosen].filter(([, value]) => value !== "");
    const wanted = Object.entries(behind?.where ?? {}).map(([name, values]) => [columns.indexOf(name), values]);
    shown = rows.filter((row) =>
      picked.every(([column, value]) => String(row[column]) === value) &&
      wanted.every(([column, values]) => values.includes(row[column])) &&
      (!pattern || isFound(row)));
    if (sortColumn !== null) shown.sort(compare);
    const limits = [
      behind && `behind “${behind.figure}”`,
      ...picked.map(([column, value]) => `with ${headingOf(column)} ${inWords(column, value)}`),
      pattern && `containing “${search.value.trim()}”`,
    ].filter(Boolean);
    find(".filtered").hidden = !limits.length;
    find(".filtered span").textContent = `Only ${shown.length} of ${rows.length} are shown: those ${limits.join(", and ")}.`;
    start = 0;
    draw();
  };
  const showOnly = (figure) => {
    behind = figure;
    search.value = "";
    chosen.clear();
    for (const menu of menus.values()) menu.value = "";
    refresh();
  };
  showRowsBehind.set(root, showOnly);

  for (const column of conversation.length ? [] : visible) {
    const heading = add(find("thead tr"), "th");
    // A browser leaves buttons out of the headings that it repeats on each printed page.
    add(heading, "span", headingOf(column), { className: "on-paper" });
    add(heading, "button", headingOf(column), { className: "on-screen" }).onclick = () => {
      direction = sortColumn === column ? -direction : 1;
      sortColumn = column;
      for (const other of root.querySelectorAll("th")) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      refresh();
    };
  }
  for (const column of visible.filter((column) => filters.includes(columns[column]))) {
    const menu = add(find(".controls"), "select");
    menu.setAttribute("aria-label", headingOf(column));
    menus.set(column, menu);
    menu.onchange = () => { chosen.set(column, menu.value); refresh(); };
  }
  const fillMenus = () => {
    for (const [column, menu] of menus) {
      const values = new Set([chosen.get(column) || null, ...rows.map((row) => row[column] === null ? null : String(row[column]))]);
      menu.replaceChildren(new Option(`${headingOf(column)}: all`, ""));
      for (const value of values) if (value !== null) menu.add(new Option(inWords(column, value), value));
      menu.value = chosen.get(column) ?? "";
    }
  };
  fillMenus();
  if (data.parts > 1) {
    const menu = add(add(root, "p"), "select", "", { className: "parts" });
    root.prepend(menu.parentNode);
    menu.setAttribute("aria-label", "Part");
    for (let part = 1; part <= data.parts; part++) menu.add(new Option(`Part ${part} of ${data.parts}`, part));
    menu.onchange = () => {
      showPart = (part) => { rows = part.rows; fillMenus(); refresh(); };
      const script = add(root, "script", "", { src: `exports/${data.name}-${menu.value}.js` });
      script.onerror = () => { showPart({ rows: [] }); find(".count").textContent = "This part needs the folder exports beside the report."; };
    };
  }
  root.closest("details")?.addEventListener("toggle", scrollToMarks);
  search.oninput = refresh;
  find(".filtered button").onclick = () => showOnly(null);
  find(".previous").onclick = () => { start -= PAGE; draw(); };
  find(".next").onclick = () => { start += PAGE; draw(); };
  find("input[type=checkbox]")?.addEventListener("change", (event) => root.classList.toggle("unprinted", !event.target.checked));
  addEventListener("beforeprint", () => root.classList.contains("unprinted") || draw(0, shown.length));
  addEventListener("afterprint", () => draw());
  draw();
}
