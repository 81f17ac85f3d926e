// Messages that tell the scripted model what to answer. See scripted/src/step.rs.

export interface Step {
  actions: object[];
  thinking?: string;
  chunks?: number;
  /** It waits for this after its first delta, or before its calls. */
  gate?: string;
  faults?: object[];
}

export function script(...steps: Step[]): string {
  return `SCRIPTED ${JSON.stringify(steps)}`;
}

export function say(text: string, options: Partial<Step> = {}): Step {
  return { actions: [{ say: text }], ...options };
}

export function call(name: string, args: object, options: Partial<Step> = {}): Step {
  return { actions: [{ call: { name, arguments: JSON.stringify(args) } }], ...options };
}

export function sh(cmd: string, options: Partial<Step> = {}): Step {
  return call("exec_command", { cmd }, options);
}

export function escalated(cmd: string): Step {
  return call("exec_command", { cmd, sandbox_permissions: "require_escalated", justification: "a test" });
}
