import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { appendFile, readdir } from "node:fs/promises";
import { createServer } from "node:http";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

import axe from "axe-core";

import { call, escalated, say, script, sh, type Step } from "../../typescript/test/script";
import { tour } from "./tour";
import { answers, button, lineWith, scene, startThread } from "./world";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

const addFile = (path: string, line: string): Step => ({
  actions: [{ patch: `*** Begin Patch\n*** Add File: ${path}\n+${line}\n*** End Patch` }],
});
const halves = (gate: string): Step => say("first half second half", { chunks: 2, gate });

scene("a turn waits for an approval, which a key gives", async (world) => {
  await world.serve();
  const page = await world.console();
  await startThread(page, script(escalated("echo ran >> log"), say("It **ran**.")));
  await page.getByText("Run this outside the sandbox?").waitFor();
  // A word that misses the composer answers nothing.
  await page.keyboard.press("Escape");
  await page.keyboard.type("jad a");
  assert.equal(await page.getByRole("article", { name: "Request" }).count(), 1);
  await assert.rejects(world.read("log"));
  for (const key of ["Escape", "j", "Control+Enter"]) await page.keyboard.press(key);
  await answers(page, ["It ran."]);
  assert.equal(await page.locator(".answer strong").textContent(), "ran");
  assert.equal(await world.read("log"), "ran\n");
});

scene("the inbox has what other apps' threads ask, and the board puts those first", async (world) => {
  await world.serve();
  const [page, other] = [await world.console(), await world.client()];
  await (await other.startThread()).run("at rest");
  const options = [
    { label: "Tea", description: "hot" },
    { label: "Milk", description: "cold" },
  ];
  const question = call("request_user_input", {
    questions: [{ id: "drink", header: "Drink", question: "Which?", options }],
  });
  const permissions = call("request_permissions", { permissions: { network: { enabled: true } }, reason: "a test" });
  const turns = [];
  for (const step of [escalated("touch declined"), addFile("patched", "new line"), question, permissions]) {
    turns.push((await other.startThread({ approvalPolicy: "untrusted" })).run(script(step)));
  }
  const ask = (text: string) => page.getByRole("article").filter({ has: page.getByText(text, { exact: true }) });
  await page.getByRole("region", { name: "Needs you" }).getByRole("listitem").nth(3).waitFor();
  assert.match(await page.locator(".row").last().innerText(), /at rest.*tokens/s);

  await button(ask("Run this outside the sandbox?"), "Decline").click();
  await button(ask("new line"), "Approve").click();
  await button(ask("use the network"), "Approve").click();
  await page.getByLabel("Milk").check();
  await button(page, "Answer").click();
  await Promise.all(turns);
  assert.deepEqual(await readdir(world.work), ["patched"]);
  await page.getByRole("region", { name: "Needs you" }).waitFor({ state: "detached" });
});

scene("a click as another app answers does not approve the request that moved up", async (world) => {
  await world.serve();
  const [page, other] = [await world.console(), await world.client()];
  const [first, second] = [await other.startThread(), await other.startThread()];
  const leaving = first.turn(script(escalated("touch first")));
  await page.getByRole("article").waitFor();
  const staying = second.run(script(escalated("touch second")));
  await page.getByRole("article").nth(1).waitFor();
  await page.clock.setFixedTime(1e12);
  await leaving.interrupt();
  await page.getByRole("article").nth(1).waitFor({ state: "detached" });
  await button(page, "Approve").click();
  await page.getByText("none was answered").waitFor();
  await page.clock.setFixedTime(2e12);
  await button(page, "Decline").click();
  await staying;
  assert.deepEqual(await readdir(world.work), []);
});

scene("a half-given answer outlasts a reload and a killed host", async (world) => {
  await world.serve();
  const page = await world.console();
  const options = ["Tea", "Milk"].map((label) => ({ label, description: "" }));
  const questions = [{ id: "drink", header: "Drink", question: "Which?", options }];
  await startThread(page, script(call("request_user_input", { questions })));
  await page.getByRole("radio", { name: "Milk" }).check();
  await page.getByLabel("Your own answer").fill("with hon");
  await page.reload();
  const before = await page.getByLabel("Your own answer").elementHandle();
  await world.killHost();
  await before?.waitForElementState("hidden");
  assert.equal(await page.getByLabel("Your own answer").inputValue(), "with hon");
  assert.ok(await page.getByRole("radio", { name: "Milk" }).isChecked());
});

scene("an MCP tool is approved, and its server's form is filled in", async (world) => {
  const server = JSON.stringify(resolve("../../tests/rookery/mcp/server.py"));
  await appendFile(
    join(world.root, "home/config.toml"),
    `[mcp_servers.s]\ncommand = "python3"\nargs = [${server}]\ndefault_tools_approval_mode = "prompt"\n`,
  );
  await world.serve();
  const [page, other] = [await world.console(), await world.client()];
  await other.request("mcpServerStatus/list", {});
  const turn = (await other.startThread()).run(script(call("mcp__s__ask", {})));
  await button(page, "Approve").click();
  await page.getByRole("article").getByLabel("name").fill("rook");
  await button(page, "Answer").click();
  const called = (await turn).items.find((item) => item.type === "mcpToolCall");
  assert.match(JSON.stringify(called?.result), /accept.*name.*rook/);
});

scene("a comparison runs through to promotion", async (world) => {
  await world.serve();
  const page = await world.console();
  await page.keyboard.press("c");
  await page.getByRole("link", { name: "New comparison" }).click();
  await page.getByLabel("Task").fill("Find the answer");
  await page.getByLabel("Check").fill("cat answer; grep -q 42 answer");
  await page.getByLabel("Approach 1").fill(script(addFile("answer", "41"), halves("judge")));
  await page.getByLabel("Approach 2").fill(script(addFile("answer", "42"), halves("judge")));
  await button(page, "Start the comparison").click();
  await answers(page, ["first half", "first half"]);
  world.openGate("judge");

  const [best, worst] = [page.locator(".variant.best"), page.getByRole("region", { name: "small" })];
  await best.getByText("Passed").waitFor();
  await worst.locator(".line.added", { hasText: "41" }).waitFor();
  assert.equal(await page.locator(".variant").first().getAttribute("aria-label"), "thorough");
  assert.equal(await worst.locator(".output").textContent(), "41");
  await button(best, "Promote").click();
  await page.getByText("merges its changes to 1 file").waitFor();
  await assert.rejects(world.read("answer"));
  await button(page.getByRole("dialog"), "Promote").click();
  await button(best, "Promoted").waitFor();
  assert.equal(await world.read("answer"), "42\n");
  await button(worst, "Discard small").click();
  await button(page, "Discard").click();
  await worst.getByText("Discarded").waitFor();
});

scene("a reload mid-stream loses and doubles nothing, and keeps the draft", async (world) => {
  await world.serve();
  const page = await world.console();
  const plan = call("update_plan", { plan: [{ step: "Say both halves", status: "in_progress" }] });
  await startThread(page, script({ actions: [{ say: "before" }, ...plan.actions] }, halves("rest")));
  await answers(page, ["before", "first half"]);
  await page.getByLabel("Message").fill("a draft");
  await page.reload();
  await answers(page, ["before", "first half"]);
  await page.getByRole("complementary").getByText("Say both halves").waitFor();
  assert.equal(await page.getByLabel("Message").inputValue(), "a draft");
  world.openGate("rest");
  await answers(page, ["before", "first half second half"]);
});

scene("after the server and its host are killed, the page says so and catches up", async (world) => {
  await world.serve();
  const page = await world.console();
  await startThread(page, script({ actions: [{ say: "before" }, ...sh("echo once >> log").actions] }, halves("rest")));
  await answers(page, ["before", "first half"]);
  await page.getByLabel("Message").fill("a draft");
  const exit = once(world.server!, "exit");
  world.server!.kill("SIGKILL");
  await exit;
  await world.killHost();
  await page.getByText("Reconnecting").waitFor();

  world.openGate("rest");
  await world.serve();
  await answers(page, ["before", "first half second half"]);
  await page.getByText("Reconnecting").waitFor({ state: "detached" });
  assert.equal(await page.getByLabel("Message").inputValue(), "a draft");
  assert.equal(await world.read("log"), "once\n");
});

scene("a turn whose app has left stays paused until it is continued", async (world) => {
  await world.serve();
  const page = await world.console();
  const app = await world.localApp();
  (await app.startThread()).turn(script(halves("rest"))).result.catch(() => {});
  await page.getByRole("region", { name: "Working" }).waitFor();
  await app.close();
  await page.locator(".row", { hasText: "Paused" }).getByRole("link").click();
  world.openGate("rest");
  await button(page, "Continue").click();
  await answers(page, ["first half second half"]);
});

scene("the composer switches the model", async (world) => {
  const page = await world.browser();
  await page.goto(await lineWith(world.start("rookery", ["demo", "--ui", "--no-browser"]).stderr, "#ticket="));
  await startThread(page, "hello");
  await answers(page, ["ok"]);
  await page.getByLabel("Model").selectOption({ label: "scripted-mini" });
  await page.getByLabel("Message").fill("again");
  await button(page, "Send").click();
  await page.getByRole("complementary").getByText("scripted-mini").waitFor();
});

scene("hostile text stays text", async (world) => {
  await world.serve();
  const page = await world.console();
  const markup = `<img src=x onerror="document.title='owned'"><script>document.title='owned'</script>`;
  const message = `${markup}\n\n[click](javascript:alert(1)) ![pixel](https://example.invalid/p.png) &lt;b&gt; [docs](https://example.invalid/)`;
  await world.write("printed", `\x1b]0;title\x07\x1b[31mred\x1b[0m ${markup}`);
  await startThread(
    page,
    script(sh("cat printed; false"), addFile("<b>.html", markup), escalated("echo \u202egnp.exe"), say(message)),
  );
  await page.locator(".subject", { hasText: "‹U+202E›gnp.exe" }).waitFor();
  await button(page, "Decline").click();
  await page.getByText("Done in").waitFor();
  for (const place of [".answer", ".output", ".line.added"]) await page.locator(place, { hasText: markup }).waitFor();
  assert.equal(await page.locator(".output .ansi-red").textContent(), "red");
  assert.doesNotMatch(await page.locator(".output").first().innerText(), /\p{Cc}|\]0;/u);
  assert.equal(await page.locator("main :is(img, script, b, [onerror], [href^=javascript])").count(), 0);
  assert.equal(await page.getByRole("link", { name: "docs", exact: true }).getAttribute("rel"), "noopener noreferrer");
  assert.equal(await page.title(), "Rookery");

  await assert.rejects(page.evaluate("document.body.innerHTML = '<b>'"), /TrustedHTML/);
  world.faults.splice(0, Infinity, ...world.faults.filter((fault) => !fault.includes("TrustedHTML")));
});

scene("the composer mentions, attaches, steers and interrupts; a turn forks and rewinds", async (world) => {
  await world.write("notes-on-birds.txt", "rooks");
  await world.serve();
  const page = await world.console();
  await startThread(page, script(say("one")));
  await answers(page, ["one"]);
  const field = page.getByLabel("Message");
  await field.fill(script(addFile("later", "x"), halves("never")));
  await field.press("Enter");
  await answers(page, ["one", "first half"]);
  await field.pressSequentially("see @birds");
  await page.getByRole("option", { name: "notes-on-birds.txt" }).waitFor();
  await field.press("Enter");
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "a.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") });
  await page.getByAltText("Image 1").waitFor();
  await button(page, "Steer").click();
  await page.getByAltText("Image 1").waitFor({ state: "detached" });
  await page.locator(".said", { hasText: "see `notes-on-birds.txt`" }).waitFor();
  await button(page, "Stop").click();
  await page.getByText("Interrupted").waitFor();
  await page.locator(".said", { hasText: "see `notes-on-birds.txt`" }).getByAltText("Attached").waitFor();

  await button(page, "Rewind to before this turn").last().click();
  await button(page, "Rewind").click();
  await page.getByText("put back 1 file").waitFor();
  await answers(page, ["one"]);
  await assert.rejects(world.read("later"));
  await button(page, "Fork after this turn").click();
  await button(page.getByRole("dialog"), "Fork").click();
  await page.locator(".family [aria-current=page]", { hasText: "fork" }).waitFor();
  await answers(page, ["one"]);
});

scene("the board searches what was said, archives and restores", async (world) => {
  await world.serve();
  const other = await world.client();
  await (await other.startThread()).run("apples");
  const thread = await other.startThread();
  await thread.run("birches");
  await thread.run("a needle");
  const page = await world.console();
  await page.getByLabel("Search threads").fill("needle");
  const found = page.getByRole("region", { name: "Found" }).getByRole("link");
  await found.waitFor();
  assert.match(await found.innerText(), /birches.*needle/);
  await found.press("e");
  await page.getByText("No thread has those words").waitFor();
  await button(page, "Archived").click();
  await found.click();
  await answers(page, ["ok", "ok"]);
  await button(page, "Restore").click();
  await page.getByText("This thread is archived").waitFor({ state: "detached" });
  await page.getByLabel("Message").fill("again");
  await button(page, "Send").click();
  await answers(page, ["ok", "ok", "ok"]);
});

scene("archiving a thread at work, and cancelling a comparison, ask first", async (world) => {
  await world.serve();
  const page = await world.console();
  await startThread(page, script(call("spawn_agent", { message: script(halves("never")) }), say("delegated")));
  await answers(page, ["delegated"]);
  await page.getByRole("link", { name: "Board" }).click();
  const working = page.getByRole("region", { name: "Working" });
  await working.getByRole("img", { name: "Sub-agent" }).waitFor();
  await page.getByRole("region", { name: "At rest" }).getByRole("link").press("e");
  await page.getByText("This stops it").waitFor();
  await page.keyboard.press("Space");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await button(working, "Archive").click();
  await button(page, "Stop and archive").click();
  await working.waitFor({ state: "detached" });

  await page.getByRole("link", { name: "Compare" }).click();
  await page.getByRole("link", { name: "New comparison" }).click();
  await page.getByLabel("Task").fill("Wait");
  for (const place of [1, 2]) await page.getByLabel(`Approach ${place}`).fill(script(halves("never")));
  await button(page, "Start the comparison").click();
  await answers(page, ["first half", "first half"]);
  await button(page, "Cancel").click();
  await button(page, "Stop every variant").click();
  await button(page, "Discard all").waitFor();
});

scene("without a provider the first screen says what to do, and takes a key", async (world) => {
  delete world.env.OPENAI_API_KEY;
  await world.serve();
  const page = await world.console();
  await page.getByText("rookery demo --ui").waitFor();
  await page.getByLabel("API key").fill("sk-scripted");
  await button(page, "Save the key").click();
  await page.getByText("No agents yet").waitFor();
  await startThread(page, "hello");
  await answers(page, ["ok"]);
});

scene("a browser without a ticket needs the token", async (world) => {
  await world.serve();
  const page = await world.browser();
  await page.goto(world.url);
  await page.getByLabel("Token").fill("wrong");
  await button(page, "Sign in").click();
  await page.getByText("missing, wrong or expired").waitFor();
  await page.getByLabel("Token").fill(await world.token());
  await button(page, "Sign in").click();
  await page.getByText("No agents yet").waitFor();
});

scene("`rookery ui` shows no secret to other users, nor to the next program on its port", async (world) => {
  await world.write("../xdg-open", '#!/bin/sh\necho "$1" > "$HOME/opened"\n', 0o755);
  execFileSync("mkfifo", [join(world.root, "opened")]);
  world.env.PATH = [world.root, world.env.PATH].join(delimiter);
  const ui = world.start("rookery", ["ui", "--port", "0"]);
  const link = new URL(await lineWith(ui.stderr, "#ticket="));
  const opened = (await world.read("../opened")).trim();
  assert.ok(!opened.includes(link.hash.slice("#ticket=".length)));
  const page = await world.browser();
  await page.goto(pathToFileURL(opened).href);
  await page.getByText("No agents yet").waitFor();
  assert.equal(page.url(), `${link.origin}/#/`);

  ui.kill();
  await once(ui, "exit");
  const stranger = createServer();
  const caught = await new Promise<string>((resolve) => {
    stranger.listen(Number(link.port), "127.0.0.1").on("request", ({ headers: { authorization } }, response) => {
      if (authorization) resolve(authorization);
      response.setHeader("connection", "close").end("any challenge");
    });
  });
  await once(stranger.close(), "close");
  world.url = link.origin;
  await world.serve();
  assert.equal((await fetch(`${world.url}/metrics`, { headers: { authorization: caught } })).status, 401);
  await page.getByText("Reconnecting").waitFor({ state: "detached" });
  await startThread(page, "hello");
});

scene("every view of the demo passes axe, in light, in dark and on a phone", async (world) => {
  for await (const { page, name } of tour(world)) {
    if (await page.evaluate("!window.axe")) await page.evaluate(axe.source);
    const { violations } = await page.evaluate<axe.AxeResults>(
      `axe.run({ preload: false, runOnly: ["wcag2a", "wcag2aa"] })`,
    );
    assert.deepEqual(
      violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}: ${id}: ${html}`)),
      [],
    );
    assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${name} is too wide`);
  }
});
