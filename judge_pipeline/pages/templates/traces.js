// The traces, as the server has laid them out. Those near the shown item are fetched ahead, so the next shows at once.
const ITEMS_AHEAD = 20, ITEMS_BEHIND = 2, SECONDS_TO_LOAD = 30;
// By an item's key: its `formatted` and its `raw` element, or `isGone` if it has been erased.
const views = new Map();
let wanted = [], isFetching = false;

// Parsing a long trace takes as long as drawing it, so that is done ahead too.
const parsed = (html) => element("div", { innerHTML: html }).firstElementChild;

async function fetchView(key) {
  try {
    const response = await fetch(`${address}/${key}`, { signal: AbortSignal.timeout(1000 * SECONDS_TO_LOAD) });
    if (response.ok) {
      const { formatted, raw } = await response.json();
      views.set(key, { formatted: parsed(formatted), raw: parsed(raw) });
    }
    if (response.headers.has("Item-Is-Gone")) views.set(key, { isGone: true });
  } catch {
    // It is still wanted, and is tried again.
  }
}

// One at a time and the nearest first, which leaves the server free to save answers.
async function fetchAround(cards, at, onArrival) {
  const behind = cards.slice(Math.max(0, at - ITEMS_BEHIND), at).reverse();
  wanted = [...cards.slice(at, at + 2), ...behind, ...cards.slice(at + 2, at + ITEMS_AHEAD)].map(({ key }) => key);
  for (const key of views.keys()) if (!wanted.includes(key)) views.delete(key);
  if (isFetching) return;
  isFetching = true;
  for (let key; (key = wanted.find((each) => !views.has(each)));) {
    await fetchView(key);
    if (views.has(key)) onArrival(key);
    else await new Promise((resolve) => setTimeout(resolve, 1000 * SECONDS_TO_RETRY));
  }
  isFetching = false;
}
