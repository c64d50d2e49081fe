// Draws what label.js holds. The only HTML is the server's view of a trace; all other text goes in as text nodes.
const $ = (id) => document.getElementById(id);
const isNarrow = () => matchMedia("(max-width: 800px)").matches;
const sectionOf = (index) => $("criteria").children[index];
const noteOf = (index) => sectionOf(index).querySelector("textarea");
// Whether the person has opened or closed each criterion's rubric. That lasts from item to item.
const isRubricOpen = {};

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The second click of a double click would answer whatever has come into the button's place.
const button = (properties, action, ...children) =>
  element("button", { ...properties, onclick: (event) => event.detail > 1 || action() }, ...children);

function drawTrace() {
  const view = views.get(cards[at].key);
  if (view && !view.isGone) $("texts").replaceChildren(isRaw ? view.raw : view.formatted);
  else $("texts").replaceChildren(element("p", { className: "quiet" }, view ? "This item has been removed. Go on to the next." : "Loading this item…"));
  $("texts").scrollTo(0, 0);
  $("criteria").inert = !isReadable(cards[at]);
}

function drawPanel() {
  const card = cards[at];
  $("opinions").hidden = !card.opinions.length;
  $("opinions").replaceChildren(...card.opinions.map(({ annotator, label, note }) =>
    element("p", {}, element("bdi", {}, annotator), ": ", element("span", { className: label }, label), " ", element("bdi", {}, note ?? ""))));
  $("criteria").replaceChildren(...card.criteria.map(criterionSection));
  $("tabs").hidden = card.criteria.length < 2;
  $("tabs").replaceChildren(...card.criteria.map((_, index) => button({}, () => mark(index))));
  $("skip").hidden = !card.can_be_skipped;
  $("back").disabled = at === 0;
  drawAnswers();
  $("rubrics").scrollTo(0, 0);
}

function criterionSection({ name, question, sections, choices, modes }, index) {
  const note = element("textarea", {
    id: `note-${index}`, rows: 1, maxLength: 10000, dir: "auto", value: cards[at].notes[name] ?? "",
    onfocus: () => { active = index; drawAnswers(); }, oninput: () => draftNote(name, note.value), onchange: saveNotes,
  });
  const rubric = element("details", { open: isRubricOpen[name] ?? !isNarrow(), hidden: !sections.length && !isNarrow() },
    element("summary", { onclick: () => { isRubricOpen[name] = !rubric.open; } }, isNarrow() ? "Rubric and note" : "Rubric"),
    ...sections.map(([title, text]) => element("p", { className: "text" }, element("b", {}, `${title}: `), element("bdi", {}, text))));
  return element("section", { className: "card" },
    element("h4", {}, name),
    element("h3", { dir: "auto" }, question),
    element("div", { className: "row choices" }, ...choices.map((choice) =>
      button({ value: choice.label }, () => choose(index, choice.label), choice.name, element("kbd", {}, choice.key)))),
    element("div", { className: "row modes" }, ...modes.map((mode) =>
      button({ value: mode.name }, () => toggleMode(index, mode.name),
        mode.name.replaceAll("_", " "), element("kbd", {}, mode.key), element("small", { dir: "auto" }, mode.description)))),
    element("div", { className: "note" }, element("label", { htmlFor: note.id }), note),
    rubric);
}

// The panel is changed in place, so that a note or a button keeps the focus.
function drawAnswers() {
  const card = cards[at];
  card.criteria.forEach(({ name, modes }, index) => {
    const section = sectionOf(index), label = card.answers[name];
    const hasModes = label === "fail" && modes.length > 0;
    const isAsked = DOUBTS.includes(label) && !card.notes[name]?.trim() && !card.modes[name];
    section.classList.toggle("active", index === active);
    section.querySelectorAll(".choices button").forEach((each) => { each.ariaPressed = each.value === label; });
    section.querySelectorAll(".modes button").forEach((each) => { each.ariaPressed = each.value === card.modes[name]; });
    section.querySelector(".modes").hidden = !hasModes;
    section.querySelector(".note").classList.toggle("is-wanted", DOUBTS.includes(label) || Boolean(card.notes[name]));
    const request = hasModes ? "Why? Pick one above, or note a few words." : "Why? Note a few words.";
    Object.assign(section.querySelector("label"), isAsked ? { textContent: request, className: "unsure" } : { textContent: isNarrow() ? "Note" : "Note (N)", className: "quiet" });
    Object.assign($("tabs").children[index], { textContent: label ? `${name}: ${label}` : name, ariaCurrent: index === active });
  });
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
  $("advice").textContent = unsent ? "Keep this page open until they are." : "Every answer is saved. You can close this page.";
  $("review").hidden = $("open-list").hidden = !cards.length;
}

function openList() {
  $("rows").replaceChildren(...cards.map((card, index) => {
    const labels = card.criteria.map(({ name }) => card.answers[name] ?? "open");
    return button({ disabled: !isWithinReach(index), ariaCurrent: index === at }, () => { $("list").close(); show(index); },
      element("b", {}, index + 1),
      element("span", { className: "preview", dir: "auto" }, card.preview),
      ...labels.map((label) => element("small", { className: label }, label)));
  }));
  $("list").showModal();
  $("rows").children[Math.min(at, cards.length - 1)]?.focus();
}

function notify(text) {
  Object.assign($("notice"), { hidden: !text, textContent: text });
}
