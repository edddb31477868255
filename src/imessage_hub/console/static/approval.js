// This page can open by itself, under a click that was meant for another window.
addEventListener("submit", (event) => {
  if (performance.now() < 600) event.preventDefault();
});
