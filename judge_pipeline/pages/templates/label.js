// Trace text reaches the page only as text nodes, never as HTML.
const TURN = /^(System|User|Assistant|Tool call|Tool result)(?: \([^\n]*?\))?:[ \n]/gm;
const DOUBTS = ["fail", "unsure"];
const $ = (id) => document.getElementById(id);
// After a key that means nothing here, the person is typing text. Keys count again after this pause.
const TYPING_PAUSE_MS = 1500;
// Two letters this close together may be one word, so an answer waits this long before it is sent.
const WORD_GAP_MS = 400;
let cards = [], at = 0, active = 0, typingUntil = 0, isLoaded = false, lastKey = { time: -Infinity };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const isDone = (card) => card.criteria.every(({ name }) => name in card.answers);
const isOpen = (card) => !isDone(card) || (card.can_be_skipped && Object.values(card.answers).includes("unsure"));
const isUnsent = (card) => outbox.some(({ key }) => key === card.key);
const wantsNote = (card) => !card.note.trim() && Object.values(card.answers).some((label) => DOUBTS.includes(label));

function readable(text) {
  const turns = [...text.matchAll(TURN)];
  if (turns[0]?.index !== 0) return [element("div", { className: "text", dir: "auto", textContent: text })];
  return turns.map((turn, index) => element("div", { className: "turn" },
    element("b", {}, turn[0].slice(0, -2)),
    element("div", { className: "text", dir: "auto" }, text.slice(turn.index + turn[0].length, turns[index + 1]?.index).trimEnd())));
}

function drawCriteria() {
  const card = cards[at];
  $("criteria").replaceChildren(...card.criteria.map((criterion, index) => element("section", { className: index === active ? "card active" : "card" },
    element("h4", {}, criterion.name),
    element("h3", {}, criterion.question),
    ...criterion.sections.map(([title, text]) => element("p", { className: "text" }, element("b", {}, `${title}: `), text)),
    ...criterion.choices.map((choice) => element("button",
      { ariaPressed: String(card.answers[criterion.name] === choice.label), onclick: (event) => event.detail > 1 || choose(index, choice.label) },
      choice.name, element("kbd", {}, choice.key))))));
  $("ask").textContent = wantsNote(card) ? "Why? Note a few words (N), then Enter." : "Note (N)";
  $("ask").className = wantsNote(card) ? "unsure" : "quiet";
}

// An item is done only once the server has it.
function drawState() {
  const done = cards.filter((card) => isDone(card) && !isUnsent(card)).length;
  const unsent = new Set(outbox.map(({ key }) => key)).size;
  const open = cards.filter(isOpen).length;
  const where = hasStorage ? "This browser keeps them, and tries again." : "Keep this page open.";
  Object.assign($("bar"), { max: cards.length || 1, value: done });
  $("progress").textContent = `${done} of ${cards.length} done`;
  Object.assign($("state"), unsent ? { textContent: `${unsent} not saved`, className: trouble ? "fail" : "quiet" } : { textContent: "Saved", className: "quiet" });
  $("trouble").hidden = !trouble;
  $("trouble").textContent = `${trouble} Your latest answers are not saved yet. ${where}`;
  $("closing").textContent = unsent ? "Some answers are not saved yet." : open ? `Still open: ${open}.` : "Nothing is waiting for you.";
  $("advice").textContent = unsent ? "Keep this page open until they are." : "Every answer is saved. You can close this page, or go back.";
}

function notify(text) {
  Object.assign($("notice"), { hidden: !text, textContent: text });
}

// The server's word on a change. Later changes of the same item are still on their way, and stay as they are shown.
function settled(change, { state, isStale, refusal }) {
  const card = cards.find(({ key }) => key === change.key);
  const item = card ? `Item ${cards.indexOf(card) + 1}` : "An item";
  if (isStale) notify(`${item} was answered in another tab meanwhile, and that answer stays. Go back to it to change it.`);
  if (refusal) notify(`${item} was not saved. ${refusal}`);
  if (card && refusal) Object.keys(change.answers ?? {}).forEach((name) => delete card.answers[name]);
  if (card && state && !isUnsent(card)) adopt(card, state);
  drawState();
}

function adopt(card, { answers, note }) {
  const isShown = card === cards[at];
  const isChanged = JSON.stringify(answers) !== JSON.stringify(card.answers);
  card.answers = answers;
  // A note that is being typed is not replaced.
  if (card.note === card.sentNote && note !== card.note) {
    card.note = card.sentNote = note;
    if (isShown) $("note").value = note;
  }
  if (isShown && isChanged) drawCriteria();
}

function show(index) {
  saveNote();
  at = Math.min(Math.max(0, index), cards.length);
  const card = cards[at];
  drawState();
  $("done").hidden = Boolean(card);
  $("item").hidden = !card;
  $("title").textContent = card ? `${card.title}, item ${at + 1}` : "";
  document.activeElement.blur();
  if (!card) return;
  active = Math.max(0, card.criteria.findIndex(({ name }) => !(name in card.answers)));
  $("texts").replaceChildren(...Object.entries(card.texts).flatMap(([name, text]) => [element("h4", {}, name.replace("_", " ")), ...readable(text)]));
  $("opinions").hidden = !card.opinions.length;
  $("opinions").replaceChildren(...card.opinions.map(({ annotator, label, note }) =>
    element("p", {}, `${annotator}: `, element("span", { className: label }, label), ` ${note ?? ""}`)));
  $("note").value = card.note;
  $("skip").hidden = !card.can_be_skipped;
  drawCriteria();
  scrollTo(0, 0);
}

const noteChange = (card) => ({ key: card.key, note: card.note, note_before: card.sentNote });

function saveNote() {
  const card = cards[at];
  if (!card) return;
  if (card.note !== card.sentNote) send(noteChange(card));
  card.sentNote = card.note;
  forget(`draft/${card.key}`);
  drawState();
}

function choose(index, label) {
  const card = cards[at], { name } = card.criteria[index];
  notify("");
  saveNote();
  const before = { ...card.answers }, place = at;
  const takeBack = send({ key: card.key, answers: { [name]: label }, answers_before: before }, { heldMs: WORD_GAP_MS });
  lastKey.undo = () => {
    if (!takeBack()) return;
    card.answers = before;
    show(place);
  };
  card.answers[name] = label;
  drawState();
  active = index + 1 < card.criteria.length ? index + 1 : card.criteria.findIndex((each) => !(each.name in card.answers));
  // Every Fail or doubt goes to the note, even one that has words already: the person is about to type.
  const asksNote = DOUBTS.includes(label);
  if (active < 0 && !asksNote) return next();
  drawCriteria();
  if (asksNote) writeNote();
  else document.querySelector(".active").scrollIntoView({ block: "nearest" });
}

function writeNote() {
  $("note").focus();
  $("note").setSelectionRange($("note").value.length, $("note").value.length);
}

// An annotator cannot skip: a blank would count as unsure anyway.
function next() {
  document.activeElement.blur();
  if (cards[at] && (isDone(cards[at]) || cards[at].can_be_skipped)) show(at + 1);
  else if (cards[at]) drawCriteria();
}

const back = () => show(at - 1);

function move(step) {
  active = Math.min(Math.max(active + step, 0), cards[at].criteria.length - 1);
  drawCriteria();
}

const isAnswer = (key) => cards.some(({ criteria }) => criteria.some(({ choices }) => choices.some((each) => each.key === key)));

// B goes back only where it is an answer on no item, so that pressing it twice never labels one.
function shortcuts() {
  const card = cards[at];
  const choices = card?.criteria[active]?.choices ?? [];
  return {
    arrowleft: back, arrowright: next, enter: next, ...(!isAnswer("b") && { b: back }),
    ...(card && { n: writeNote, j: () => move(1), k: () => move(-1) }),
    ...(card?.can_be_skipped && { s: next }),
    ...Object.fromEntries(choices.map(({ key, label }) => [key, () => choose(active, label)])),
  };
}

$("note").oninput = () => {
  cards[at].note = $("note").value;
  keep(`draft/${cards[at].key}`, noteChange(cards[at]));
};
$("note").onchange = saveNote;
$("back").onclick = $("review").onclick = back;
$("next").onclick = $("skip").onclick = next;
onbeforeunload = (event) => {
  saveNote();
  if (outbox.length) event.preventDefault();
};
onkeydown = (event) => {
  if (!isLoaded || event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.isComposing) return;
  const key = event.key.toLowerCase();
  const isInNote = event.target === $("note");
  const action = (isInNote ? { enter: !event.shiftKey && next, escape: () => $("note").blur() } : shortcuts())[key];
  const wordStart = event.timeStamp - lastKey.time < WORD_GAP_MS ? lastKey : {};
  lastKey = { key, time: isInNote ? -Infinity : event.timeStamp };
  // "bu" starts words such as "but", and would otherwise go back and make an answer unsure.
  const startsText = (!action && key !== " " && !isAnswer(key)) || (wordStart.key === "b" && key === "u" && !wordStart.undo);
  if (!isInNote && key.length === 1 && (startsText || event.timeStamp < typingUntil)) {
    event.preventDefault();
    wordStart.undo?.();
    typingUntil = event.timeStamp + TYPING_PAUSE_MS;
    return notify("That looks like text, so it gave no answer, and the keys are off until you pause. Press N to write a note.");
  }
  if (!action) return;
  event.preventDefault();
  typingUntil = 0;
  action();
};

// What an earlier visit could not send is shown as answered, and sent now.
function resume(loaded) {
  cards = loaded.map((card) => ({ ...card, sentNote: card.note }));
  for (const { name, change } of [...kept("change/"), ...kept("draft/")]) {
    const card = cards.find(({ key }) => key === change.key);
    if (card) Object.assign(card.answers, change.answers);
    if (card && "note" in change) card.note = card.sentNote = change.note;
    const isDraft = name.startsWith("draft/");
    send(change, isDraft ? {} : { name });
    if (isDraft) forget(name);
  }
  const open = cards.findIndex(isOpen);
  isLoaded = true;
  show(open < 0 ? cards.length : open);
}

fetch(address).then((response) => response.json()).then(resume, () => notify("The items could not be loaded. Reload the page."));
