// Calling the node's API.

const PATIENCE_MS = 45_000;

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The link has the token in its fragment, which must not stay in the address bar or the history. */
export function takeToken() {
  if (!location.hash) return;
  sessionStorage.token = location.hash.slice(1).replace(/[^a-z0-9]/gi, "");
  history.replaceState(null, "", `/${location.search}`);
}

export const authorization = () => ({ Authorization: `Bearer ${sessionStorage.token ?? ""}` });

async function call(path, options, silence) {
  const signal = AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), options.signal].filter(Boolean));
  let response, reply;
  try {
    response = await fetch(`v1/${path}`, { ...options, signal, headers: authorization() });
    reply = await response.json();
  } catch {
    throw new ApiError(silence);
  }
  if (!response.ok) throw new ApiError(reply.error, response.status);
  return reply;
}

export const get = (path, query = {}, signal = undefined) =>
  call(`${path}?${new URLSearchParams(query)}`, { signal }, "the node does not answer");

export const post = (path, body) =>
  call(path, { method: "POST", body: JSON.stringify(body) }, "the node did not confirm it");
