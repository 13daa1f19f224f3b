// @ts-check
// Asks the browser for a passkey, and submits its answer with the button's form.

/**
 * @param {string} text In base64url.
 * @returns {Uint8Array}
 */
function decode(text) {
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (character) => character.charCodeAt(0));
}

/**
 * @param {ArrayBuffer} bytes
 * @returns {string} In base64url.
 */
function encode(bytes) {
  return btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/**
 * @param {HTMLButtonElement} button
 * @returns {Promise<string>} The credential, in JSON.
 */
async function askBrowser(button) {
  const publicKey = JSON.parse(button.dataset.options ?? "");
  publicKey.challenge = decode(publicKey.challenge);
  for (const named of [publicKey.user ?? [], publicKey.allowCredentials ?? [], publicKey.excludeCredentials ?? []].flat()) {
    named.id = decode(named.id);
  }
  const ceremony = button.dataset.ceremony === "create" ? "create" : "get";
  const credential = /** @type {PublicKeyCredential} */ (await navigator.credentials[ceremony]({ publicKey }));
  /** @type {Record<string, string>} */
  const response = {};
  for (const field of ["clientDataJSON", "attestationObject", "authenticatorData", "signature", "userHandle"]) {
    const bytes = Reflect.get(credential.response, field);
    if (bytes) response[field] = encode(bytes);
  }
  return JSON.stringify({ id: credential.id, rawId: encode(credential.rawId), type: credential.type, response });
}

/**
 * A browser's own messages are written for programmers.
 * @param {unknown} error
 * @returns {string}
 */
function explain(error) {
  if (!(error instanceof Error)) return "No passkey was used.";
  if (error.name === "InvalidStateError") return "This device already has a passkey of yours.";
  if (error.name === "NotAllowedError") return "No passkey was used: it was cancelled, not unlocked, or not found. Try again.";
  return `No passkey was used. ${error.message}`;
}

const button = /** @type {HTMLButtonElement} */ (document.getElementById("passkey"));
const problem = /** @type {HTMLElement} */ (document.getElementById("passkey-error"));
const form = /** @type {HTMLFormElement} */ (button.form);
const answer = /** @type {HTMLInputElement} */ (form.querySelector("input[name=passkey]"));

// Enter in a text field submits a form that has no other button, and would send it without a passkey.
form.addEventListener("submit", (event) => {
  if (event.submitter) return;
  event.preventDefault();
  button.click();
});

button.addEventListener("click", async () => {
  if (!form.reportValidity()) return;
  try {
    answer.value = await askBrowser(button);
    form.submit();
  } catch (error) {
    problem.textContent = explain(error);
    problem.hidden = false;
  }
});
