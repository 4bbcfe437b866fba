// Keeps the edits of each form[data-kept] in this tab's session storage, and puts them back when its page is opened again.
document.addEventListener("DOMContentLoaded", () => {
  const PREFIX = "event-pipeline draft ";
  const UNKEPT = ["hidden", "password", "file", "submit", "button", "reset"];
  const notice = document.getElementById("kept");
  const { owner, sent, spent } = notice.dataset;
  const isFreshVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  const discards = [];
  let storage;
  try {
    storage = sessionStorage;
  } catch {
    return; // The browser forbids it.
  }

  const keyOfForm = (form) => `${PREFIX}${form.getAttribute("action") ?? location.pathname} ${form.getAttribute("id") ?? ""}`;
  const stored = (key) => JSON.parse(storage.getItem(key));
  const keysOf = (isMeant) => Object.keys(storage).filter((key) => key.startsWith(PREFIX) && isMeant(stored(key)));
  const drop = (isMeant) => keysOf(isMeant).forEach((key) => storage.removeItem(key));
  const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

  const isTick = (field) => field.type === "checkbox" || field.type === "radio";
  const keyOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);
  const valueOf = (field) => (isTick(field) ? field.checked : field.value);
  const fieldsOf = (form) =>
    [...form.elements].filter((field) => field.name && "value" in field && !UNKEPT.includes(field.type));

  function defaultOf(field) {
    if (isTick(field)) return field.defaultChecked;
    if (!field.options) return field.defaultValue;
    return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0])?.value ?? "";
  }

  function hidden(form, name, value) {
    return form.appendChild(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }

  function keep(form) {
    const action = form.getAttribute("action");
    const key = keyOfForm(form);
    const fresh = { owner, id: newId(), values: {} };
    // The answer to a form can be another's page, as when a plan was replaced, and the draft moves with it.
    const [moved] = form.matches("[data-previews]") ? keysOf(({ id }) => id === sent) : [];
    const draft = stored(moved ?? key) ?? fresh;
    // A page that answers this very form already shows its edits.
    const isAnswer = sent === draft.id && isFreshVisit;
    const waiting = new Set(isAnswer ? [] : Object.keys(draft.values));
    let isDiscarded = false;
    // A plan that replaces another says which of its fields hold the edits now.
    if (isAnswer && form.dataset.carried !== undefined) {
      const carried = fieldsOf(form).filter((field) => form.dataset.carried.split(" ").includes(field.name));
      drop(({ id }) => id === draft.id);
      draft.values = Object.fromEntries(carried.map((field) => [keyOf(field), valueOf(field)]));
    }

    function save({ target }) {
      if (isDiscarded) return;
      // What a preview puts in a field is no edit, and the next preview puts it there again.
      for (const field of fieldsOf(form).filter((each) => each === target || !each.matches("[data-follows]"))) {
        const isEdited = keyOf(field) in draft.values || valueOf(field) !== defaultOf(field);
        if (isEdited && !waiting.has(keyOf(field))) draft.values[keyOf(field)] = valueOf(field);
      }
      // A form may do only part of its work. `data-rest` is what a field should hold afterwards.
      draft.rest = Object.fromEntries(fieldsOf(form).filter((each) => each.dataset.rest).map((each) => [each.name, each.dataset.rest]));
      if (Object.keys(draft.values).length) storage.setItem(key, JSON.stringify(draft));
    }

    function restore() {
      const found = fieldsOf(form).filter((field) => waiting.delete(keyOf(field)));
      const edited = found.filter((field) => draft.values[keyOf(field)] !== defaultOf(field) && put(field));
      if (!edited.length) return;
      form.before(notice);
      notice.hidden = false;
      notice.querySelector("span").textContent = "Your edits were restored."; // so that a screen reader says it
      // Only once all are in place. The page's own script may answer by posting the form, which must say so too.
      const flag = hidden(form, "restored", "1");
      for (const field of edited.filter((each) => each.type !== "radio" || each.checked)) {
        field.closest("details")?.setAttribute("open", "");
        for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind, { bubbles: true }));
      }
      flag.remove();
    }

    function put(field) {
      const value = draft.values[keyOf(field)];
      if (field.options && ![...field.options].some((option) => option.value === value)) {
        // Another edit can bring a choice about, and the preview judges it. Without one, it is simply gone.
        if (!form.matches("[data-previews]")) return false;
        field.add(new Option(value));
      }
      field[isTick(field) ? "checked" : "value"] = value;
      return true;
    }

    form.setAttribute("autocomplete", "off"); // or the browser would refill it for whoever comes next
    hidden(form, "draft_id", draft.id);
    // A reload then opens the page, and does not send a decision a second time.
    if (sent && form.matches("[data-previews], :has([name=preview_at])")) history.replaceState(null, "", action);
    restore();
    // A preview can add the fields that an edit was made in.
    if (waiting.size) new MutationObserver(() => waiting.size && restore()).observe(form, { childList: true, subtree: true });
    // A script that fills a field raises no event, so leaving the page saves too.
    for (const kind of ["input", "change", "pagehide"]) addEventListener(kind, save);
    discards.push(() => {
      isDiscarded = true;
      drop(({ id }) => id === draft.id);
    });
  }

  // A form that is closed has no fields left to put edits back in, so its server is asked what becomes of them.
  function handIn(form) {
    const key = keyOfForm(form);
    const draft = stored(key);
    if (!draft) return;
    if (draft.id === sent) return storage.removeItem(key);
    for (const [name, value] of Object.entries(draft.values)) {
      if (value === true) hidden(form, ...name.split(/=(.*)/s, 2));
      else if (value !== false) hidden(form, name, value);
    }
    hidden(form, "draft_id", draft.id);
    form.submit();
  }

  // Edits to a plan that this one has replaced are handed in at its address. Those made here since then win.
  function inherit(form) {
    const formers = form.dataset.replaces.split(" ").map((action) => Object.assign(document.createElement("form"), { action, method: "post" }));
    const edited = formers.filter((each) => stored(keyOfForm(each)));
    const latest = stored(keyOfForm(form)) ? null : edited.shift();
    for (const each of edited) storage.removeItem(keyOfForm(each));
    if (!latest) return;
    hidden(latest, "csrf", form.elements.csrf.value);
    hidden(latest, "preview_at", latest.getAttribute("action"));
    handIn(document.body.appendChild(latest));
  }

  for (const key of keysOf(({ id, rest }) => id === spent && Object.keys(rest ?? {}).length)) {
    storage.setItem(key, JSON.stringify({ owner: stored(key).owner, id: newId(), values: stored(key).rest }));
  }
  // The sign-in page has no owner, and leaves the drafts for whoever signs in to claim or drop.
  drop((draft) => draft.id === spent || (owner && draft.owner !== owner));
  const forms = document.querySelectorAll("form[data-kept]:not([data-closed])");
  forms.forEach(keep);
  document.querySelectorAll("form[data-kept][data-closed]").forEach(handIn);
  document.querySelectorAll("form[data-kept][data-replaces]").forEach(inherit);

  const button = notice.querySelector("button");
  button.hidden = !forms.length;
  button.addEventListener("click", () => {
    for (const discard of discards) discard();
    location.replace(location.pathname + location.search);
  });
  document.querySelector("form[action='/sign-out']")?.addEventListener("submit", () => {
    for (const discard of discards) discard();
    drop(() => true);
  });
});
