// Keeps each [data-live][id] element current. The server renders and escapes everything.
// Nodes are kept wherever possible, because focus, typed text, playback and scroll live in them.
{
  const { key } = document.currentScript.dataset;
  const regions = () => document.querySelectorAll("[data-live][id]");
  const markup = (node) => node.outerHTML?.replace(/(<details[^>]*?) open=""/g, "$1") ?? `#${node.data}`;

  // A control that would now do something else is replaced, so that it cannot change its meaning while it has focus.
  const identity = (node) =>
    [node.nodeName, ...["id", "name", "href", "src", "action"].map((name) => node.getAttribute?.(name)),
      node.nodeName === "BUTTON" && node.value].join("\n");

  function patch(shown, fresh) {
    if (shown.nodeType !== Node.ELEMENT_NODE) {
      if (shown.data !== fresh.data) shown.data = fresh.data;
      return;
    }
    if (markup(shown) === markup(fresh)) return;
    for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === shown.getAttribute(name)) continue;
      if (value === null) shown.removeAttribute(name);
      else shown.setAttribute(name, value);
    }
    patchChildren(shown, fresh);
  }

  function patchChildren(shown, fresh) {
    const unused = new Set(shown.childNodes);
    const wanted = [...fresh.childNodes];
    const partners = new Map();
    for (const describe of [markup, identity]) {
      const alike = new Map();
      for (const node of unused) {
        const words = describe(node);
        alike.get(words)?.push(node) ?? alike.set(words, [node]);
      }
      for (const node of wanted) {
        const partner = !partners.has(node) && alike.get(describe(node))?.shift();
        if (partner) {
          partners.set(node, partner);
          unused.delete(partner);
        }
      }
    }
    for (const node of unused) node.remove();
    let place = shown.firstChild;
    for (const node of wanted) {
      const partner = partners.get(node);
      if (partner) patch(partner, node);
      // Moving an element resets it, so the text between elements gives way instead.
      if (partner instanceof Element) while (place && !(place instanceof Element)) place = place.nextSibling;
      if (partner && partner === place) place = place.nextSibling;
      else if (partner && shown.moveBefore) shown.moveBefore(partner, place);
      else shown.insertBefore(partner ?? node, place);
    }
  }

  function update(shown, fresh) {
    const boxes = [...shown.querySelectorAll("*")];
    for (let box = shown; box; box = box.parentElement) boxes.push(box);
    const atEnd = boxes.filter((box) => box.scrollTop > 0 && box.scrollHeight - box.scrollTop - box.clientHeight < 4);
    const focused = document.activeElement;
    patchChildren(shown, fresh);
    if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    for (const box of atEnd) box.scrollTop = box.scrollHeight;
  }

  function say(words) {
    const notice = document.getElementById("stale");
    if (notice.textContent !== words) Object.assign(notice, { textContent: words, hidden: !words });
  }

  async function refresh() {
    const address = new URL(location);
    address.searchParams.set("key", key);
    const response = await fetch(address, { headers: { "X-Live": "1" }, signal: AbortSignal.timeout(30000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (page.querySelector("form[action='/login']")) {
      say("Your login has ended. Reload to log in again.");
      return false;
    }
    say(response.ok ? "" : "This page could not be updated. Trying again.");
    for (const shown of regions()) {
      const fresh = page.getElementById(shown.id);
      if (fresh && shown.isConnected && markup(fresh) !== markup(shown)) update(shown, fresh);
    }
    return true;
  }

  async function poll() {
    try {
      if (!document.hidden && regions().length && !(await refresh())) return;
    } catch {
      say("The server does not answer. Trying again.");
    }
    setTimeout(poll, 1000);
  }
  setTimeout(poll, 500);
}
