// What every view needs: elements, the server, and a place to say what went wrong.

const PATIENCE_MS = 20_000;
const SLOWEST_UPLOAD_BYTES_PER_MS = 400;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Every wait for the server goes through here, so that none lasts for ever.
export async function fromServer(pending, patienceMs = PATIENCE_MS) {
  let timer;
  const silence = new Promise((_, reject) => (timer = setTimeout(reject, patienceMs, new Error())));
  try {
    return await Promise.race([pending, silence]);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("Shadegate does not answer. Check that it is still running, then try again.");
  } finally {
    clearTimeout(timer);
  }
}

export async function ask(path, { waitMs = 0, ...options } = {}) {
  const uploadMs = (options.body?.size ?? 0) / SLOWEST_UPLOAD_BYTES_PER_MS;
  const response = await fromServer(fetch(`/api/${path}`, options), PATIENCE_MS + uploadMs + waitMs);
  if (response.ok) return response;
  const { error = "something went wrong; the terminal that runs Shadegate shows the cause" } =
    await jsonOf(response).catch(() => ({}));
  const sentence = `${error[0].toUpperCase()}${error.slice(1)}.`;
  throw Object.assign(new Error(sentence), { status: response.status });
}

export const post = (path, body, signal) => ask(path, { method: "POST", body, signal });

export const jsonOf = async (answer) => fromServer((await answer).json());

export function say(status, text, isError = false) {
  // Screen readers would repeat a sentence that is merely set again.
  if (status.textContent !== text) status.textContent = text;
  status.classList.toggle("error", isError);
}

export async function reporting(status, work) {
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    say(status, error.message, true);
    status.scrollIntoView({ block: "nearest" });
  }
}
