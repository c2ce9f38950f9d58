// What every view needs: elements, the server, and a place to say what went wrong.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function ask(path, options = {}) {
  const response = await fetch(`/api/${path}`, options).catch((error) => {
    throw options.signal?.aborted ? error : new Error("The console does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `the console failed (${response.status})` }));
  throw new Error(`${error[0].toUpperCase()}${error.slice(1)}.`);
}

export const post = (path, body, signal) => ask(path, { method: "POST", body, signal });

export const blobOf = (canvas, ...format) => new Promise((done) => canvas.toBlob(done, ...format));

export function say(status, text, isError = false) {
  // Screen readers would repeat a sentence that is merely set again.
  if (status.textContent !== text) status.textContent = text;
  status.classList.toggle("error", isError);
}

export async function reporting(status, work) {
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") say(status, error.message, true);
  }
}
