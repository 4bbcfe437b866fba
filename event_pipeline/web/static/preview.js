// Makes the preview follow the edits. Without it, the "Update preview" button posts the same form.
const form = document.querySelector("form[data-previews]");
const FAULT_MS = 500; // what is half typed is wrong, so a refusal waits for a pause in typing
const WHOLE_MS = 600; // and so does reading the whole file
let timer;
let edits = 0;
let faultsShowAt = 0;
let isFetching = false;
let wholeCheck;

function schedule(isTyping) {
  edits += 1;
  wholeCheck?.abort();
  form.classList.add("busy");
  faultsShowAt = performance.now() + (isTyping ? FAULT_MS : 0);
  later(refresh, 0);
}

function later(step, delay) {
  clearTimeout(timer);
  timer = setTimeout(step, delay);
}

async function ask(fields = {}, signal = null) {
  const stamps = [...document.querySelectorAll("#rows > *")].map((row) => row.dataset.stamp).join(" ");
  const body = new URLSearchParams([...new FormData(form), ...Object.entries({ stamps, ...fields })]);
  try {
    const response = await fetch(form.action, { method: "POST", body, signal });
    return { status: response.status, page: new DOMParser().parseFromString(await response.text(), "text/html") };
  } catch {
    return {}; // `take` says so
  }
}

// One request at a time, so fast typing asks for no more than the server can do.
// An answer that newer edits have overtaken is dropped.
async function refresh(mayRenew = true) {
  if (isFetching) return;
  isFetching = true;
  const asked = edits;
  const answer = await ask();
  isFetching = false;
  // After a restart or a new sign-in, the answer brings the same reviewer a new token, which gets one try.
  const token = answer.page?.querySelector("#renewed [name=csrf]")?.value;
  const isRenewed = mayRenew && token;
  if (isRenewed) for (const field of document.getElementsByName("csrf")) field.value = token;
  clearTimeout(timer);
  if (isRenewed || asked !== edits) return refresh(!isRenewed);
  if (answer.status === 422) return later(() => take(answer), faultsShowAt - performance.now());
  take(answer);
}

// Beside the other requests, since it may take minutes. The next of those stops it on the server too.
async function checkWhole() {
  wholeCheck?.abort();
  const { signal } = (wholeCheck = new AbortController());
  form.classList.add("checks");
  const answer = await ask({ whole: 1 }, signal);
  if (signal.aborted) return;
  form.classList.remove("checks");
  // With 204 it was stopped from another tab, and the button asks again.
  if (answer.status !== 204) take(answer);
}

function take({ status, page }) {
  // The plan has been replaced or decided. The answer is another page, which takes the edits along.
  if (status === 409) return form.submit();
  if (page?.querySelector("form[data-previews]")) show(page, status === 200);
  else complain(page?.getElementById("problem")?.textContent ?? "The preview could not be updated.");
  form.classList.remove("busy");
  followPartial();
}

function followPartial() {
  if (form.classList.toggle("checks", Boolean(document.getElementById("partial")))) later(checkWhole, WHOLE_MS);
}

function show(page, isSound) {
  const focused = document.activeElement;
  const caret = focused.selectionStart;
  // A transform can add rows and take them away. One that is half typed takes none, or its own field would go.
  for (const row of document.querySelectorAll("#rows > *")) if (isSound && !page.getElementById(row.id)) row.remove();
  for (const row of page.querySelectorAll("#rows > *")) {
    const old = document.getElementById(row.id);
    if (!old) document.getElementById("rows").append(row.cloneNode(true));
    else if (old.dataset.stamp !== row.dataset.stamp) old.dataset.stamp = row.dataset.stamp;
  }
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    if (!old || old.isEqualNode(fresh)) continue;
    // The element itself stays, so that a screen reader announces what changes in it.
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
    old.replaceChildren(...fresh.childNodes);
  }
  for (const fresh of page.querySelectorAll("#rows :is(input, select, textarea)[id]")) follow(fresh);
  const again = focused.isConnected ? null : document.getElementById(focused.id);
  again?.focus({ preventScroll: true });
  if (caret != null) again?.setSelectionRange(caret, caret);
}

// A field takes on what the preview says of it: that it is at fault, or that another edit has moved its header.
function follow(fresh) {
  const field = document.getElementById(fresh.id);
  if (!field) return;
  for (const name of ["aria-invalid", "aria-describedby", "placeholder"]) {
    if (fresh.hasAttribute(name)) field.setAttribute(name, fresh.getAttribute(name));
    else field.removeAttribute(name);
  }
  if (!fresh.matches("[data-follows]")) return;
  const { value } = fresh;
  if (fresh.matches("select") && (field.value !== value || field.length !== fresh.length)) {
    field.replaceChildren(...fresh.childNodes);
  }
  // An empty field means the value that it would be given, so whoever is about to type in it keeps it empty.
  const isAboutToType = field === document.activeElement && !field.value.trim();
  // It becomes the default too, so that it is not kept as an edit.
  if (field.value.trim() !== value && !isAboutToType) Object.assign(field, { defaultValue: value, value });
}

function complain(text) {
  const message = Object.assign(document.createElement("strong"), { className: "bad", textContent: text });
  const reload = Object.assign(document.createElement("a"), { href: form.action, textContent: "Reload the page" });
  document.getElementById("verdict").replaceChildren(message, " ", reload, " to go on. Your edits are kept.");
}

form.classList.add("scripted");
form.addEventListener("input", ({ target }) => {
  if (target.matches("[data-quiet], [type=checkbox]:not(.question *)")) return;
  schedule(!target.matches("select, [type=radio], [type=checkbox]"));
});
// Another table has other columns for the menus.
form.addEventListener("change", ({ target }) => target.matches("[data-reloads]") && form.submit());
form.addEventListener("submit", (event) => {
  if (!event.submitter?.matches("[data-preview], [data-whole]")) {
    // A preview that came after a decision would find the plan gone, and take the page elsewhere.
    clearTimeout(timer);
    wholeCheck?.abort();
    return form.classList.remove("checks");
  }
  event.preventDefault();
  if (event.submitter.matches("[data-whole]")) checkWhole();
  else schedule(false);
});
// The next answer would take the place of a refusal that this page has come with.
if (!document.getElementById("problem")) followPartial();
if (form.dataset.prepare) {
  const body = new URLSearchParams({ csrf: form.elements.csrf.value });
  fetch(form.dataset.prepare, { method: "POST", body }).catch(() => {}); // without it, the first preview is only slower
}
