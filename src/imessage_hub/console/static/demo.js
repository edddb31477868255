// Keeps the demo's conversations current. The server renders and escapes everything.
const source = document.querySelector("[data-source]").dataset.source;

async function refresh() {
  try {
    const page = new DOMParser().parseFromString(await (await fetch(source)).text(), "text/html");
    for (const shown of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(shown.id);
      if (fresh && fresh.innerHTML !== shown.innerHTML) shown.replaceChildren(...fresh.childNodes);
    }
  } finally {
    setTimeout(refresh, 700);
  }
}
refresh();
