// Signing in and out.

import { access, backoff, call, passing, sleep, statusOf, token } from "./api.js";
import { byId } from "./lib/dom.js";
import { reason } from "./lib/format.js";

/** Moves the token of a printed link from the address bar into storage, and reports whether there was one. */
export function takeLinkToken() {
  if (!location.hash.startsWith("#token=")) return false;
  token.set(new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token") ?? "");
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

/** Returns the user, once there is a token that the gateway accepts. */
export async function signIn() {
  takeLinkToken();
  for (let failures = 0; ; failures++) {
    if (!token.get()) await askForToken();
    try {
      /** @type {Me} */
      const me = await call("GET", "me");
      byId("login").hidden = true;
      // A reload asks again, and leaves nothing of this user's on the screen.
      access.addEventListener("refused", () => location.reload(), { once: true });
      addEventListener("storage", () => token.replaced() && location.reload());
      if (sessionStorage.getItem("user") !== me.user) sessionStorage.clear(); // another user's drafts
      sessionStorage.setItem("user", me.user);
      return me;
    } catch (error) {
      const refused = statusOf(error) === 401;
      byId("login").hidden = false;
      byId("login-error").textContent = refused ? "That token is wrong or has expired." : reason(error);
      if (passing(error)) await sleep(backoff(failures));
      else token.forget();
    }
  }
}

function askForToken() {
  byId("login").hidden = false;
  byId("token", "input").select();
  byId("token").focus();
  return new Promise((resolve) => byId("login-form").addEventListener("submit", resolve, { once: true }));
}

byId("login-form").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(byId("token", "input").value.trim());
});

export function signOut() {
  token.forget();
  sessionStorage.clear();
  location.replace(location.pathname);
}
