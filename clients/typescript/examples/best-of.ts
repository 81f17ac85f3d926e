// Tries each prompt in a copy of the project, lets a command judge them, and keeps the best.
//   node best-of.js "npm test" "Fix the bug with the smallest change" "Fix the bug at its root"

import { spawn } from "rookery-sdk";

const [check, ...prompts] = process.argv.slice(2);
const rookery = await spawn({ onApproval: () => "decline" });
// If the server dies, the SDK starts it again and the work goes on. This only says so.
rookery.onState(({ status }) => console.error(status));

try {
  const thread = await rookery.startThread({ sandbox: "workspace-write" });
  const attempts = prompts.map((input, index) => ({ label: `attempt-${index + 1}`, input }));
  const comparison = thread.compare(attempts, { check });
  for await (const { variants } of comparison) {
    console.error(variants.map(({ label, status }) => `${label}: ${status}`).join(", "));
  }

  const { ranking, variants } = await comparison.result;
  const best = variants.find(({ label }) => label === ranking[0]);
  if (best?.check?.exitCode !== 0) throw new Error("no attempt passed the check");
  const files = await comparison.promote(best.label);
  console.log(`${best.label} won, and changed ${files.join(", ")}`);
  await comparison.discard();
} finally {
  await rookery.close();
}
