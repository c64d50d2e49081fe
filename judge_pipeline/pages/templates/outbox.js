// Each change stays in the browser's storage until the server has confirmed it, so closing the page loses nothing.
const address = `${location.pathname}/cards`;
const SECONDS_TO_ANSWER = 4, SECONDS_TO_RETRY = 2;
const outbox = [];
let saving = Promise.resolve(), trouble = "", lastStamp = 0;

// A browser may refuse storage. The changes then wait in memory, and the page says so.
let hasStorage = true;
function withStorage(work) {
  try {
    return work(localStorage);
  } catch {
    hasStorage = false;
  }
}

// One entry for each change, so that two tabs never overwrite each other's.
const keep = (name, value) => withStorage((storage) => storage.setItem(`${address}/${name}`, JSON.stringify(value)));
const forget = (name) => withStorage((storage) => storage.removeItem(`${address}/${name}`));

function kept(kind) {
  const start = `${address}/`;
  const entries = withStorage((storage) => Object.entries(storage)) ?? [];
  return entries.filter(([name]) => name.startsWith(start + kind)).sort()
    .map(([name, value]) => ({ name: name.slice(start.length), change: JSON.parse(value) }));
}

function nameOfNewChange() {
  lastStamp = Math.max(Date.now(), lastStamp + 1);
  return `change/${lastStamp}-${Math.random()}`;
}

// Changes go one after another, so that the last answer given is the last on disk.
// One that is held waits that long, and can be taken back meanwhile by the function that is returned.
function send(change, { name = nameOfNewChange(), heldMs = 0 } = {}) {
  const held = new Promise((resolve) => setTimeout(resolve, heldMs));
  const remove = () => {
    forget(name);
    outbox.splice(outbox.indexOf(change), 1);
  };
  let isOnItsWay = false;
  keep(name, change);
  outbox.push(change);
  saving = saving.then(async () => {
    await held;
    if (!outbox.includes(change)) return;
    isOnItsWay = true;
    const reply = await deliver(change);
    remove();
    settled(change, reply);
  });
  return () => {
    if (!isOnItsWay) remove();
    return !isOnItsWay;
  };
}

// It ends only with the server's last word: the item's state, or a refusal that trying again would not change.
async function deliver(change) {
  for (;;) {
    try {
      const signal = AbortSignal.timeout(1000 * SECONDS_TO_ANSWER);
      const response = await fetch(address, { method: "POST", body: JSON.stringify(change), signal });
      if (response.status === 200 || response.status === 409) {
        const state = await response.json();
        trouble = "";
        return { state, isStale: !response.ok };
      }
      const text = await response.text();
      if ([400, 413].includes(response.status) || response.headers.has("Item-Is-Gone")) {
        trouble = "";
        return { refusal: text };
      }
      trouble = response.status === 404 ? text : "The server has a fault.";
    } catch {
      trouble = "The server does not answer.";
    }
    drawState();
    await new Promise((resolve) => setTimeout(resolve, 1000 * SECONDS_TO_RETRY));
  }
}
