// @ts-check
"use strict";

const REFRESH_MILLISECONDS = 2000;
let refresh = 0;

/**
 * @param {string} selector
 * @returns {HTMLElement}
 */
function element(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {unknown} problem Shown as text; nothing hides it. */
function report(problem) {
  element("#problem").textContent = problem instanceof Error ? problem.message : "";
  element("#problem").hidden = !problem;
}

/**
 * @param {string} path
 * @param {string} [method]
 * @param {object} [body]
 * @returns {Promise<Response>}
 */
async function call(path, method = "GET", body = undefined) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}`, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) });
  element("#login").hidden = response.status !== 401;
  if (!response.ok) {
    throw new Error(await response.text());
  }
  return response;
}

/** @returns {Promise<void>} */
async function show() {
  clearTimeout(refresh);
  const hash = location.hash;
  // Only pages are put into the document; they are escaped by the server.
  const page = new URL(`page/${hash.slice(1) || "overview"}`, location.href);
  if (!localStorage.getItem("token") || !page.href.startsWith(new URL("page/", location.href).href)) {
    element("#login").hidden = false;
    return;
  }
  try {
    const html = await (await call(page.href)).text();
    if (hash === location.hash) {
      element("main").innerHTML = html;
      report(null);
    }
  } finally {
    if (document.querySelector("[data-live]")) {
      scheduleRefresh();
    }
  }
}

/** Two loads may overlap, and only one timer may be left. */
function scheduleRefresh() {
  clearTimeout(refresh);
  refresh = setTimeout(() => show().catch(report), REFRESH_MILLISECONDS);
}

/** @type {Record<string, (form: HTMLFormElement, fields: FormData) => Promise<void>>} */
const actions = {
  async login(form, fields) {
    localStorage.setItem("token", String(fields.get("token")).trim());
    form.reset();
    await show();
  },
  async filter(_form, fields) {
    const query = new URLSearchParams();
    fields.forEach((value, name) => value && query.set(name, String(value)));
    location.hash = `findings?${query}`;
  },
  async mark(form, fields) {
    await call(String(form.dataset.path), "PUT", { state: fields.get("state"), reference: fields.get("reference") });
    await show();
  },
  async download(form) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await (await call(String(form.dataset.path))).blob());
    link.download = String(form.dataset.file);
    link.click();
  },
  async upload(_form, fields) {
    const chosen = /** @type {File[]} */ (fields.getAll("files"));
    const files = await Promise.all(chosen.map(async (file) => ({ name: file.name, text: await file.text() })));
    const options = String(fields.get("options")).split(/\s+/).filter((word) => word && word !== "nvcc");
    const sources = files.map((file) => file.name).filter((name) => /\.(cu|ptx)$/.test(name) && !options.includes(name));
    const upload = { files, args: options.concat(sources), toolkit: fields.get("toolkit") };
    location.hash = `submissions/${(await (await call("api/submissions", "POST", upload)).json()).id}`;
  },
};

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  actions[form.id](form, new FormData(form)).catch(report);
});
addEventListener("hashchange", () => show().catch(report));
show().catch(report);
