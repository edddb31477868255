// A conversation opens at its highlighted message, and a reply leads to its target even on another page.
{
  const transcript = document.getElementById("transcript");
  const focus = transcript?.querySelector(".m[aria-current]");
  if (focus) {
    focus.tabIndex = -1;
    focus.focus({ preventScroll: true });
    focus.scrollIntoView({ block: "center" });
  }

  // Without a chat in its address the page shows the latest one, which the next message could change.
  const address = new URL(location);
  if (transcript?.offsetParent && !address.searchParams.has("chat") && !focus) {
    address.searchParams.set("chat", transcript.firstElementChild.dataset.chat);
    history.replaceState(null, "", address);
  }
  document.querySelector("#chat-list [aria-current]")?.scrollIntoView({ block: "nearest" });

  transcript?.addEventListener("click", (event) => {
    const target = event.target.closest("a.reply[href]")?.hash.slice(1);
    if (target && !document.getElementById(target)) {
      event.preventDefault();
      location.assign(`${transcript.dataset.around}&message=${target.slice(1)}`);
    }
  });
}
