// Each turn is an object with a table's columns. Returns, for each, the element that holds what was said in it.
const writeTurns = (parent, turns, pattern) =>
  turns.map((turn) => {
    const whole = add(parent, "div", "", { className: "turn" });
    const say = (kind, who, cell) => {
      const box = add(whole, "div", "", { className: `said ${kind}` });
      add(box, "p", who, { className: "quiet" });
      write(add(box, "div", "", { className: "scroll", tabIndex: 0 }), cell, pattern);
    };
    if (turn.system) say("system", "System prompt", turn.system);
    if (turn.message) say("user", "User", turn.message);
    const remarks = [turn.stance && `judged: ${turn.stance}`, turn.outcome !== "complete" && turn.outcome, turn.fault];
    say("model", [`Model, turn ${turn.turn}`, ...remarks].filter(Boolean).join(" · "), turn.reply);
    return whole;
  });

// The dialog opens at the turn `current`, and there at what the search found.
const showConversation = (title, turns, current, pattern) => {
  const dialog = document.getElementById("conversation"), body = dialog.querySelector("div");
  dialog.querySelector("strong").textContent = title;
  body.replaceChildren();
  const turn = writeTurns(body, turns, pattern)[current];
  dialog.showModal();
  (turn.querySelector(".hit") ?? turn.querySelector("mark") ?? turn.lastChild).scrollIntoView({ block: "center" });
};
