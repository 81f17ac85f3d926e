// The one client, and the state of its connection.

import { computed, signal } from "@preact/signals";
import { AccessError, connect } from "rookery-sdk";
import type { ConnectionState, Method, Params, RequestHandlers, Result, Rookery, RookeryEvent } from "rookery-sdk";

import { bearerToken, hasCredentials, redeemTicket } from "./credentials";

const RETRY_MS = 1000;

export const connection = signal<ConnectionState>({ status: "connecting" });
export const isConnected = computed(() => connection.value.status === "connected");

const listeners = new Set<(event: RookeryEvent) => void>();
let announce: (client: Rookery) => void;
const client = new Promise<Rookery>((resolve) => (announce = resolve));

/** The SDK makes every connection but the first. */
export async function start(onRequest: RequestHandlers): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      await redeemTicket();
      if (!(await hasCredentials())) return void (connection.value = { status: "closed" });
      const opened = await connect({
        url: new URL(".", location.href),
        token: bearerToken,
        clientInfo: { name: "rookery_console", version: "0.1.0" },
        onRequest,
      });
      opened.onEvent((event) => listeners.forEach((listener) => listener(event)));
      opened.onState((state) => (connection.value = state));
      announce(opened);
      return void (connection.value = opened.state);
    } catch (thrown) {
      const error = thrown as Error;
      if (error instanceof AccessError) return void (connection.value = { status: "closed", error });
      connection.value = { status: "reconnecting", attempt, error };
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

/** It waits while there is no connection. */
export async function request<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
  return (await client).request(method, params);
}

export function onEvent(listener: (event: RookeryEvent) => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Now, if there is a connection, and with each new one. */
export function onConnection(listener: () => void): () => void {
  return isConnected.subscribe((is) => is && listener());
}
