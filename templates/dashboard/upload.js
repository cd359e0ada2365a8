// @ts-check
// The form for a submission. It keeps what it holds for as long as the tab is open.

import { complain, element } from "./pages.js";
import { call } from "./service.js";

const ARCHIVE = /\.(zip|tar|tgz|gz|xz|bz2|zst|7z|rar)$/i;
const LOG = /\.log$/i;
const NAMES_SHOWN = 6;

/** @type {{files: Map<string, File>, command?: string, toolkit?: string, sentAs?: string}} */
let draft = { files: new Map() };

/**
 * @param {string} name
 * @returns {HTMLInputElement}
 */
function field(name) {
  return /** @type {HTMLInputElement} */ (element(`#upload [name=${name}]`));
}

export function clearDraft() {
  draft = { files: new Map() };
}

/** A form that was sent comes back only when the user asks to change that submission. */
export function openForm() {
  const from = new URLSearchParams(location.hash.split("?")[1]).get("from") ?? undefined;
  if (from !== draft.sentAs) {
    clearDraft();
  }
  draft.sentAs = undefined;
  field("command").value = draft.command ?? field("command").value;
  field("toolkit").value = draft.toolkit ?? field("toolkit").value;
  showChosen();
}

export function rememberFields() {
  draft.command = field("command").value;
  draft.toolkit = field("toolkit").value;
}

export function clearFiles() {
  draft.files.clear();
  showChosen();
}

function showChosen() {
  const names = [...draft.files.keys()].sort();
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  const count = names.length === 1 ? "1 file" : `${names.length} files`;
  element("#chosen").textContent = names.length ? `${count}: ${names.slice(0, NAMES_SHOWN).join(", ")}${more}` : "";
  element("#clear").hidden = !names.length;
}

/**
 * A file that was chosen by itself is always taken. From a folder, only sources and headers leave the machine.
 * @param {[string, File][]} files With their paths.
 * @returns {Promise<void>}
 */
export async function addFiles(files) {
  const sourceName = new RegExp(String(element("#upload").dataset.sourceName), "i");
  let taken = 0;
  for (const [path, file] of files) {
    const isAlone = !path.includes("/");
    const isWanted = sourceName.test(file.name) && !path.includes("/.");
    if (isAlone && LOG.test(path)) {
      field("command").value = await file.text();
      rememberFields();
    } else if (isAlone || (isWanted && (file.name.includes(".") || !(await file.slice(0, 1024).text()).includes("\0")))) {
      draft.files.set(path, file);
    } else {
      continue;
    }
    taken += 1;
  }
  complain(files.length && !taken ? "That folder holds no source and no header." : "");
  showChosen();
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<[string, File][]>}
 */
async function filesOf(entry) {
  if (entry.isFile) {
    /** @type {File} */
    const file = await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {[string, File][][]} */
  const found = [];
  // A folder is read in batches, and the last is empty.
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) {
      return found.flat();
    }
    found.push(...(await Promise.all(batch.filter((inner) => !inner.name.startsWith(".")).map(filesOf))));
  }
}

/**
 * @param {DataTransfer} dropped
 * @returns {Promise<void>}
 */
export async function addDropped(dropped) {
  const entries = Array.from(dropped.items, (item) => item.webkitGetAsEntry());
  await addFiles((await Promise.all(entries.map((entry) => (entry ? filesOf(entry) : [])))).flat());
}

/**
 * @param {File} file
 * @returns {Promise<string>}
 */
function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/**
 * @param {HTMLFormElement} form
 * @returns {Promise<void>}
 */
export async function send(form) {
  const [mostBytes, mostFiles] = [Number(form.dataset.mostBytes), Number(form.dataset.mostFiles)];
  const tooLarge = `A submission may have ${mostFiles} files and ${mostBytes / 2 ** 20} MiB. Choose only the folders that the source needs.`;
  if (!draft.files.size) {
    throw new Error("Drop or choose the files first.");
  }
  if (draft.files.size > mostFiles || [...draft.files.values()].reduce((sum, file) => sum + file.size, 0) > mostBytes) {
    throw new Error(tooLarge);
  }
  rememberFields();
  const files = [];
  const archives = [];
  for (const [name, file] of draft.files) {
    try {
      ARCHIVE.test(name) ? archives.push({ name, base64: await base64Of(file) }) : files.push({ name, text: await file.text() });
    } catch {
      throw new Error(`${name} has changed since it was chosen. Drop or choose it again.`);
    }
  }
  const body = new Blob([JSON.stringify({ files, archives, command: draft.command, toolkit: draft.toolkit })]);
  if (body.size > mostBytes) {
    throw new Error(tooLarge);
  }
  const { id } = JSON.parse(await (await call("api/submissions", "POST", body)).text());
  Object.assign(draft, { sentAs: id });
  // The form must not be sent again while the next page loads.
  form.remove();
  location.hash = `submissions/${id}`;
}
