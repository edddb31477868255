// A login is a cookie and a key. Every port of this host gets the cookie, but only these pages can read the key.
{
  const { area, key, resume } = document.currentScript.dataset;
  const address = new URL(location);
  const slot = `login ${area}`;
  const kept = localStorage.getItem(slot);

  if (key) {
    localStorage.setItem(slot, key);
    address.searchParams.delete("key");
    history.replaceState(null, "", address);
  } else if (resume && kept && address.searchParams.get("key") !== kept) {
    address.searchParams.set("key", kept);
    location.replace(address);
  }

  // An OAuth approval ends at the client, where no page of ours could store the key of a remembered login.
  addEventListener("submit", ({ target: { elements } }) => {
    if (elements.new_key && elements.remember_me.checked) localStorage.setItem(slot, elements.new_key.value);
  });
}
