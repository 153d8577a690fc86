// Keeps the page live. The server renders and escapes everything; this fetches the page again and
// copies over only what changed, so that a selection or a scroll position survives.
"use strict";

const interval = 1000;

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE || shown.nodeName !== fresh.nodeName) {
    shown.replaceWith(fresh);
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const before = [...shown.childNodes];
  const after = [...fresh.childNodes];
  after.forEach((node, i) => (i < before.length ? patch(before[i], node) : shown.append(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

function refresh() {
  // Unlike fetch, this yields a parsed document without passing a string to an HTML sink.
  const request = new XMLHttpRequest();
  request.open("GET", location.pathname);
  request.responseType = "document";
  request.timeout = 5 * interval;
  request.onloadend = () => {
    setTimeout(refresh, interval);
    const fresh = request.status === 200 && request.response?.querySelector("main");
    document.getElementById("lost").hidden = Boolean(fresh);
    if (fresh) {
      document.title = request.response.title;
      patch(document.querySelector("main"), fresh);
    }
  };
  request.send();
}

setTimeout(refresh, interval);
