// @ts-check
// What the dashboard does when the user acts.

import { complain, element, notify, report, show } from "./pages.js";
import { Refusal, call } from "./service.js";
import { addDropped, addFiles, clearDraft, clearFiles, openForm, rememberFields, send } from "./upload.js";

/** Counts the searches for originals, since only the last may show. */
let searches = 0;

/** @returns {Promise<void>} */
async function offerOriginals() {
  const form = /** @type {HTMLFormElement} */ (element("#mark"));
  const [fields, search] = [new FormData(form), ++searches];
  const isDuplicate = fields.get("state") === "duplicate";
  element(".if-duplicate").hidden = !isDuplicate;
  element(".unless-duplicate").hidden = isDuplicate;
  if (isDuplicate) {
    const query = new URLSearchParams({ search: String(fields.get("search")) });
    const html = await (await call(`page/findings/${form.dataset.id}/originals?${query}`)).text();
    if (search === searches && form.isConnected) {
      element("#originals").innerHTML = html;
    }
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {FormData} fields
 * @returns {Promise<void>}
 */
async function mark(form, fields) {
  const [path, state] = [`api/findings/${form.dataset.id}`, fields.get("state")];
  const reference = fields.get(state === "duplicate" ? "original" : "reference");
  if (reference === null) {
    throw new Error("Pick the finding that this one is a duplicate of.");
  }
  try {
    await call(`${path}/state`, "PUT", JSON.stringify({ state, reference, state_changed: Number(form.dataset.seen) }));
  } catch (error) {
    if (error instanceof Refusal && error.status === 409) {
      form.setAttribute("data-seen", JSON.parse(await (await call(path)).text()).state_changed);
      error.message += ". Save again to replace that.";
    }
    throw error;
  }
  await show();
  form.reset();
  await offerOriginals();
  notify("Saved.");
}

/** @param {string} text Browsers offer `navigator.clipboard` only over TLS, and this way everywhere. */
function copy(text) {
  const area = document.body.appendChild(Object.assign(document.createElement("textarea"), { value: text }));
  area.select();
  const isCopied = document.execCommand("copy");
  area.remove();
  isCopied ? notify("The report is in the clipboard, as Markdown.") : complain("The browser does not allow copying.");
}

/** @type {Record<string, (form: HTMLFormElement, fields: FormData) => Promise<void>>} */
const actions = {
  async login(form, fields) {
    localStorage.setItem("token", String(fields.get("token")));
    form.reset();
    await show();
  },
  async logout() {
    if (confirm("Sign out? This browser then forgets which submissions are yours. Their addresses keep working.")) {
      ["token", "sender"].forEach((secret) => localStorage.removeItem(secret));
      clearDraft();
      location.hash = "";
      await show();
    }
  },
  async filter(form, fields) {
    const query = new URLSearchParams();
    fields.forEach((value, name) => value && query.set(name, String(value)));
    location.hash = `${form.dataset.page}?${query}`;
  },
  async copy(_form, fields) {
    copy(String(fields.get("text")));
  },
  async download(form) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await call(String(form.dataset.path)));
    link.download = String(form.dataset.file);
    link.click();
  },
  async delete(form) {
    if (confirm("Delete this submission and its result? A finding that it has become stays.")) {
      await call(`api/submissions/${form.dataset.id}`, "DELETE");
      notify("The submission is deleted.");
      location.hash = "submissions";
      await show();
    }
  },
  mark,
  upload: send,
};

/** The forms whose action is under way, so that a double click acts once. */
const busy = new WeakSet();

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (!busy.has(form)) {
    busy.add(form);
    form.setAttribute("aria-busy", "true");
    complain("");
    actions[form.dataset.action ?? form.id](form, new FormData(form)).catch(report).finally(() => {
      busy.delete(form);
      form.removeAttribute("aria-busy");
    });
  }
});

document.addEventListener("change", (event) => {
  const field = /** @type {HTMLInputElement} */ (event.target);
  if (field.matches("#filter select")) {
    field.form?.requestSubmit();
  } else if (field.matches("#mark select")) {
    offerOriginals().catch(report);
  } else if (field.matches("#upload [type=file]")) {
    addFiles(Array.from(field.files ?? [], (file) => [file.webkitRelativePath || file.name, file])).catch(report);
    field.value = "";
  }
});

document.addEventListener("input", (event) => {
  const field = /** @type {HTMLInputElement} */ (event.target);
  if (field.matches("#mark [name=search]")) {
    offerOriginals().catch(report);
  } else if (field.matches("#upload *")) {
    rememberFields();
  }
});

document.addEventListener("click", (event) => event.target === element("#clear") && clearFiles());

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    const dragged = /** @type {DragEvent} */ (event).dataTransfer;
    if (element("#drop") && dragged?.types.includes("Files")) {
      event.preventDefault();
      element("#drop").classList.toggle("over", type === "dragover");
      if (type === "drop") {
        addDropped(dragged).catch(report);
      }
    }
  });
}

addEventListener("pageopened", () => {
  if (element("#upload")) {
    openForm();
  } else if (element("#mark")) {
    offerOriginals().catch(report);
  }
});
addEventListener("hashchange", () => {
  complain("");
  void show();
});
// Signing in or out in another tab holds for this one too.
addEventListener("storage", (event) => event.key === "token" && void show());
void show();
