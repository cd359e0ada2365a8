// @ts-check
// Requests to the service, and the two secrets that go with them.

/** The service answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.status = status;
  }
}

export class Unreachable extends Error {}

/** @returns {string} Without the invisible characters that copying adds, which no header may hold. */
export function token() {
  return (localStorage.getItem("token") ?? "").replace(/[^ -~]/g, "").trim();
}

/** @returns {string} The secret by which the service lists this browser's submissions. */
function sender() {
  const fresh = Array.from(crypto.getRandomValues(new Uint32Array(6)), (part) => part.toString(16).padStart(8, "0"));
  const secret = localStorage.getItem("sender") ?? fresh.join("");
  localStorage.setItem("sender", secret);
  return secret;
}

/**
 * @param {string} path
 * @param {string} [method]
 * @param {BodyInit} [body] JSON.
 * @returns {Promise<Blob>}
 */
export async function call(path, method = "GET", body = undefined) {
  const headers = { Authorization: `Bearer ${token()}`, "Ciccada-Sender": sender(), "Content-Type": "application/json" };
  // A service that is stopped but not ended takes connections and never answers.
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), path.startsWith("page/") ? 15000 : 600000);
  let response, content;
  try {
    response = await fetch(path, { method, headers, body, signal: patience.signal });
    content = await response.blob();
  } catch {
    throw new Unreachable("The service does not answer.");
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) {
    return content;
  }
  // The service's own refusals are plain text. Anything else comes from a proxy.
  const isOwn = content.type.startsWith("text/plain") && ![502, 504].includes(response.status);
  if (response.status >= 502 && !isOwn) {
    throw new Unreachable("The service does not answer.");
  }
  const other = response.status === 404 ? "There is no such page." : `The answer was ${response.status} ${response.statusText}`;
  throw new Refusal(response.status, isOwn ? await content.text() : other);
}
