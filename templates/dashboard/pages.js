// @ts-check
// Shows the page that the address names, and keeps a live one current.

import { Refusal, Unreachable, call, token } from "./service.js";

const REFRESH_MILLISECONDS = 2000;
const NOTICE_MILLISECONDS = 4000;
let noticeTimer = 0;
/** Counts the loads, since only the last of several that overlap may show. */
let loads = 0;
/** The address of what `main` holds, and when it was fetched. */
let shown = { address: "", time: new Date() };

// A visit lasts as long as its tab. Findings since the end of the one before are marked.
const lastVisit = Number(sessionStorage.getItem("last-visit") ?? localStorage.getItem("last-visit") ?? Date.now() / 1000);
sessionStorage.setItem("last-visit", String(lastVisit));

/**
 * @param {string} selector
 * @returns {HTMLElement}
 */
export function element(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {string} text Stays until the user does something else. Empty to hide it. */
export function complain(text) {
  if (element("#problem").textContent !== text) {
    element("#problem").textContent = text;
  }
  element("#problem").hidden = !text;
}

/** @param {string} text */
export function notify(text) {
  element("#notice").textContent = text;
  element("#notice").hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (element("#notice").hidden = true), NOTICE_MILLISECONDS);
}

/** @param {unknown} error */
export function report(error) {
  if (error instanceof Refusal && error.status === 401) {
    localStorage.removeItem("token");
    void show();
    complain("That is not this service's token.");
  } else {
    complain(error instanceof Error ? error.message : String(error));
  }
}

/**
 * Changes only what differs, so that the focus, the selection and what was typed stay.
 * @param {Node} old
 * @param {Node} fresh
 */
function updateChildren(old, fresh) {
  const keyOf = (/** @type {Node} */ node) => `${node.nodeName} ${node instanceof Element ? node.id : ""}`;
  const wanted = Array.from(fresh.childNodes);
  const keys = new Set(wanted.map(keyOf));
  Array.from(old.childNodes).filter((child) => !keys.has(keyOf(child))).forEach((child) => child.remove());
  wanted.forEach((child, index) => {
    const rest = Array.from(old.childNodes).slice(index);
    const at = rest.findIndex((own) => keyOf(own) === keyOf(child));
    if (at < 0 || (at > 0 && child instanceof Text)) {
      old.insertBefore(child, rest[0] ?? null);
      return;
    }
    // Moving a node would take its focus, so those before it go instead.
    rest.slice(0, at).forEach((own) => own.remove());
    update(rest[at], child);
  });
  Array.from(old.childNodes).slice(wanted.length).forEach((child) => child.remove());
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    old.getAttributeNames().filter((name) => !fresh.hasAttribute(name)).forEach((name) => old.removeAttribute(name));
    for (const { name, value } of Array.from(fresh.attributes).filter((one) => old.getAttribute(one.name) !== one.value)) {
      old.setAttribute(name, value);
    }
    updateChildren(old, fresh);
  } else if (old.nodeValue !== fresh.nodeValue && !(getSelection()?.type === "Range" && getSelection()?.containsNode(old, true))) {
    old.nodeValue = fresh.nodeValue;
  }
}

/**
 * @param {string} address
 * @param {string} html Escaped by the service.
 */
function put(address, html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  fresh.content.querySelectorAll("[data-found]").forEach((row) => {
    row.classList.toggle("unseen", Number(row.getAttribute("data-found")) > lastVisit);
  });
  const [page, before] = [address, shown.address].map((own) => own.split("?")[0]);
  if (page !== before) {
    element("main").textContent = "";
  }
  updateChildren(element("main"), fresh.content);
  const isNew = address !== shown.address;
  shown = { address, time: new Date() };
  element("main").classList.remove("stale");
  const title = element("[data-title]")?.dataset.title ?? element("main h1")?.textContent;
  document.title = title ? `${title} – ciccada` : "ciccada";
  document.querySelectorAll("nav a").forEach((link) => {
    const isCurrent = link.getAttribute("href") === `#${page.split("/")[0]}`;
    isCurrent ? link.setAttribute("aria-current", "page") : link.removeAttribute("aria-current");
  });
  if (isNew) {
    element("main").querySelectorAll("form").forEach((form) => form.reset());
    scrollTo(0, 0);
    dispatchEvent(new Event("pageopened"));
  }
}

/** @returns {Promise<void>} */
export async function show() {
  const [load, address] = [++loads, location.hash.slice(1) || "overview"];
  element("#login").hidden = Boolean(token());
  element("nav").hidden = element("#logout").hidden = !token();
  if (!token()) {
    put("", "");
    element("#login input").focus();
    return;
  }
  try {
    // Only pages are put into the document, since only they are escaped.
    if (!new URL(`page/${address}`, location.href).href.startsWith(new URL("page/", location.href).href)) {
      throw new Refusal(404, "There is no such page.");
    }
    const html = await (await call(`page/${address}`)).text();
    if (load === loads) {
      if (element("main").classList.contains("stale")) {
        complain("");
      }
      put(address, html);
      localStorage.setItem("last-visit", String(Date.now() / 1000));
    }
  } catch (error) {
    if (load === loads) {
      showFailure(address, error);
    }
  }
  if (load === loads && document.querySelector("[data-live], main.stale")) {
    setTimeout(() => load === loads && show(), REFRESH_MILLISECONDS);
  }
}

/**
 * @param {string} address
 * @param {unknown} error
 */
function showFailure(address, error) {
  if (!(error instanceof Unreachable)) {
    put("", error instanceof Refusal && error.status === 404 ? "<h1>Not found</h1>" : "");
    report(error);
    return;
  }
  const isKept = address === shown.address;
  if (!isKept) {
    put("", "");
  }
  element("main").classList.add("stale");
  const age = isKept ? ` What you see is from ${shown.time.toLocaleString()}.` : "";
  complain(`${error.message}${age} This page keeps trying.`);
}
