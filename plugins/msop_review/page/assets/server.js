// Calls to the server. An error has a `message` for the reviewer, and for a stale save the `sample` as it now is.
const PATIENCE_MS = 60000;

export const address = (route, id) => `${route}?id=${encodeURIComponent(id.toWellFormed())}`;

export async function call(route, body, more = {}) {
  const options = { signal: AbortSignal.timeout(PATIENCE_MS), ...(body && { method: "POST", body: JSON.stringify(body) }), ...more };
  let reply, value;
  try {
    reply = await fetch(route, options);
    value = await reply.json();
  } catch {
    throw new Error("The server does not answer. What you typed is kept: try again, or start the review again and open its address.");
  }
  if (!reply.ok) throw Object.assign(new Error(value.error), { sample: value.sample });
  return value;
}
