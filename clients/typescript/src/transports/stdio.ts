import { spawn } from "node:child_process";

import { ConnectionError } from "../errors.js";
import type { Transport } from "./transport.js";

const KEPT_STDERR = 4096;

export interface StdioOptions {
  /** The binary. By default `rookery`, on the `PATH`. */
  command?: string;
  /** What follows `app-server`, such as `["-c", "model=…"]`. */
  args?: string[];
  cwd?: string;
  /** The whole environment. By default, this process's. */
  env?: Record<string, string | undefined>;
}

export function stdio({ command = "rookery", args = [], cwd, env }: StdioOptions): Transport {
  return {
    open(peer) {
      const child = spawn(command, ["app-server", ...args], { cwd, env, windowsHide: true });
      const ended = new Promise<void>((resolve) => child.on("close", () => resolve()));
      let stderr = "";
      child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-KEPT_STDERR)));
      // Not `readline`: from Node 24 on it also ends a line at U+2028, which JSON's strings may hold.
      let unfinished = "";
      child.stdout.setEncoding("utf8").on("data", (text: string) => {
        const lines = text.split("\n");
        lines[0] = unfinished + lines[0];
        unfinished = lines.pop() ?? "";
        lines.forEach((line) => peer.receive(line));
      });
      // A broken pipe is reported by the exit that follows it, with the cause.
      child.stdin.on("error", () => {});
      child.on("error", (cause) => {
        const place = cwd === undefined ? "" : ` in ${cwd}`;
        peer.lose(new ConnectionError(`cannot start ${command}${place}: ${cause.message}`, { cause }));
      });
      child.on("close", (code, signal) =>
        peer.lose(new ConnectionError(`${command} ended with ${code ?? signal}: ${stderr.trim()}`)),
      );
      return {
        send: (message) => void child.stdin.write(`${message}\n`),
        close() {
          child.stdin.end();
          return ended;
        },
      };
    },
  };
}
