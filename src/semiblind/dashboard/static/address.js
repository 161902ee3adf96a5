// A visitor's choices live in the address, so that they can be reloaded and shared.

let listener;

export const address = () => new URLSearchParams(location.search);

export function onChoice(callback) {
  listener = callback;
}

export function remember(key, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(key, value);
  else url.searchParams.delete(key);
  history.replaceState(null, "", url);
}

export function choose(key, value) {
  remember(key, value);
  listener();
}

// With `pauseMs`, it waits for a pause in the typing.
export function bindSearch(input, key, pauseMs = 0) {
  let timer;
  input.value = address().get(key) ?? "";
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => choose(key, input.value), pauseMs);
  };
}
