// How this browser proves who it is. The server's half is orchestrator/src/gateway/sign_in.rs.

import { get, set } from "idb-keyval";
import { AccessError } from "rookery-sdk";

const KEY = "key";
const TOKEN = "token";

/** Trades the ticket in the address, if there is one, for a key that no script can read. */
export async function redeemTicket(): Promise<void> {
  const ticket = /^#ticket=(\w+)$/.exec(location.hash)?.[1];
  if (!ticket) return;
  history.replaceState(null, "", "#/");
  const response = await fetch("sign-in", { method: "POST", body: ticket });
  if (!response.ok) {
    if (await get(KEY)) return;
    throw new AccessError("That link was used, or has expired.");
  }
  const secret = await response.arrayBuffer();
  await set(KEY, await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]));
  sessionStorage.removeItem(TOKEN);
}

/** For a browser that `rookery ui` cannot reach. It lasts as long as the tab. */
export function keepToken(token: string): void {
  sessionStorage.setItem(TOKEN, token.trim());
}

export async function hasCredentials(): Promise<boolean> {
  return Boolean(sessionStorage.getItem(TOKEN) ?? (await get(KEY)));
}

/** A key's token is worth nothing once this server has stopped. */
export async function bearerToken(): Promise<string> {
  const [token, key] = [sessionStorage.getItem(TOKEN), await get<CryptoKey>(KEY)];
  if (token || !key) return token ?? "";
  const challenge = await (await fetch("sign-in", { cache: "no-store" })).arrayBuffer();
  const signature = new Uint8Array(await crypto.subtle.sign("HMAC", key, challenge));
  return Array.from(signature, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
