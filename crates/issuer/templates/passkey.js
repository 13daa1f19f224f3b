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

const button = /** @type {HTMLButtonElement} */ (document.getElementById("passkey"));
const problem = /** @type {HTMLElement} */ (document.getElementById("passkey-error"));
const form = /** @type {HTMLFormElement} */ (button.form);
const answer = /** @type {HTMLInputElement} */ (form.querySelector("input[name=passkey]"));

button.addEventListener("click", async () => {
  if (!form.reportValidity()) return;
  try {
    answer.value = await askBrowser(button);
    form.submit();
  } catch (error) {
    problem.textContent = `No passkey was used. ${error instanceof Error ? error.message : ""}`;
    problem.hidden = false;
  }
});
