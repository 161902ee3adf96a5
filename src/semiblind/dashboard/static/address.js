// A visitor's choices live in the address, so that they can be reloaded and shared.

let listener;

export const address = () => new URLSearchParams(location.search);

export function onChoice(callback) {
  listener = callback;
}

export function choose(key, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(key, value);
  else url.searchParams.delete(key);
  history.replaceState(null, "", url);
  listener();
}

export function bindSearch(input, key) {
  input.value = address().get(key) ?? "";
  input.oninput = () => choose(key, input.value);
}
