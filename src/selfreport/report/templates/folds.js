// A link unfolds what it leads to. One from a figure also shows just the rows behind it.
const unfold = (address) => {
  const target = document.getElementById(address.slice(1));
  for (const fold of target?.id === "items" ? target.querySelectorAll(":scope > details") : [target]) if (fold) fold.open = true;
  return target;
};
for (const link of document.querySelectorAll("a[href^='#']"))
  link.onclick = () => {
    const target = unfold(link.getAttribute("href")), { where, figure } = link.dataset;
    if (where) showRowsBehind.get(target.querySelector(".browser"))({ where: JSON.parse(where), figure });
  };
unfold(location.hash);

let closed = [];
addEventListener("beforeprint", () => {
  closed = [...document.querySelectorAll("details:not([open])")];
  for (const fold of closed) fold.open = true;
});
addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)));
