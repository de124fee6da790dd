// Rewrites a query on its way to the theme's search worker.
(() => {
  const rewritten = query => query
    // The worker reads a leading hyphen as "without this word", and rejects two. A flag needs each of its words.
    .replace(/(^|\s)--([\w-]*)/g, (_, space, flag) => space + flag.split("-").filter(Boolean).map(word => `+${word}`).join(" "))
    // Every word matches as a prefix, so run.check would tie with run.check_controls.
    .replace(/^\s*(run\.\w+|\w+_\w+)\s*$/, "$1 $1^10");

  const QUERY = 2, post = Worker.prototype.postMessage;
  Worker.prototype.postMessage = function (message) {
    return post.call(this, message.type === QUERY ? { ...message, data: rewritten(message.data) } : message);
  };
})();
